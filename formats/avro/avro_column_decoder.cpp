#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <span>
#include <vector>

#include "base/json_text.hpp"
#include "base/prefetch.hpp"
#include "formats/avro/avro_values.hpp"
#include "formats/column_writer.hpp"

namespace tidegate::avro {
namespace {

bool is_simple(const Type* type) {
  using enum Kind;
  if (type->kind == choice) return std::ranges::all_of(type->parts, is_simple);
  return type->kind == null || type->kind == boolean || type->kind == integer || type->kind == float32 ||
         type->kind == float64 || type->kind == string;
}

/// Decodes records of simple fields, one field of many records at a time. No step of such a loop waits for
/// the one before, as each field of one record has to.
class ColumnDecoder final : public ChunkDecoder {
 public:
  ColumnDecoder(const Type& record, ColumnWriter& out, std::string_view time_field)
      : record_(record), out_(out), time_field_(time_field) {
    for (const std::string& name : record.names) fields_.push_back({out.member(name)});
  }

  bool decode(Chunk& chunk, RecordBatch& records) override {
    const std::size_t rows = chunk.frames.size();
    const std::size_t input = chunk.bytes.size();
    for (Field& field : fields_) field.values = Column(field.member.is_read ? rows : 0);
    chunk.bytes.room(std::min(rows * added_per_row_, 4 * input) + step * logical::max_logical_length);
    try {
      for (std::size_t first = 0; first < rows; first += step)
        read_records(std::span(chunk.frames).subspan(first, std::min(step, rows - first)), first,
                     chunk.bytes);
    } catch (const Undecodable&) {
      chunk.bytes.truncate(input);
      return false;
    }
    added_per_row_ = (chunk.bytes.size() - input) / std::max<std::size_t>(rows, 1) + 1;
    const std::string_view text = chunk.bytes.view();
    out_.start(std::move(chunk));
    records = out_.finish_with(fields_, text);
    return true;
  }

 private:
  using Field = ColumnWriter::Field;
  /// So many records stay in the nearest cache from one field to the next.
  static constexpr std::size_t step = 128;

  /// Where one field's values go.
  struct Output {
    template <class Write>
    [[gnu::always_inline]] void add_written(std::size_t row, ValueKind kind, Write write) {
      char* const end = write(at);
      column.set(row, kind, static_cast<std::size_t>(at - text), static_cast<std::size_t>(end - at));
      at = end;
    }

    ColumnTarget column;
    const char* text;
    char* at;
    bool is_read;
    bool keeps_integers;
    bool has_unescaped = false;  ///< A string is not plain. It is marked `escaped`, and is still as it came.
  };

  void read_records(std::span<const Frame> frames, std::size_t first, Bytes& bytes) {
    for (std::size_t row = 0; row < frames.size(); ++row) {
      if (frames[row].reject_reason.size != 0) refuse_value("its framer has rejected it");
      rests_[row] = frames[row].text;
    }
    const std::span rests(rests_.data(), frames.size());
    for (std::size_t number = 0; number < fields_.size(); ++number) {
      const Type& type = *record_.parts[number];
      ahead_ = number % 2 == 0 ? reinterpret_cast<const char*>(frames.data() + frames.size())
                               : bytes.data() + frames.back().text.offset;
      if (type.kind == Kind::string) {
        read_field<Kind::string>(type, fields_[number], rests, first, bytes);
      } else if (type.kind == Kind::integer) {
        read_field<Kind::integer>(type, fields_[number], rests, first, bytes);
      } else if (type.kind == Kind::float64) {
        read_field<Kind::float64>(type, fields_[number], rests, first, bytes);
      } else {
        read_field<Kind::choice>(type, fields_[number], rests, first, bytes);
      }
    }
    for (const Span rest : rests) Input(bytes[rest]).expect_end();
  }

  /// With `Kind::choice`, the field may have any simple type.
  template <Kind Known>
  [[gnu::noinline]] void read_field(const Type& stated, Field& field, std::span<Span> rests,
                                    std::size_t first, Bytes& bytes) {
    ensure(bytes.size() < Span::max_bytes, "a batch of records has outgrown its offsets");
    char* const room = bytes.room(step * logical::max_logical_length);
    Output out{field.values.target(), bytes.data(), room, field.member.is_read,
               field.member.name == time_field_};
    std::size_t row = first;
    const char* ahead = ahead_;
    for (Span& rest : rests) {
      prefetch_line(ahead += cache_line);
      Input in({out.text + rest.offset, rest.size});
      const Type& type = Known == Kind::choice ? in.take_branch(stated) : stated;
      read_value(Known == Kind::choice ? type.kind : Known, type, in, out, row++);
      rest = {static_cast<std::uint32_t>(in.at - out.text), static_cast<std::uint32_t>(in.left())};
    }
    bytes.commit(out.at);
    if (out.has_unescaped) escape_strings(field.values, first, row, bytes);
  }

  [[gnu::always_inline]] static void read_value(Kind kind, const Type& type, Input& in, Output& out,
                                                std::size_t row) {
    if (kind == Kind::string) {
      const std::string_view text = in.take_bytes();
      const bool is_usual = is_plain(text);
      if (!is_usual) logical::check_text(text);
      if (!out.is_read) return;
      out.has_unescaped |= !is_usual;
      out.column.set(row, is_usual ? ValueKind::text : ValueKind::escaped,
                     static_cast<std::size_t>(text.data() - out.text), text.size());
    } else if (kind == Kind::integer) {
      if (const std::int64_t number = in.take_long(); out.is_read) add_integer(type, number, out, row);
    } else if (kind == Kind::float64) {
      if (const auto number = in.take_real<double>(); out.is_read && std::isfinite(number))
        out.add_written(row, ValueKind::number, [&](char* at) { return logical::write_double(at, number); });
    } else if (kind == Kind::float32) {
      if (const auto number = in.take_real<float>(); out.is_read && std::isfinite(number))
        out.add_written(row, ValueKind::number, [&](char* at) { return logical::write_float(at, number); });
    } else if (kind == Kind::boolean) {
      if (const std::string_view word = in.take_boolean(); out.is_read)
        out.add_written(row, ValueKind::json, [&](char* at) { return copy_text(at, word); });
    }
  }

  [[gnu::always_inline]] static void add_integer(const Type& type, std::int64_t number, Output& out,
                                                 std::size_t row) {
    if (type.logical != Logical::none) {
      out.add_written(row, ValueKind::text, [&](char* at) { return write_temporal(at, type, number); });
    } else if (out.keeps_integers) {
      out.column.set(row, ValueKind::integer, static_cast<std::uint64_t>(number));
    } else {
      out.add_written(row, ValueKind::number, [&](char* at) { return write_whole(at, number); });
    }
  }

  void escape_strings(Column& column, std::size_t first, std::size_t end, Bytes& bytes) {
    for (std::size_t row = first; row < end; ++row) {
      if (column.kind(row) != ValueKind::escaped) continue;
      json_.clear();
      append_json_string(json_, bytes[column.span(row)]);
      const Value value = Value::of_json(json_.view());
      if (value.kind == ValueKind::text && value.text.size() == column.span(row).size) {
        column.set(row, ValueKind::text, column.span(row));
      } else {
        column.set(row, value, bytes);
      }
    }
  }

  const Type& record_;
  ColumnWriter& out_;
  std::string time_field_;
  std::vector<Field> fields_;
  std::array<Span, step> rests_;  ///< What is left of each record.
  const char* ahead_ =
      nullptr;  ///< The next records or their frames, which a field's loop fetches meanwhile.
  std::size_t added_per_row_ = 0;  ///< The text that the last chunk's values took.
  Bytes json_;
};

}  // namespace

std::unique_ptr<ChunkDecoder> Schema::compile_columns(ColumnWriter& out, std::string_view time_field) const {
  const Type& record = root();
  if (record.kind != Kind::record || record.parts.empty() || !std::ranges::all_of(record.parts, is_simple))
    return nullptr;
  return std::make_unique<ColumnDecoder>(record, out, time_field);
}

}  // namespace tidegate::avro
