// The half of libtidegate_parquet.so that writes.

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>
#include <arrow/io/file.h>
#include <arrow/io/stdio.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/table_builder.h>
#include <arrow/util/decimal.h>
#include <parquet/arrow/writer.h>
#include <parquet/properties.h>

#include <arrow/io/memory.h>
#include <arrow/util/key_value_metadata.h>
#include <array>
#include <bit>
#include <cstring>
#include <iostream>
#include <vector>

#include "connectors/parquet/arrow_result.hpp"
#include "connectors/parquet/table_writer.hpp"
#include "formats/flat/row_cursor.hpp"

namespace tidegate {
namespace {

using Kind = ColumnType::Kind;

arrow::FieldVector fields_of(const ColumnType& record);
std::shared_ptr<arrow::Field> field_of(const std::string& name, const ColumnType& type);

std::shared_ptr<arrow::DataType> arrow_type_of(const ColumnType& type) {
  switch (type.kind) {
    case Kind::boolean:
      return arrow::boolean();
    case Kind::bigint:
      return type.is_narrow ? arrow::int32() : arrow::int64();
    case Kind::ubigint:
      return arrow::uint64();
    case Kind::real:
      return type.is_narrow ? arrow::float32() : arrow::float64();
    case Kind::decimal:
      return arrow::decimal128(type.precision, type.scale);
    case Kind::date:
      return arrow::date32();
    case Kind::timestamp:
      return arrow::timestamp(type.has_nanos ? arrow::TimeUnit::NANO : arrow::TimeUnit::MICRO, type.zone);
    case Kind::list:
      return arrow::list(field_of("item", type.children.front()));
    case Kind::record:
      return arrow::struct_(fields_of(type));
    default:
      return arrow::utf8();
  }
}

std::shared_ptr<arrow::Field> field_of(const std::string& name, const ColumnType& type) {
  return arrow::field(name, arrow_type_of(type), !type.is_required,
                      type.field_id == 0
                          ? nullptr
                          : arrow::key_value_metadata({"PARQUET:field_id"}, {std::to_string(type.field_id)}));
}

arrow::FieldVector fields_of(const ColumnType& record) {
  arrow::FieldVector fields;
  for (const ColumnType& member : record.children) fields.push_back(field_of(member.name, member));
  return fields;
}

arrow::Status append_value(const ColumnType& type, RowCursor& row, arrow::ArrayBuilder& builder);

arrow::Status append_list(const ColumnType& type, RowCursor& row, arrow::ListBuilder& list) {
  ARROW_RETURN_NOT_OK(list.Append());
  const std::int64_t count = row.integer();
  for (std::int64_t element = 0; element < count; ++element)
    ARROW_RETURN_NOT_OK(append_value(type.children.front(), row, *list.value_builder()));
  if (count > 0) row.integer();
  return arrow::Status::OK();
}

arrow::Status append_record(const ColumnType& type, RowCursor& row, arrow::StructBuilder& record) {
  int number = 0;
  for (const ColumnType& member : type.children)
    ARROW_RETURN_NOT_OK(append_value(member, row, *record.field_builder(number++)));
  return record.Append();
}

arrow::Status append_value(const ColumnType& type, RowCursor& row, arrow::ArrayBuilder& builder) {
  if (row.is_null()) return builder.AppendNull();
  switch (type.kind) {
    case Kind::boolean:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(row.boolean());
    case Kind::bigint:
      if (type.is_narrow)
        return static_cast<arrow::Int32Builder&>(builder).Append(static_cast<std::int32_t>(row.integer()));
      return static_cast<arrow::Int64Builder&>(builder).Append(row.integer());
    case Kind::ubigint:
      return static_cast<arrow::UInt64Builder&>(builder).Append(load<std::uint64_t>(row.wide().data()));
    case Kind::real:
      if (type.is_narrow)
        return static_cast<arrow::FloatBuilder&>(builder).Append(static_cast<float>(row.real()));
      return static_cast<arrow::DoubleBuilder&>(builder).Append(row.real());
    case Kind::decimal:
      return static_cast<arrow::Decimal128Builder&>(builder).Append(
          arrow::Decimal128(reinterpret_cast<const std::uint8_t*>(row.wide().data())));
    case Kind::date:
      return static_cast<arrow::Date32Builder&>(builder).Append(static_cast<std::int32_t>(row.integer()));
    case Kind::timestamp:
      return static_cast<arrow::TimestampBuilder&>(builder).Append(row.integer());
    case Kind::list:
      return append_list(type, row, static_cast<arrow::ListBuilder&>(builder));
    case Kind::record:
      return append_record(type, row, static_cast<arrow::StructBuilder&>(builder));
    default:
      return static_cast<arrow::StringBuilder&>(builder).Append(row.text());
  }
}

/// Gathers the values of one column. Numbers of eight bytes reach their builder in bulk, which takes a
/// fraction of the time.
class ColumnFiller {
 public:
  ColumnFiller(const ColumnType& type, arrow::ArrayBuilder& builder)
      : type_(type),
        builder_(builder),
        way_(type.is_narrow                                              ? Way::any
             : type.kind == Kind::bigint || type.kind == Kind::timestamp ? Way::integer
             : type.kind == Kind::real                                   ? Way::real
                                                                         : Way::any) {}

  static constexpr std::size_t most_rows = 256;

  [[gnu::always_inline]] void add(RowCursor& cursor, std::size_t row) {
    if (way_ == Way::any) {
      RowCursor own = cursor;
      PARQUET_THROW_NOT_OK(append_value(type_, own, builder_));
      cursor = own;
      return;
    }
    const bool is_null = cursor.is_null();
    is_valid_[row] = is_null ? 0 : 1;
    values_[row] = is_null                ? 0
                   : way_ == Way::integer ? cursor.integer()
                                          : std::bit_cast<std::int64_t>(cursor.real());
  }

  void flush(std::size_t rows) {
    if (way_ == Way::any) return;
    const auto count = static_cast<std::int64_t>(rows);
    const std::uint8_t* const valid =
        std::memchr(is_valid_.data(), 0, rows) != nullptr ? is_valid_.data() : nullptr;
    PARQUET_THROW_NOT_OK(
        way_ == Way::real ? static_cast<arrow::DoubleBuilder&>(builder_).AppendValues(
                                reinterpret_cast<const double*>(values_.data()), count, valid)
        : type_.kind == Kind::bigint
            ? static_cast<arrow::Int64Builder&>(builder_).AppendValues(values_.data(), count, valid)
            : static_cast<arrow::TimestampBuilder&>(builder_).AppendValues(values_.data(), count, valid));
  }

 private:
  enum class Way : std::uint8_t { any, integer, real };

  const ColumnType& type_;
  arrow::ArrayBuilder& builder_;
  Way way_;
  std::array<std::uint8_t, most_rows> is_valid_{};
  std::array<std::int64_t, most_rows> values_{};
};

class ArrowTableWriter final : public TableWriter {
 public:
  ArrowTableWriter(const ColumnType& row, const std::string& path) {
    const auto schema = arrow::schema(fields_of(row));
    arrow::MemoryPool* const pool = arrow::system_memory_pool();
    builder_ = value_of(arrow::RecordBatchBuilder::Make(schema, pool));
    columns_.reserve(row.children.size());
    for (const ColumnType& column : row.children)
      columns_.emplace_back(column, *builder_->GetField(static_cast<int>(columns_.size())));
    if (path == "-") {
      out_ = std::make_shared<arrow::io::StdoutStream>();
      stream_ = value_of(arrow::ipc::MakeStreamWriter(out_, schema));
      return;
    }
    if (path.empty()) {
      out_ = buffer_ = value_of(arrow::io::BufferOutputStream::Create(4096, pool));
    } else {
      out_ = value_of(arrow::io::FileOutputStream::Open(path));
    }
    parquet::WriterProperties::Builder pages;
    pages.memory_pool(pool)->compression(arrow::Compression::SNAPPY);
    // A column with more distinct values than fit gains little from a dictionary, and each costs a look-up.
    constexpr std::int64_t dictionary_bytes = 256 << 10;
    pages.dictionary_pagesize_limit(dictionary_bytes);
    // Computed numbers seldom repeat, and finding that out would cost more than writing them.
    for (const ColumnType& column : row.children) {
      if (column.kind == Kind::real || column.kind == Kind::timestamp) pages.disable_dictionary(column.name);
    }
    // Parquet alone does not keep the name of a time zone.
    file_ = value_of(
        parquet::arrow::FileWriter::Open(*schema, pool, out_, pages.build(),
                                         parquet::ArrowWriterProperties::Builder().store_schema()->build()));
  }

  void add(std::string_view row) override {
    // A file's batches only pass through to its pages, so they can stay in the processor's cache.
    const std::size_t rows_of_batch = file_ ? std::size_t{1} << 12U : std::size_t{1} << 16U;
    constexpr std::size_t bytes_of_batch = std::size_t{16} << 20U;
    RowCursor cursor(row);
    const std::size_t place = gathered_++;
    for (ColumnFiller& column : columns_) column.add(cursor, place);
    if (gathered_ == ColumnFiller::most_rows) flush_columns();
    batch_bytes_ += row.size();
    if (++batch_rows_ == rows_of_batch || batch_bytes_ >= bytes_of_batch) write_batch();
  }

  std::string finish() override {
    if (batch_rows_ > 0) write_batch();
    PARQUET_THROW_NOT_OK(stream_ ? stream_->Close() : file_->Close());
    PARQUET_THROW_NOT_OK(out_->Close());
    return buffer_ ? value_of(buffer_->Finish())->ToString() : "";
  }

 private:
  void flush_columns() {
    for (ColumnFiller& column : columns_) column.flush(gathered_);
    gathered_ = 0;
  }

  void write_batch() {
    flush_columns();
    constexpr std::size_t bytes_of_row_group = std::size_t{64} << 20U;
    const std::shared_ptr<arrow::RecordBatch> batch = value_of(builder_->Flush());
    if (file_ && group_bytes_ >= bytes_of_row_group) {
      PARQUET_THROW_NOT_OK(file_->NewBufferedRowGroup());
      group_bytes_ = 0;
    }
    PARQUET_THROW_NOT_OK(stream_ ? stream_->WriteRecordBatch(*batch) : file_->WriteRecordBatch(*batch));
    // That stream does not notice that its reader has gone.
    if (stream_ && !std::cout.flush()) throw std::runtime_error("its reader has gone");
    group_bytes_ += std::exchange(batch_bytes_, 0);
    batch_rows_ = 0;
  }

  std::unique_ptr<arrow::RecordBatchBuilder> builder_;
  std::vector<ColumnFiller> columns_;
  std::size_t gathered_ = 0;  ///< The rows that those have.
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::shared_ptr<arrow::io::BufferOutputStream> buffer_;  ///< The same, for a file in memory.
  std::shared_ptr<arrow::ipc::RecordBatchWriter> stream_;  ///< Either this or the next is set.
  std::unique_ptr<parquet::arrow::FileWriter> file_;
  std::size_t batch_rows_ = 0;
  std::size_t batch_bytes_ = 0;
  std::size_t group_bytes_ = 0;
};

}  // namespace

extern "C" [[gnu::visibility("default")]] TableWriter* tidegate_open_table_writer(const ColumnType& row,
                                                                                  const std::string& path) {
  return new ArrowTableWriter(row, path);
}

}  // namespace tidegate
