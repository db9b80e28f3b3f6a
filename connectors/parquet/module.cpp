// With module_writer.cpp, this is libtidegate_parquet.so. No other source includes Arrow's C++ headers.

#include <arrow/c/abi.h>
#include <arrow/c/bridge.h>
#include <arrow/record_batch.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/exception.h>
#include <parquet/file_reader.h>
#include <parquet/metadata.h>
#include <parquet/properties.h>

#include <algorithm>
#include <exception>
#include <map>
#include <span>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "connectors/parquet/arrow_input.hpp"
#include "connectors/parquet/column_chunk.hpp"
#include "connectors/parquet/ipc_file.hpp"
#include "connectors/parquet/parquet_file.hpp"

namespace tidegate {
namespace {

void name_columns(const parquet::arrow::SchemaField& field, const std::string& name, bool is_in_list,
                  std::vector<std::string>& names) {
  if (field.is_leaf()) names.at(static_cast<std::size_t>(field.column_index)) = name;
  is_in_list = is_in_list || field.field->type()->id() != arrow::Type::STRUCT;
  for (const parquet::arrow::SchemaField& child : field.children)
    name_columns(child, is_in_list ? name : name + '.' + child.field->name(), is_in_list, names);
}

class ArrowParquetFile final : public ParquetFile {
 public:
  ArrowParquetFile(RandomAccessInput& input, std::size_t buffer_bytes)
      : input_(std::make_shared<ArrowInput>(input, pool_.get())) {
    constexpr std::int32_t most_entries = 100'000;
    constexpr std::int32_t deepest = 100;
    pages_.enable_buffered_stream();
    pages_.set_buffer_size(static_cast<std::int64_t>(buffer_bytes));
    pages_.set_page_checksum_verification(true);
    pages_.set_thrift_container_size_limit(most_entries);
    pages_.set_schema_depth_limit(deepest);
    parquet::ArrowReaderProperties arrays(false);
    arrays.set_pre_buffer(false);
    arrays.set_arrow_extensions_enabled(true);
    arrays.set_smallest_decimal_enabled(true);
    // In nanoseconds, the years 1 and 9999 that tables often hold would wrap round unnoticed.
    arrays.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    guarded(*input_, *pool_, [&] {
      reader_ = value_of(parquet::arrow::FileReader::Make(
          pool_.get(), parquet::ParquetFileReader::Open(input_, pages_), arrays));
      metadata_ = reader_->parquet_reader()->metadata();
    });
  }

  std::vector<std::string> columns() const override {
    std::vector<std::string> names(static_cast<std::size_t>(metadata_->num_columns()));
    for (const parquet::arrow::SchemaField& field : reader_->manifest().schema_fields)
      name_columns(field, field.field->name(), false, names);
    return names;
  }

  std::vector<std::int64_t> row_groups() const override {
    std::vector<std::int64_t> rows;
    guarded(*input_, *pool_, [&] {
      for (int group = 0; group < metadata_->num_row_groups(); ++group)
        rows.push_back(metadata_->RowGroup(group)->num_rows());
    });
    return rows;
  }

  void limit_memory(std::size_t bytes) override { pool_->limit = static_cast<std::int64_t>(bytes); }

  std::shared_ptr<const ArrowSchema> start(std::size_t row_group, const std::vector<int>& columns) override {
    auto schema = make_exported<ArrowSchema>(pool_);
    batches_.reset();
    flat_.clear();
    guarded(*input_, *pool_, [&] {
      schema_ = value_of(reader_->GetRecordBatchReader({}, columns))->schema();
      PARQUET_THROW_NOT_OK(arrow::ExportSchema(*schema_, schema.get()));
      std::span<const int> unvisited = columns;
      mark_int96_as_utc(*schema, unvisited);
      const auto group = static_cast<int>(row_group);
      if (metadata_->num_row_groups() == 0) return;
      rows_left_ = metadata_->RowGroup(group)->num_rows();
      if (const std::vector<int> others = start_flat_columns(group, columns); !others.empty())
        batches_ = value_of(reader_->GetRecordBatchReader({group}, others));
    });
    return schema;
  }

  Batch next(std::size_t most_rows) override {
    Batch result;
    guarded(*input_, *pool_, [&] {
      std::int64_t rows = std::min(static_cast<std::int64_t>(most_rows), rows_left_);
      arrow::ArrayVector arrays;
      if (batches_) {
        reader_->set_batch_size(static_cast<std::int64_t>(most_rows));
        const std::shared_ptr<arrow::RecordBatch> others = value_of(batches_->Next());
        rows = others ? others->num_rows() : 0;
        if (others) arrays = others->columns();
      }
      if (rows <= 0) return;
      rows_left_ -= rows;
      result.needs_restart = !add_flat_columns(static_cast<std::size_t>(rows), arrays);
      if (result.needs_restart) return;
      const auto batch = arrow::RecordBatch::Make(schema_, rows, std::move(arrays));
      // In a damaged file, a struct's members or a map's keys and values may differ in number.
      PARQUET_THROW_NOT_OK(batch->Validate());
      auto array = make_exported<ArrowArray>(pool_);
      PARQUET_THROW_NOT_OK(arrow::ExportRecordBatch(*batch, array.get()));
      result = {std::move(array), static_cast<std::size_t>(batch->num_rows())};
      for (const auto& column : batch->columns())
        result.bytes += static_cast<std::size_t>(value_bytes(*column));
    });
    return result;
  }

 private:
  /// Returns the columns that are left to Arrow's reader.
  std::vector<int> start_flat_columns(int group, std::vector<int> columns) {
    if (!reads_flat_columns_) return columns;
    const std::vector<int> fields = value_of(reader_->manifest().GetFieldIndices(columns));
    const auto stored = metadata_->RowGroup(group);
    for (std::size_t place = 0; place < fields.size(); ++place) {
      const auto& field = reader_->manifest().schema_fields.at(static_cast<std::size_t>(fields[place]));
      const auto& type = field.field->type();
      if (!field.is_leaf() || !FlatColumnChunk::can_read(*metadata_, group, field.column_index, *type))
        continue;
      flat_.try_emplace(place, input_, pages_, *metadata_->schema()->Column(field.column_index),
                        *stored->ColumnChunk(field.column_index), type);
      std::erase(columns, field.column_index);
    }
    return columns;
  }

  /// Returns false for a page that is damaged or only unusual. Arrow's reader is to tell which.
  bool add_flat_columns(std::size_t rows, arrow::ArrayVector& arrays) {
    try {
      for (auto& [place, column] : flat_)
        arrays.insert(arrays.begin() + static_cast<std::ptrdiff_t>(place), column.read(rows));
      return true;
    } catch (const std::exception&) {
      if (input_->failure || pool_->has_refused) throw;
      reads_flat_columns_ = false;
      return false;
    }
  }

  /// Spark and Hive write instants as INT96, which Arrow takes for local times.
  void mark_int96_as_utc(ArrowSchema& schema, std::span<const int>& columns) const {
    for (std::int64_t child = 0; child < schema.n_children; ++child)
      mark_int96_as_utc(*schema.children[child], columns);
    if (schema.n_children > 0 || columns.empty()) return;
    const bool is_int96 =
        metadata_->schema()->Column(columns.front())->physical_type() == parquet::Type::INT96;
    if (is_int96 && schema.format == std::string_view("tsu:")) schema.format = "tsu:UTC";
    columns = columns.subspan(1);
  }

  std::shared_ptr<LimitedPool> pool_ = std::make_shared<LimitedPool>();
  std::shared_ptr<ArrowInput> input_;
  parquet::ReaderProperties pages_{pool_.get()};
  std::unique_ptr<parquet::arrow::FileReader> reader_;
  std::shared_ptr<parquet::FileMetaData> metadata_;
  bool reads_flat_columns_ = true;

  // These are of the current row group.
  std::shared_ptr<arrow::Schema> schema_;
  std::int64_t rows_left_ = 0;
  std::map<std::size_t, FlatColumnChunk> flat_;        ///< By their places in the schema.
  std::unique_ptr<arrow::RecordBatchReader> batches_;  ///< Of the other columns, if there are any.
};

}  // namespace

extern "C" [[gnu::visibility("default")]] ParquetFile* tidegate_open_parquet_file(RandomAccessInput& input,
                                                                                  std::size_t buffer_bytes) {
  if (is_arrow_file(input)) return new ArrowIpcFile(input);
  return new ArrowParquetFile(input, buffer_bytes);
}

}  // namespace tidegate
