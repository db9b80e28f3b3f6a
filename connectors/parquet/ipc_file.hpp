#pragma once

#include <arrow/c/bridge.h>
#include <arrow/ipc/reader.h>
#include <arrow/record_batch.h>

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "connectors/parquet/arrow_input.hpp"
#include "connectors/parquet/arrow_result.hpp"

// A part of module.cpp.
namespace tidegate {

/// A file in Arrow's own format, which is how Python's frames come. It counts as one row group.
class ArrowIpcFile final : public ParquetFile {
 public:
  explicit ArrowIpcFile(RandomAccessInput& input) : input_(std::make_shared<ArrowInput>(input, pool_.get())) {
    arrow::ipc::IpcReadOptions options;
    options.memory_pool = pool_.get();
    options.use_threads = false;
    guarded(*input_, *pool_,
            [&] { reader_ = value_of(arrow::ipc::RecordBatchFileReader::Open(input_, options)); });
  }

  std::vector<std::string> columns() const override { return reader_->schema()->field_names(); }

  std::vector<std::int64_t> row_groups() const override {
    std::int64_t rows = 0;
    guarded(*input_, *pool_, [&] { rows = value_of(reader_->CountRows()); });
    return {rows};
  }

  void limit_memory(std::size_t bytes) override { pool_->limit = static_cast<std::int64_t>(bytes); }

  std::shared_ptr<const ArrowSchema> start(std::size_t /*row_group*/,
                                           const std::vector<int>& columns) override {
    columns_ = columns;
    arrow::FieldVector fields;
    for (const int column : columns) fields.push_back(reader_->schema()->field(column));
    auto schema = make_exported<ArrowSchema>(pool_);
    guarded(*input_, *pool_,
            [&] { PARQUET_THROW_NOT_OK(arrow::ExportSchema(arrow::Schema(fields), schema.get())); });
    return schema;
  }

  Batch next(std::size_t most_rows) override {
    Batch result;
    guarded(*input_, *pool_, [&] {
      while (!has_rows() && next_batch_ < reader_->num_record_batches()) read_batch();
      if (!has_rows()) return;
      const auto some = batch_->Slice(next_row_, static_cast<std::int64_t>(most_rows));
      next_row_ += some->num_rows();
      auto array = make_exported<ArrowArray>(pool_);
      PARQUET_THROW_NOT_OK(arrow::ExportRecordBatch(*some, array.get()));
      result = {std::move(array), static_cast<std::size_t>(some->num_rows()),
                static_cast<std::size_t>(batch_bytes_ / batch_->num_rows() * some->num_rows())};
    });
    return result;
  }

 private:
  bool has_rows() const { return batch_ && next_row_ < batch_->num_rows(); }

  void read_batch() {
    batch_.reset();
    batch_ = value_of(value_of(reader_->ReadRecordBatch(next_batch_++))->SelectColumns(columns_));
    // The file holds the arrays as they are, so nothing has checked their offsets.
    PARQUET_THROW_NOT_OK(batch_->ValidateFull());
    next_row_ = batch_bytes_ = 0;
    for (const auto& column : batch_->columns()) batch_bytes_ += value_bytes(*column);
  }

  std::shared_ptr<LimitedPool> pool_ = std::make_shared<LimitedPool>();
  std::shared_ptr<ArrowInput> input_;
  std::shared_ptr<arrow::ipc::RecordBatchFileReader> reader_;
  std::vector<int> columns_;
  std::shared_ptr<arrow::RecordBatch> batch_;
  int next_batch_ = 0;
  std::int64_t next_row_ = 0;
  std::int64_t batch_bytes_ = 0;
};

}  // namespace tidegate
