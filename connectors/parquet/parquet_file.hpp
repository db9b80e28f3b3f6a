#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

struct ArrowArray;
struct ArrowSchema;

// The interface of the module that holds Apache Arrow's libraries. Loading those takes longer than most
// commands do, so the module is loaded only when a Parquet file is opened.
namespace tidegate {

/// Bytes that can be read in any order, and do not change.
class RandomAccessInput {
 public:
  virtual ~RandomAccessInput() = default;

  virtual std::uint64_t size() const = 0;
  /// Reads all of a range that lies within the size, or throws a Failure.
  virtual void read(std::uint64_t offset, std::size_t count, char* out) = 0;
};

/// Whether it is a whole file in Arrow's own format, which the module reads as if it were Parquet.
inline bool is_arrow_file(RandomAccessInput& input) {
  constexpr std::string_view magic = "ARROW1";
  std::string end(magic.size(), '\0');
  if (input.size() >= 2 * magic.size()) input.read(input.size() - magic.size(), magic.size(), end.data());
  return end == magic;
}

/// An open Parquet file. One thread uses it, and any may release its batches. A function throws what the
/// input throws, std::bad_alloc beyond its limit on memory, and std::invalid_argument for damage.
class ParquetFile {
 public:
  struct Batch {
    std::shared_ptr<const ArrowArray> array;  ///< Null at the end of the row group. It may outlive the file.
    std::size_t rows = 0;
    std::size_t bytes = 0;       ///< Of its values.
    bool needs_restart = false;  ///< It has no rows, and `start` has to be called for the row group again.
  };

  virtual ~ParquetFile() = default;

  /// The dotted name of each stored column. One in a list or a map has the name of that.
  virtual std::vector<std::string> columns() const = 0;
  /// How many rows each row group claims to have.
  virtual std::vector<std::int64_t> row_groups() const = 0;

  /// Limits what the pages that are being read and the batches that are still in use take together.
  virtual void limit_memory(std::size_t bytes) = 0;
  /// Starts to read these columns of a row group. Returns the schema of its batches, even if the
  /// file has no row group.
  virtual std::shared_ptr<const ArrowSchema> start(std::size_t row_group,
                                                   const std::vector<int>& columns) = 0;
  virtual Batch next(std::size_t most_rows) = 0;
};

/// The module's function for reading. The caller owns the result, and the input must outlive that. Each
/// column is fetched in pieces of `buffer_bytes`.
using OpenParquetFile = ParquetFile*(RandomAccessInput& input, std::size_t buffer_bytes);

}  // namespace tidegate
