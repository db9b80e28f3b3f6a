#include <cmath>
#include <memory>
#include <vector>

#include "base/json_text.hpp"
#include "base/text_scan.hpp"
#include "formats/avro/avro_values.hpp"
#include "formats/column_writer.hpp"

namespace tidegate::avro {
namespace {

/// Takes a record's fields straight to their columns. A field that nobody reads is checked like any other, so
/// that which records are rejected does not depend on the pipeline.
class RecordRowDecoder final : public RowDecoder {
 public:
  RecordRowDecoder(const Schema& schema, ColumnWriter& out) : schema_(schema), out_(out) {
    const Type& record = schema.root();
    for (std::size_t field = 0; field < record.parts.size(); ++field)
      fields_.push_back({record.parts[field], out.member(record.names[field])});
  }

  void decode(std::string_view record) override {
    Input in(record);
    ValueReader values(schema_, record.data());
    for (const auto& [stated, member] : fields_) {
      const Type& type = in.take_branch(*stated);
      if (type.kind == Kind::string) {
        add_string(member, in.take_bytes());
      } else if (type.kind == Kind::integer) {
        if (const std::int64_t number = in.take_long(); member.is_read) add_integer(member, type, number);
      } else if (type.kind == Kind::float64) {
        if (const auto number = in.take_real<double>(); member.is_read) add_double(member, number);
      } else if (type.kind == Kind::null) {
        if (member.is_read) out_.add(member, {});
      } else {
        in.at = add_other(member, type, in, values);
      }
    }
    in.expect_end();
  }

 private:
  using Member = ColumnWriter::Member;
  struct Field {
    const Type* type;
    Member member;
  };

  [[gnu::always_inline]] void add_string(const Member& member, std::string_view text) {
    const char* const end = text.data() + text.size();
    if (find_special(text.data(), end) < end) [[unlikely]]
      return add_special_string(member, text);
    if (member.is_read) out_.add_in_place(member, ValueKind::text, text);
  }

  [[gnu::noinline]] void add_special_string(const Member& member, std::string_view text) {
    logical::check_text(text);
    if (!member.is_read) return;
    json_.clear();
    append_json_string(json_, text);
    out_.add(member, Value::of_json(json_.view()));
  }

  /// Numbers become their digits, so that keys, sums and outputs are those that the same JSON would give.
  [[gnu::always_inline]] void add_integer(const Member& member, const Type& type, std::int64_t number) {
    if (type.logical == Logical::none) {
      out_.add_written(member, ValueKind::number, logical::max_logical_length,
                       [&](char* at) { return logical::write_whole(at, number); });
    } else {
      out_.add_written(member, ValueKind::text, logical::max_logical_length,
                       [&](char* at) { return write_temporal(at, type, number); });
    }
  }

  [[gnu::always_inline]] void add_double(const Member& member, double number) {
    if (!std::isfinite(number)) return out_.add(member, {});
    out_.add_written(member, ValueKind::number, logical::max_logical_length,
                     [&](char* at) { return logical::write_double(at, number); });
  }

  [[gnu::noinline]] const char* add_other(const Member& member, const Type& type, Input in,
                                          ValueReader& values) {
    if (!member.is_read) return values.read(type, in, nullptr);
    json_.clear();
    const char* const end = values.read(type, in, &json_);
    const Value value = Value::of_json(json_.view());
    if (value.kind != ValueKind::json || type.kind == Kind::boolean) {
      out_.add(member, value);
    } else if (const char* fault = out_.add_nested(member, value.text)) {
      refuse_value(fault);
    }
    return end;
  }

  const Schema& schema_;
  ColumnWriter& out_;
  std::vector<Field> fields_;
  Bytes json_;
};

}  // namespace

std::unique_ptr<RowDecoder> Schema::compile(ColumnWriter& out) const {
  // A union of records, as in a topic with several kinds of event, goes by way of JSON.
  if (root().kind != Kind::record) return nullptr;
  return std::make_unique<RecordRowDecoder>(*this, out);
}

}  // namespace tidegate::avro
