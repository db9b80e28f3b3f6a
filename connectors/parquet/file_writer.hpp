#pragma once

// A part of module_writer.cpp.

#include <arrow/io/buffered.h>
#include <arrow/io/file.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/base64.h>
#include <arrow/util/compression.h>
#include <parquet/arrow/schema.h>
#include <parquet/column_page.h>
#include <parquet/column_writer.h>
#include <parquet/file_writer.h>
#include <parquet/metadata.h>

#include <optional>
#include <vector>

#include "connectors/parquet/arrow_fields.hpp"
#include "connectors/parquet/arrow_result.hpp"
#include "connectors/parquet/table_writer.hpp"
#include "formats/parquet/row_shredder.hpp"

namespace tidegate {

/// Writes a Parquet file. The rows go straight to pages, in under half the time that Arrow's arrays and its
/// encoders take. The library compresses the pages, and writes their headers and the footer.
class ParquetFileWriter final : public TableWriter {
 public:
  ParquetFileWriter(const ColumnType& row, const std::string& path)
      : row_(row), fields_(arrow::schema(fields_of(row))) {
    PARQUET_THROW_NOT_OK(parquet::arrow::ToParquetSchema(fields_.get(), *properties_, &schema_));
    footer_ = parquet::FileMetaDataBuilder::Make(schema_.get(), properties_);
    if (path.empty()) {
      out_ = memory_ = value_of(arrow::io::BufferOutputStream::Create(4096, pool_));
    } else {
      constexpr std::int64_t buffer_bytes = 256 << 10;
      out_ = value_of(arrow::io::BufferedOutputStream::Create(
          buffer_bytes, pool_, value_of(arrow::io::FileOutputStream::Open(path))));
    }
    PARQUET_THROW_NOT_OK(out_->Write("PAR1"));
  }

  void add(std::string_view row) override {
    // So the values of all columns stay in the processor's cache until they are encoded.
    constexpr std::size_t rows_of_page = 8192;
    constexpr std::size_t bytes_of_pages = std::size_t{4} << 20U;
    constexpr std::size_t bytes_of_row_group = std::size_t{64} << 20U;
    if (!group_) group_.emplace(row_);
    group_->shredder.add(row);
    group_->open_bytes += row.size();
    if (++group_->open_rows < rows_of_page && group_->open_bytes < bytes_of_pages) return;
    finish_pages(*group_);
    if (group_->bytes >= bytes_of_row_group) write_row_group();
  }

  std::string finish() override {
    write_row_group();
    // Parquet alone does not keep the name of a time zone.
    const std::string fields = value_of(arrow::ipc::SerializeSchema(*fields_, pool_))->ToString();
    const auto notes = arrow::key_value_metadata({"ARROW:schema"}, {arrow::util::base64_encode(fields)});
    parquet::WriteFileMetaData(*footer_->Finish(notes), out_.get());
    PARQUET_THROW_NOT_OK(out_->Close());
    return memory_ ? value_of(memory_->Finish())->ToString() : "";
  }

 private:
  struct RowGroup {
    explicit RowGroup(const ColumnType& row)
        : shredder(row,
                   [](int precision) {
                     return static_cast<std::size_t>(arrow::DecimalType::DecimalSize(precision));
                   }),
          pages(shredder.columns().size()) {}

    pages::RowShredder shredder;
    /// For each column. They wait for its dictionary, which goes first in the file.
    std::vector<std::vector<parquet::DataPageV1>> pages;
    std::size_t rows = 0;
    std::size_t bytes = 0;
    std::size_t open_rows = 0;  ///< These two are of the rows that are in no page yet.
    std::size_t open_bytes = 0;
  };

  std::shared_ptr<arrow::Buffer> compress(std::string_view body) {
    const auto size = std::ssize(body);
    const auto* const bytes = reinterpret_cast<const std::uint8_t*>(body.data());
    const std::int64_t most = snappy_->MaxCompressedLen(size, bytes);
    char* const room = compressed_.room(static_cast<std::size_t>(most));
    const std::int64_t packed =
        value_of(snappy_->Compress(size, bytes, most, reinterpret_cast<std::uint8_t*>(room)));
    return arrow::Buffer::FromString({room, static_cast<std::size_t>(packed)});
  }

  void finish_pages(RowGroup& group) {
    using enum parquet::Encoding::type;
    for (std::size_t column = 0; column < group.pages.size(); ++column) {
      body_.clear();
      const pages::ColumnEncoder::Page page = group.shredder.columns()[column].finish_page(body_);
      group.pages[column].emplace_back(compress(body_.view()), static_cast<std::int32_t>(page.entries),
                                       page.has_indexes ? RLE_DICTIONARY : PLAIN, RLE, RLE,
                                       std::ssize(body_));
    }
    group.rows += std::exchange(group.open_rows, 0);
    group.bytes += std::exchange(group.open_bytes, 0);
  }

  void write_row_group() {
    if (!group_) return;
    RowGroup& group = *group_;
    if (group.open_rows > 0) finish_pages(group);
    parquet::RowGroupMetaDataBuilder& facts = *footer_->AppendRowGroup();
    facts.set_num_rows(static_cast<std::int64_t>(group.rows));
    std::int64_t bytes = 0;
    for (std::size_t column = 0; column < group.pages.size(); ++column)
      bytes += write_column(group.shredder.columns()[column], group.pages[column], *facts.NextColumnChunk());
    facts.Finish(bytes);
    group_.reset();
  }

  /// Returns the pages' size before compression.
  std::int64_t write_column(const pages::ColumnEncoder& encoder,
                            const std::vector<parquet::DataPageV1>& pages,
                            parquet::ColumnChunkMetaDataBuilder& facts) {
    const auto out = parquet::PageWriter::Open(out_, arrow::Compression::SNAPPY, &facts, -1, -1, pool_);
    const bool has_dictionary = pages.front().encoding() != parquet::Encoding::PLAIN;
    std::int64_t bytes = 0;
    if (const pages::ValueDictionary& dictionary = encoder.dictionary(); has_dictionary) {
      bytes +=
          out->WriteDictionaryPage({arrow::Buffer::FromString(std::string(dictionary.values())),
                                    static_cast<std::int32_t>(dictionary.size()), parquet::Encoding::PLAIN});
    }
    for (const parquet::DataPageV1& page : pages) bytes += out->WriteDataPage(page);

    parquet::EncodedStatistics statistics;
    statistics.set_null_count(static_cast<std::int64_t>(encoder.nulls()));
    if (const auto& bounds = encoder.bounds()) statistics.set_min(bounds->least).set_max(bounds->greatest);
    statistics.ApplyStatSizeLimits(properties_->max_statistics_size(facts.descr()->path()));
    statistics.set_is_signed(facts.descr()->sort_order() == parquet::SortOrder::SIGNED);
    facts.SetStatistics(statistics);
    out->Close(has_dictionary, has_dictionary && pages.back().encoding() == parquet::Encoding::PLAIN);
    return bytes;
  }

  const ColumnType& row_;
  std::shared_ptr<arrow::Schema> fields_;
  arrow::MemoryPool* pool_ = arrow::system_memory_pool();
  std::shared_ptr<parquet::WriterProperties> properties_ = parquet::WriterProperties::Builder()
                                                               .memory_pool(pool_)
                                                               ->compression(arrow::Compression::SNAPPY)
                                                               ->build();
  std::unique_ptr<arrow::util::Codec> snappy_ =
      value_of(arrow::util::Codec::Create(arrow::Compression::SNAPPY));
  std::shared_ptr<parquet::SchemaDescriptor> schema_;
  std::unique_ptr<parquet::FileMetaDataBuilder> footer_;
  std::shared_ptr<arrow::io::OutputStream> out_;
  std::shared_ptr<arrow::io::BufferOutputStream> memory_;  ///< The same, for a file in memory.
  std::optional<RowGroup> group_;
  Bytes body_;
  Bytes compressed_;
};

}  // namespace tidegate
