#pragma once

#include <cstdint>

#include "base/text_scan.hpp"
#include "formats/avro/avro_input.hpp"
#include "formats/schemas/logical_text.hpp"

namespace tidegate::avro {

/// Writes an `int` or a `long` that has a logical type, as the functions of logical_text.hpp do.
[[gnu::noinline]] char* write_temporal(char* out, const Type& type, std::int64_t count);

/// Whether the text, which is a part of a Bytes, is ASCII that needs no escape.
[[gnu::always_inline]] inline bool is_plain(std::string_view text) {
  const char* const end = text.data() + text.size();
  if (text.size() > sizeof(TextVector)) return find_special(text.data(), end) >= end;
  return (bits_of(special_bytes(load<TextVector>(text.data()))) & ((1U << text.size()) - 1)) == 0;
}

/// Reads values of any type within one record, and holds them to the record's limits.
class ValueReader {
 public:
  enum class Checks : std::uint8_t {
    structure,  ///< Only what is needed to find where a value ends.
    all,
  };

  /// `record` is where the record starts.
  ValueReader(const Schema& schema, const char* record, Checks checks = Checks::all)
      : limit_(schema), record_(record), checks_(checks) {}

  void start_record(const char* record) {
    record_ = record;
    limit_.reset();
  }
  /// Appends the value at the start of `in` as JSON or, without `out`, passes over it. Returns the value's
  /// end. Throws Undecodable.
  const char* read(const Type& type, Input in, Bytes* out);
  /// About how much JSON the values so far have that is not in their bytes.
  std::size_t expansion() const { return limit_.spent(); }

 private:
  void read_value(const Type& stated, Input& in, std::size_t depth);
  void read_bytes(const Type& type, std::string_view bytes, const Input& in);
  void read_string(std::string_view text);
  void read_items(const Type& type, Input& in, std::size_t depth);
  void charge(std::size_t bytes, const Input& in) {
    limit_.charge(bytes, static_cast<std::size_t>(in.at - record_));
  }
  void put(std::string_view json) {
    if (out_ != nullptr) out_->append(json);
  }

  ExpansionLimit limit_;
  const char* record_;
  Checks checks_;
  Bytes* out_ = nullptr;
};

}  // namespace tidegate::avro
