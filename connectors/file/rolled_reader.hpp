#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>

#include "connectors/file/file_claims.hpp"
#include "connectors/file/file_cursor.hpp"
#include "connectors/file/file_partition_reader.hpp"
#include "connectors/file/folder_tagger.hpp"
#include "connectors/source_reader.hpp"

namespace tidegate {

/// Whether the files that a rolled partition has read are all there as they were, so that reading them again
/// gives the same positions.
bool has_all_rolled_files(const FileCursor& cursor);

/// Reads the matches of a glob one after another, in the order of their names, and counts positions on across
/// them. It runs on its source's thread.
class RolledReader final : public PartitionReader {
 public:
  /// Starts at `cursor`, whose file may be gone if it was read to its end. Without `cursor.rolled.pattern`,
  /// it reads only that file. The source and the options must outlive it. Throws a Failure if the file does
  /// not fit the cursor.
  RolledReader(const SourcePlan& source, const ReadOptions& options, FileCursor cursor);

  /// Positions do not count the lines of any one file, so messages name the glob.
  std::string name() const override { return rolled_.pattern.empty() ? start_.path : rolled_.pattern; }
  Chunk read(std::size_t bytes) override;
  bool ended() const override { return !follows_ && has_finished_file() && later_.empty(); }
  std::uint64_t available() override;
  std::uint64_t consumed() const override { return base_ + (file_ ? file_->consumed() : 0); }
  std::string cursor() const override;

  /// Looks for new matches.
  void list_files();

  /// A handle that expires with the reader, for the source, which does not own its readers.
  std::weak_ptr<RolledReader*> handle() const { return handle_; }

 private:
  bool has_finished_file() const { return !file_ || file_->ended(); }
  FileCursor file_cursor() const { return file_ ? FileCursor::decode(file_->cursor()) : start_; }
  void open_file(InputFile file);
  /// Returns false if there is no later file to read yet.
  bool move_on();
  void warn_if_grown();

  const SourcePlan& source_;
  const ReadOptions& options_;
  FileCursor::Rolled rolled_;
  bool follows_;
  FileCursor start_;  ///< Where the current file was opened.
  FileClaims claims_;
  std::unique_ptr<FilePartitionReader> file_;
  FolderTagger tagger_;
  /// The files to come, and their sizes when they were last seen.
  std::map<std::string, std::uint64_t> later_;
  std::uint64_t later_bytes_ = 0;
  std::optional<std::set<std::string>> listed_;  ///< The matches of the last listing.
  std::optional<FileCursor> previous_;           ///< The end of the file before the current one.
  std::uint64_t base_ = 0;                       ///< The progress value at the start of the current file.
  std::uint64_t available_ = 0;
  std::shared_ptr<RolledReader*> handle_ = std::make_shared<RolledReader*>(this);
};

}  // namespace tidegate
