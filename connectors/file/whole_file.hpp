#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "connectors/file/file_mark.hpp"
#include "connectors/parquet/parquet_file.hpp"

namespace tidegate {

/// A file that is written once and never grows, so it is read only when it is whole: a Parquet file, or an
/// object in S3. One thread uses it. A read throws a Failure if the file has changed after all.
class WholeFile : public RandomAccessInput {
 public:
  enum class State : std::uint8_t { unfinished, whole, gone };

  /// Looks whether its writer has finished. Not to be called again once it has.
  virtual State look() { return State::whole; }
  /// What recognizes the whole file in a later run. Its offset is never 0.
  virtual FileMark mark() const = 0;
  /// Whether its source has so few files open that each may keep its buffers between reads.
  virtual bool is_among_few() const { return false; }
  virtual bool is_remote() const { return false; }
  /// Frees what it has fetched ahead, since the next read may not come for long.
  virtual void rest() {}
  /// Called once it has been read to its end, or given up.
  virtual void finish() {}
};

/// Where a source's whole files are. One thread uses it, and it must outlive the files that it opens.
class FileStore {
 public:
  struct Entry {
    std::string path;
    std::uint64_t size = 0;
    std::string version;  ///< Changes with the content. Empty if the store cannot tell.
  };
  /// The matches of each of the source's paths, sorted.
  using Listing = std::vector<std::vector<Entry>>;

  virtual ~FileStore() = default;

  /// The first call returns a listing or throws a Failure. A later one returns nothing if it has no news.
  virtual std::optional<Listing> list() = 0;
  /// Returns null if the file has gone.
  virtual std::unique_ptr<WholeFile> open(const Entry& entry) = 0;
};

}  // namespace tidegate
