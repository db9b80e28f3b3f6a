#include <algorithm>
#include <cmath>
#include <msgpack.hpp>

#include "base/json_text.hpp"
#include "base/text_map.hpp"
#include "formats/column_writer.hpp"
#include "formats/input_formats.hpp"
#include "formats/msgpack_json.hpp"
#include "formats/msgpack_walk.hpp"

namespace tidegate {
namespace {

/// Reads the values that a column holds as they are. Parsing any other fails.
struct PlainValueReader : msgpack::null_visitor {
  bool visit_nil() { return take({}); }
  bool visit_negative_integer(std::int64_t number) { return take(Value::of_integer(number)); }
  bool visit_positive_integer(std::uint64_t number) {
    return number >> 63U == 0 && take({ValueKind::integer, number});
  }
  bool visit_float64(double number) { return take(std::isfinite(number) ? Value::of_real(number) : Value{}); }
  bool visit_str(const char* data, std::uint32_t size) {
    const auto needs_escape = [](unsigned char byte) { return byte < ' ' || byte == '"' || byte == '\\'; };
    return std::none_of(data, data + size, needs_escape) &&
           take(Value::of_text(ValueKind::text, {data, size}));
  }
  static bool start_array(std::uint32_t /*size*/) { return false; }
  static bool start_map(std::uint32_t /*size*/) { return false; }

  bool take(const Value& found) {
    value = found;
    return true;
  }

  std::optional<Value> value;
};

class MsgpackDecoder final : public FormatDecoder {
 public:
  explicit MsgpackDecoder(const Projection& projection) : out_(projection) {}

  RecordBatch decode(Chunk chunk) override {
    out_.start(std::move(chunk));
    for (std::size_t row = 0; row < out_.size(); ++row) {
      const std::optional<std::string_view> record = out_.start_row(row);
      if (!record) continue;
      if (const char* fault = read_members(*record)) {
        out_.reject_row(*record, fault);
      } else {
        out_.finish_row();
      }
    }
    return out_.finish();
  }

 private:
  static std::string_view take_packed(std::string_view& rest) {
    std::size_t size = 0;
    MsgpackWalk{}.advance(rest, size, rest.size());
    return std::exchange(rest, rest.substr(size)).substr(0, size);
  }

  Value value_of(std::string_view packed) {
    PlainValueReader plain;
    msgpack::parse(packed.data(), packed.size(), plain);
    if (plain.value) return *plain.value;
    json_.clear();
    append_msgpack_as_json(json_, packed);
    return Value::of_json(json_.view());
  }

  const ColumnWriter::Member& member_of(std::string_view packed_key) {
    if (const auto known = members_.find(packed_key); known != members_.end()) return known->second;
    // Keys may be data, and then are without number.
    constexpr std::size_t max_members = 4096;
    if (members_.size() == max_members) members_.clear();
    const Value key = value_of(packed_key);
    return members_[packed_key] = out_.member(key.is_string() ? unquote(key.json()) : key.json());
  }

  /// Returns why the record cannot be used, or null.
  const char* read_members(std::string_view rest) {
    // A map's header has a count of 0, 2 or 4 bytes after its first.
    const auto lead = static_cast<unsigned char>(rest.front());
    rest.remove_prefix(lead < 0xDE ? 1 : lead == 0xDE ? 3 : 5);
    while (!rest.empty()) {
      const ColumnWriter::Member& member = member_of(take_packed(rest));
      const std::string_view packed = take_packed(rest);
      // A longer value may be nested too deep.
      if (!member.is_read && packed.size() < FieldReader::max_depth) continue;
      const Value value = value_of(packed);
      if (value.kind != ValueKind::json || value.text == "true" || value.text == "false") {
        out_.add(member, value);
      } else if (const char* fault = out_.add_nested(member, value.text)) {
        return fault;
      }
    }
    return nullptr;
  }

  ColumnWriter out_;
  TextMap<ColumnWriter::Member> members_;  ///< By their keys as they are packed.
  Bytes json_;
};

}  // namespace

std::unique_ptr<FormatDecoder> make_msgpack_decoder(const SourcePlan& /*source*/,
                                                    const Projection& projection) {
  return std::make_unique<MsgpackDecoder>(projection);
}

}  // namespace tidegate
