#pragma once

#include <arrow/array/data.h>
#include <arrow/array/util.h>
#include <arrow/buffer.h>
#include <arrow/type.h>
#include <parquet/column_page.h>
#include <parquet/column_reader.h>
#include <parquet/exception.h>
#include <parquet/metadata.h>

#include <algorithm>
#include <cstring>
#include <memory>
#include <span>
#include <stdexcept>
#include <string_view>
#include <utility>

#include "base/fast_text.hpp"
#include "connectors/parquet/arrow_result.hpp"
#include "formats/parquet/flat_column.hpp"
#include "formats/parquet/snappy_block.hpp"

// A part of module.cpp.
namespace tidegate {

/// Reads one usual column of one row group into the arrays that Arrow's own reader would make, in a third of
/// its time. The library still finds the pages and checks their sums. It throws for any page that it does not
/// understand.
class FlatColumnChunk {
 public:
  static bool can_read(const parquet::FileMetaData& file, int row_group, int column,
                       const arrow::DataType& type) {
    using enum parquet::Encoding::type;
    const auto is_usual = [](parquet::Encoding::type encoding) {
      return encoding == PLAIN || encoding == PLAIN_DICTIONARY || encoding == RLE_DICTIONARY ||
             encoding == RLE || encoding == BIT_PACKED;
    };
    const auto chunk = file.RowGroup(row_group)->ColumnChunk(column);
    // Old versions of Arrow marked pages as not compressed although they were.
    return is_stored_as(type.id(), file.schema()->Column(column)->physical_type()) &&
           !chunk->crypto_metadata() && std::ranges::all_of(chunk->encodings(), is_usual) &&
           !file.writer_version().VersionLt(parquet::ApplicationVersion::PARQUET_CPP_10353_FIXED_VERSION());
  }

  FlatColumnChunk(std::shared_ptr<arrow::io::RandomAccessFile> input, parquet::ReaderProperties properties,
                  const parquet::ColumnDescriptor& column, const parquet::ColumnChunkMetaData& chunk,
                  std::shared_ptr<arrow::DataType> type)
      : pool_(properties.memory_pool()),
        type_(std::move(type)),
        width_(static_cast<std::size_t>(std::max(0, type_->byte_width()))),
        is_optional_(column.max_definition_level() > 0),
        is_snappy_(chunk.compression() == parquet::Compression::SNAPPY),
        column_(width_) {
    std::int64_t start = chunk.data_page_offset();
    if (chunk.has_dictionary_page() && chunk.dictionary_page_offset() > 0)
      start = std::min(start, chunk.dictionary_page_offset());
    const std::int64_t size = chunk.total_compressed_size();
    if (start < 0 || size < 0 || size > value_of(input->GetSize()) - start)
      throw std::invalid_argument("a column lies outside the file");
    pages_ = parquet::PageReader::Open(
        properties.GetStream(std::move(input), start, size), chunk.num_values(),
        is_snappy_ ? parquet::Compression::UNCOMPRESSED : chunk.compression(), properties, column);
  }

  std::shared_ptr<arrow::Array> read(std::size_t rows) {
    constexpr std::size_t offset_bytes = sizeof(std::int32_t);
    const Memory validity = allocate((rows + 7) / 8);
    const Memory items = allocate(width_ == 0 ? (rows + 1) * offset_bytes : rows * width_);
    pages::FlatArray array{.validity = bytes_of(*validity).data(), .items = bytes_of(*items).data()};
    std::memset(array.validity, 0xFF, (rows + 7) / 8);
    arrow::BufferVector buffers{validity, items};
    Memory text;
    if (width_ == 0) {
      array.items = store(array.items, std::int32_t{0});
      buffers.push_back(text = allocate(std::min(rows * text_per_row_, most_expected_text)));
      array.text = bytes_of(*text);
      array.grow_text = [&text](std::size_t least) { return resize(*text, least + least / 2); };
    }
    while (array.rows < rows) {
      if (column_.left() == 0) take_page();
      column_.read(std::min(column_.left(), rows - array.rows), array);
    }
    if (text) resize(*text, array.text_size);
    text_per_row_ = array.text_size / rows + 1;
    return arrow::MakeArray(arrow::ArrayData::Make(type_, static_cast<std::int64_t>(rows), std::move(buffers),
                                                   static_cast<std::int64_t>(array.nulls)));
  }

 private:
  using Memory = std::shared_ptr<arrow::ResizableBuffer>;
  static constexpr std::size_t most_expected_text = std::size_t{1} << 20U;

  /// Whether the file has the values just as an array does.
  static bool is_stored_as(arrow::Type::type type, parquet::Type::type stored) {
    using enum arrow::Type::type;
    if (type == STRING || type == BINARY) return stored == parquet::Type::BYTE_ARRAY;
    if (type == INT32 || type == UINT32 || type == DATE32 || type == DECIMAL32)
      return stored == parquet::Type::INT32;
    if (type == INT64 || type == UINT64 || type == TIMESTAMP || type == DECIMAL64)
      return stored == parquet::Type::INT64;
    return (type == FLOAT && stored == parquet::Type::FLOAT) ||
           (type == DOUBLE && stored == parquet::Type::DOUBLE);
  }

  static std::span<char> bytes_of(arrow::Buffer& buffer) {
    return {reinterpret_cast<char*>(buffer.mutable_data()), static_cast<std::size_t>(buffer.size())};
  }
  static std::span<char> resize(arrow::ResizableBuffer& buffer, std::size_t size) {
    PARQUET_THROW_NOT_OK(buffer.Resize(static_cast<std::int64_t>(size), false));
    return bytes_of(buffer);
  }
  Memory allocate(std::size_t size) const {
    return value_of(arrow::AllocateResizableBuffer(static_cast<std::int64_t>(size), pool_));
  }
  /// Unlike `resize`, it keeps no bytes.
  std::span<char> make_room(Memory& memory, std::size_t size) const {
    if (!memory || static_cast<std::size_t>(memory->size()) < size) {
      memory.reset();
      memory = allocate(size);
    }
    return bytes_of(*memory).first(size);
  }

  std::string_view unpack(std::string_view block, Memory& memory) const {
    if (const std::optional<std::size_t> size = pages::snappy_size(block)) {
      const std::span<char> room = make_room(memory, *size + pages::snappy_slack);
      if (pages::unpack_snappy(block, room)) return {room.data(), *size};
    }
    throw std::invalid_argument("a page cannot be unpacked");
  }

  static std::string_view take(std::string_view& bytes, std::size_t size) {
    if (size > bytes.size()) throw std::invalid_argument("a page is cut off");
    return std::exchange(bytes, bytes.substr(size)).substr(0, size);
  }

  void take_page() {
    page_.reset();
    page_ = pages_->NextPage();
    if (!page_) throw std::invalid_argument("a column has too few pages");
    const std::string_view bytes(*page_->buffer());
    if (page_->type() == parquet::PageType::DICTIONARY_PAGE)
      return take_dictionary(static_cast<const parquet::DictionaryPage&>(*page_), bytes);
    pages::FlatColumn::Page parts = page_->type() == parquet::PageType::DATA_PAGE
                                        ? split(dynamic_cast<const parquet::DataPageV1&>(*page_), bytes)
                                        : split(dynamic_cast<const parquet::DataPageV2&>(*page_), bytes);
    const auto& page = static_cast<const parquet::DataPage&>(*page_);
    parts.rows = static_cast<std::size_t>(std::max(0, page.num_values()));
    parts.has_indexes = page.encoding() == parquet::Encoding::PLAIN_DICTIONARY ||
                        page.encoding() == parquet::Encoding::RLE_DICTIONARY;
    if (!parts.has_indexes && page.encoding() != parquet::Encoding::PLAIN)
      throw std::invalid_argument("a page has another encoding");
    column_.set_page(parts);
    // Nothing points into such a page once it is unpacked.
    if (is_snappy_ && page_->type() == parquet::PageType::DATA_PAGE) page_.reset();
  }

  void take_dictionary(const parquet::DictionaryPage& page, std::string_view bytes) {
    static_assert(pages::snappy_slack >= pages::FlatColumn::dictionary_padding);
    if (dictionary_ || (page.encoding() != parquet::Encoding::PLAIN &&
                        page.encoding() != parquet::Encoding::PLAIN_DICTIONARY))
      throw std::invalid_argument("a dictionary is the second, or has another encoding");
    if (is_snappy_) {
      bytes = unpack(bytes, dictionary_);
    } else {
      // The library uses a page's memory again for the next.
      char* const copy = make_room(dictionary_, bytes.size() + pages::FlatColumn::dictionary_padding).data();
      bytes = {copy, copy_text(copy, bytes)};
    }
    column_.set_dictionary(bytes, static_cast<std::size_t>(page.num_values()));
  }

  pages::FlatColumn::Page split(const parquet::DataPageV1& page, std::string_view bytes) {
    if (is_snappy_) bytes = unpack(bytes, unpacked_);
    if (static_cast<std::int64_t>(bytes.size()) != page.uncompressed_size())
      throw std::invalid_argument("a page does not have the size that it claims");
    if (!is_optional_) return {.values = bytes};
    if (page.definition_level_encoding() != parquet::Encoding::RLE)
      throw std::invalid_argument("levels have another encoding");
    const auto size = load<std::uint32_t>(take(bytes, sizeof(std::uint32_t)).data());
    const std::string_view levels = take(bytes, size);
    return {.levels = levels, .values = bytes};
  }

  /// Here the levels are not compressed.
  pages::FlatColumn::Page split(const parquet::DataPageV2& page, std::string_view bytes) {
    take(bytes, static_cast<std::size_t>(page.repetition_levels_byte_length()));
    const std::string_view levels =
        take(bytes, static_cast<std::size_t>(page.definition_levels_byte_length()));
    if (is_snappy_ && page.is_compressed() && !bytes.empty()) bytes = unpack(bytes, unpacked_);
    return {.levels = is_optional_ ? std::optional(levels) : std::nullopt, .values = bytes};
  }

  arrow::MemoryPool* pool_;
  std::shared_ptr<arrow::DataType> type_;
  std::size_t width_;  ///< 0 for text.
  bool is_optional_;
  bool is_snappy_;
  pages::FlatColumn column_;
  std::unique_ptr<parquet::PageReader> pages_;
  std::shared_ptr<parquet::Page> page_;
  Memory dictionary_;
  Memory unpacked_;
  std::size_t text_per_row_ = 1;  ///< By the last batch.
};

}  // namespace tidegate
