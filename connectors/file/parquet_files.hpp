#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "connectors/file/file_claims.hpp"
#include "connectors/file/whole_file_reader.hpp"

namespace tidegate {

/// The Parquet files among the local files of a source. It runs on the source's thread, and must outlive its
/// readers, as its arguments must outlive it.
class ParquetFiles {
 public:
  ParquetFiles(const SourcePlan& source, const ReadOptions& options, FileClaims& claims)
      : source_(source), options_(options), claims_(claims) {}

  /// `file` must match the cursor's mark. Without one, there is nothing more to read.
  std::unique_ptr<PartitionReader> read(std::optional<InputFile> file, FileCursor cursor);
  /// Whether a file that was removed before it was whole is there again. Of one that was replaced after it
  /// had been read, it only warns.
  bool is_written_anew(const std::string& path);

 private:
  const SourcePlan& source_;
  const ReadOptions& options_;
  FileClaims& claims_;
  NewestFiles newest_;
  std::map<std::string, std::optional<FileStatus>> finished_;  ///< No status for one that was never whole.
};

bool is_parquet(const SourcePlan& source, const std::string& path);

/// Whether the first file that the source matches now is Parquet.
bool starts_with_parquet(const SourcePlan& source);

/// Opens a `rolled` source of local Parquet files.
std::unique_ptr<SourceReader> open_rolled_parquet(const SourcePlan& source, ReadOptions options);

}  // namespace tidegate
