#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>

#include "connectors/file/file_cursor.hpp"
#include "connectors/file/folder_tagger.hpp"
#include "connectors/file/transcoding_framer.hpp"
#include "connectors/file/whole_file.hpp"
#include "connectors/parquet/parquet_reader.hpp"
#include "connectors/source_reader.hpp"

namespace tidegate {

/// The files that a `rolled` partition has still to read. Its source adds to them.
struct LaterFiles {
  FileStore& store;
  std::string current;  ///< The path of the file that is being read.
  std::map<std::string, FileStore::Entry> entries;
  std::uint64_t bytes = 0;  ///< Their sizes, each plus one so that an empty file counts.
};

/// Keeps the newest file of each glob or folder from ending while more may appear. An ended partition holds
/// no watermark back, and a source whose partitions have all ended takes no more.
class NewestFiles {
 public:
  /// The result lasts until a later file of the same pattern is added.
  std::weak_ptr<const void> add(const SourcePlan& source, const std::string& path);

 private:
  std::map<std::string, std::shared_ptr<const void>> by_pattern_;
};

/// Reads a whole file as a partition that ends with it or, with `later`, several files one after another. It
/// runs on its source's thread. A read from a remote file waits for the network.
class WholeFileReader final : public PartitionReader {
 public:
  /// `file` must match the cursor's mark, and is null if it has gone. The partition does not end while
  /// `stays_open` lasts. The source and the options must outlive the reader.
  WholeFileReader(const SourcePlan& source, const ReadOptions& options, std::unique_ptr<WholeFile> file,
                  FileCursor cursor, std::weak_ptr<const void> stays_open,
                  std::shared_ptr<LaterFiles> later = nullptr);

  std::string name() const override { return cursor_.path; }
  Chunk read(std::size_t bytes) override;
  bool ended() const override { return !file_ && !has_later() && stays_open_.expired(); }
  std::uint64_t available() override;
  std::uint64_t consumed() const override { return base_ + within_; }
  std::string cursor() const override { return cursor_.encode(); }

 private:
  bool has_later() const { return later_ && !later_->entries.empty(); }
  /// Returns false while the file is unfinished, and if there is none.
  bool is_ready();
  void start_reading();
  Chunk read_parquet(std::size_t bytes);
  Chunk read_text(std::size_t bytes);
  void finish_file();
  void take_later_file();

  const SourcePlan& source_;
  const ReadOptions& options_;
  std::unique_ptr<WholeFile> file_;  ///< Null once it has been read.
  FileCursor cursor_;
  std::weak_ptr<const void> stays_open_;
  bool is_one_of_many_;
  std::shared_ptr<LaterFiles> later_;
  bool is_whole_ = false;
  FolderTagger folders_;
  std::optional<ParquetReader> parquet_;
  std::optional<TranscodingFramer> text_;
  std::uint64_t base_ = 0;    ///< The progress value at the start of the file.
  std::uint64_t extent_ = 0;  ///< The file's share of the progress values.
  std::uint64_t within_ = 0;
  std::uint64_t available_ = 0;
};

}  // namespace tidegate
