#pragma once

// A part of module_writer.cpp.

#include <arrow/array/builder_binary.h>
#include <arrow/array/builder_decimal.h>
#include <arrow/array/builder_nested.h>
#include <arrow/array/builder_primitive.h>
#include <arrow/array/builder_time.h>
#include <arrow/io/stdio.h>
#include <arrow/ipc/writer.h>
#include <arrow/record_batch.h>
#include <arrow/table_builder.h>
#include <arrow/util/decimal.h>

#include <array>
#include <bit>
#include <cstring>
#include <iostream>

#include "connectors/parquet/arrow_fields.hpp"
#include "connectors/parquet/arrow_result.hpp"
#include "connectors/parquet/table_writer.hpp"
#include "formats/flat/row_cursor.hpp"

namespace tidegate {

inline arrow::Status append_value(const ColumnType& type, RowCursor& row, arrow::ArrayBuilder& builder);

inline arrow::Status append_list(const ColumnType& type, RowCursor& row, arrow::ListBuilder& list) {
  ARROW_RETURN_NOT_OK(list.Append());
  const std::int64_t count = row.integer();
  for (std::int64_t element = 0; element < count; ++element)
    ARROW_RETURN_NOT_OK(append_value(type.children.front(), row, *list.value_builder()));
  if (count > 0) row.integer();
  return arrow::Status::OK();
}

inline arrow::Status append_record(const ColumnType& type, RowCursor& row, arrow::StructBuilder& record) {
  int number = 0;
  for (const ColumnType& member : type.children)
    ARROW_RETURN_NOT_OK(append_value(member, row, *record.field_builder(number++)));
  return record.Append();
}

inline arrow::Status append_value(const ColumnType& type, RowCursor& row, arrow::ArrayBuilder& builder) {
  if (row.is_null()) return builder.AppendNull();
  switch (type.kind) {
    case ColumnType::Kind::boolean:
      return static_cast<arrow::BooleanBuilder&>(builder).Append(row.boolean());
    case ColumnType::Kind::bigint:
      if (type.is_narrow)
        return static_cast<arrow::Int32Builder&>(builder).Append(static_cast<std::int32_t>(row.integer()));
      return static_cast<arrow::Int64Builder&>(builder).Append(row.integer());
    case ColumnType::Kind::ubigint:
      return static_cast<arrow::UInt64Builder&>(builder).Append(load<std::uint64_t>(row.wide().data()));
    case ColumnType::Kind::real:
      if (type.is_narrow)
        return static_cast<arrow::FloatBuilder&>(builder).Append(static_cast<float>(row.real()));
      return static_cast<arrow::DoubleBuilder&>(builder).Append(row.real());
    case ColumnType::Kind::decimal:
      return static_cast<arrow::Decimal128Builder&>(builder).Append(
          arrow::Decimal128(reinterpret_cast<const std::uint8_t*>(row.wide().data())));
    case ColumnType::Kind::date:
      return static_cast<arrow::Date32Builder&>(builder).Append(static_cast<std::int32_t>(row.integer()));
    case ColumnType::Kind::timestamp:
      return static_cast<arrow::TimestampBuilder&>(builder).Append(row.integer());
    case ColumnType::Kind::list:
      return append_list(type, row, static_cast<arrow::ListBuilder&>(builder));
    case ColumnType::Kind::record:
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
        way_(type.is_narrow ? Way::any
             : type.kind == ColumnType::Kind::bigint || type.kind == ColumnType::Kind::timestamp
                 ? Way::integer
             : type.kind == ColumnType::Kind::real ? Way::real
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
        : type_.kind == ColumnType::Kind::bigint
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

/// Writes Arrow's stream format to standard output.
class ArrowStreamWriter final : public TableWriter {
 public:
  explicit ArrowStreamWriter(const ColumnType& row)
      : builder_(value_of(
            arrow::RecordBatchBuilder::Make(arrow::schema(fields_of(row)), arrow::system_memory_pool()))),
        stream_(value_of(arrow::ipc::MakeStreamWriter(out_, builder_->schema()))) {
    columns_.reserve(row.children.size());
    for (const ColumnType& column : row.children)
      columns_.emplace_back(column, *builder_->GetField(static_cast<int>(columns_.size())));
  }

  void add(std::string_view row) override {
    constexpr std::size_t rows_of_batch = std::size_t{1} << 16U;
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
    PARQUET_THROW_NOT_OK(stream_->Close());
    PARQUET_THROW_NOT_OK(out_->Close());
    return {};
  }

 private:
  void flush_columns() {
    for (ColumnFiller& column : columns_) column.flush(gathered_);
    gathered_ = 0;
  }

  void write_batch() {
    flush_columns();
    const std::shared_ptr<arrow::RecordBatch> batch = value_of(builder_->Flush());
    PARQUET_THROW_NOT_OK(stream_->WriteRecordBatch(*batch));
    // The stream does not notice that its reader has gone.
    if (!std::cout.flush()) throw std::runtime_error("its reader has gone");
    batch_bytes_ = batch_rows_ = 0;
  }

  std::shared_ptr<arrow::io::OutputStream> out_ = std::make_shared<arrow::io::StdoutStream>();
  std::unique_ptr<arrow::RecordBatchBuilder> builder_;
  std::shared_ptr<arrow::ipc::RecordBatchWriter> stream_;
  std::vector<ColumnFiller> columns_;
  std::size_t gathered_ = 0;  ///< The rows that those have.
  std::size_t batch_rows_ = 0;
  std::size_t batch_bytes_ = 0;
};

}  // namespace tidegate
