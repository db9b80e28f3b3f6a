#pragma once

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/parquet/parquet_file.hpp"
#include "formats/arrow/arrow_batch.hpp"

namespace tidegate {

/// Whether the input starts as a Parquet file does, but has no footer yet.
bool is_unfinished_parquet(RandomAccessInput& input);

/// Reads a Parquet file's rows in order, a row group at a time, in batches of bounded size. One thread uses
/// it. A file that is damaged or beyond the limits throws a Failure that names it.
class ParquetReader {
 public:
  struct Options {
    std::string name;
    /// The fields to read. Without, all are read.
    std::optional<std::vector<std::string>> fields;
    /// If the file lacks one of these, all are read too, so that a warning can name the nearest.
    std::vector<std::string> expected;
    std::size_t record_bytes = Limits{}.record_bytes;
    /// Few files are open, so it need not free its pages after its first read, and unpack them again.
    bool is_among_few = false;
    bool is_remote = false;  ///< A read costs a request, so reads are few and large.
  };

  /// Starts after `skipped` rows. The input must outlive it.
  ParquetReader(RandomAccessInput& input, Options options, std::int64_t skipped);

  /// The next rows, about `bytes` of them as text, the first of which gets `position`. Empty only at the end.
  /// For a file without rows it still has the schema.
  Chunk read(std::size_t bytes, Position position);
  bool ended() const { return next_ >= rows_; }
  /// From 0 to 1.
  double share_read() const { return ended() ? 1 : static_cast<double>(next_) / static_cast<double>(rows_); }

 private:
  static constexpr std::size_t most_batch_rows = std::size_t{1} << 16U;

  [[noreturn]] void fail(const std::string& cause) const;
  void check_footer() const;
  void open();
  void close();
  void choose_columns();
  void start_row_group();
  void use_schema(const ArrowSchema& schema);
  /// Makes `batch_` the one with the next row.
  void fetch(std::size_t bytes);
  void fetch_once(std::size_t bytes);

  RandomAccessInput& input_;
  Options options_;
  std::unique_ptr<ParquetFile> file_;
  std::vector<int> columns_;
  std::size_t memory_limit_ = 0;
  std::shared_ptr<const ArrowType> schema_;
  std::shared_ptr<const ArrowBatch> batch_;
  bool has_read_ = false;

  // These count rows from the start of the file.
  std::int64_t next_;
  std::int64_t rows_ = std::numeric_limits<std::int64_t>::max();  ///< Until the footer has been read.
  std::int64_t batch_begin_ = 0;
  std::int64_t batch_end_ = 0;
  std::int64_t group_end_ = 0;
  std::vector<std::int64_t> group_ends_;
  std::int64_t crowded_until_ = 0;  ///< The end of the last row group in which a batch was too large.

  std::size_t row_bytes_ = 0;  ///< A row's size as text, by the last batch. 0 before the first.
  std::size_t batch_rows_ = most_batch_rows;  ///< The most rows that a batch may have.
  std::size_t asked_rows_ = 1;                ///< For the batch that is being read.
  bool shares_memory_ = false;                ///< Batches that were handed out count against the limit.
};

}  // namespace tidegate
