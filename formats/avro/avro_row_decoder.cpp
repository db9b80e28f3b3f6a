#include <cmath>
#include <memory>
#include <vector>

#include "base/prefetch.hpp"
#include "formats/avro/avro_values.hpp"
#include "formats/column_writer.hpp"

namespace tidegate::avro {
namespace {

/// Takes a record's fields straight to their columns. A field that nobody reads is checked like any other, so
/// that which records are rejected does not depend on the pipeline.
template <bool WritesEvents>
class RecordRowDecoder final : public RowDecoder {
 public:
  RecordRowDecoder(const Schema& schema, ColumnWriter& out) : out_(out), values_(schema, nullptr) {
    const Type& record = schema.root();
    for (std::size_t number = 0; number < record.parts.size(); ++number) {
      const Type* const type = record.parts[number];
      const Field& field = fields_.emplace_back(Field{type->kind, type, out.member(record.names[number])});
      if (field.member.is_read) most_added_ += field.member.label.size() + logical::max_logical_length + 2;
    }
  }

  [[gnu::flatten]] void decode(std::string_view record) override {
    Input in(record);
    values_.start_record(record.data());
    prefetch_line(record.data() + 8 * cache_line);
    const std::size_t most = most_added_ + (WritesEvents ? record.size() : 0);
    Cursor row(out_, most);
    for (const Field& field : fields_) {
      const Type* type = field.type;
      Kind kind = field.kind;
      if (kind == Kind::choice) {
        type = &in.take_branch(*type);
        kind = type->kind;
      }
      const char* const begin = in.at;
      if (add_usual(field.member, kind, *type, in, row)) [[likely]]
        continue;
      row.close();
      in.at = begin;
      in.at = add_other(field.member, *type, in);
      row = Cursor(out_, most);
    }
    row.close();
    in.expect_end();
  }

 private:
  using Member = ColumnWriter::Member;
  using Cursor = ColumnWriter::Cursor<WritesEvents>;
  struct Field {
    Kind kind;  ///< That of `type`, which saves the loop a load.
    const Type* type;
    Member member;
  };

  /// Numbers become their digits, so that keys, sums and outputs are those that the same JSON would give.
  /// Returns false, having added nothing, for a value that needs `add_other`.
  static bool add_usual(const Member& member, Kind kind, const Type& type, Input& in, Cursor& row) {
    const bool is_read = WritesEvents || member.is_read;
    if (kind == Kind::string) {
      const std::string_view text = in.take_bytes();
      if (!is_plain(text)) return false;
      if (is_read) row.add_in_place(member, ValueKind::text, text);
    } else if (kind == Kind::integer) {
      const std::int64_t number = in.take_long();
      if (is_read && type.logical == Logical::none) {
        row.add_written(member, ValueKind::number, [&](char* at) { return write_whole(at, number); });
      } else if (is_read) {
        row.add_written(member, ValueKind::text, [&](char* at) { return write_temporal(at, type, number); });
      }
    } else if (kind == Kind::float64) {
      const auto number = in.take_real<double>();
      if (!std::isfinite(number)) return false;
      if (is_read)
        row.add_written(member, ValueKind::number,
                        [&](char* at) { return logical::write_double(at, number); });
    } else if (kind == Kind::null) {
      row.add_null(member);
    } else {
      return false;
    }
    return true;
  }

  [[gnu::noinline]] const char* add_other(const Member& member, const Type& type, Input in) {
    if (!member.is_read) return values_.read(type, in, nullptr);
    json_.clear();
    const char* const end = values_.read(type, in, &json_);
    const Value value = Value::of_json(json_.view());
    if (value.kind != ValueKind::json || type.kind == Kind::boolean) {
      out_.add(member, value);
    } else if (const char* fault = out_.add_nested(member, value.text)) {
      refuse_value(fault);
    }
    return end;
  }

  ColumnWriter& out_;
  ValueReader values_;
  std::vector<Field> fields_;
  std::size_t most_added_ = 0;  ///< By the fields of one record, their strings aside.
  Bytes json_;
};

}  // namespace

std::unique_ptr<RowDecoder> Schema::compile(ColumnWriter& out) const {
  // A union of records, as in a topic with several kinds of event, goes by way of JSON.
  if (root().kind != Kind::record) return nullptr;
  if (out.writes_events()) return std::make_unique<RecordRowDecoder<true>>(*this, out);
  return std::make_unique<RecordRowDecoder<false>>(*this, out);
}

}  // namespace tidegate::avro
