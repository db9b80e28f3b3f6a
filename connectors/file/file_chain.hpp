#pragma once

#include <cstdint>
#include <deque>
#include <string>

#include "connectors/file/file_claims.hpp"

namespace tidegate {

/// The open files that have had one path, oldest first: the one being read, and those that rotation put after
/// it. It also maps their offsets to the progress values of `PartitionReader::available`. One thread uses it,
/// and the claims must outlive it.
class FileChain {
 public:
  FileChain(std::string path, FileClaims& claims) : path_(std::move(path)), claims_(&claims) {}

  bool empty() const { return entries_.empty(); }
  std::size_t size() const { return entries_.size(); }
  const InputFile& current() const { return entries_.front().file; }
  const InputFile& newest() const { return entries_.back().file; }
  /// The current file's status, as of the last `refresh`.
  const FileStatus& status() const { return entries_.front().status; }
  bool has_successor() const { return entries_.size() > 1; }
  /// Whether the writer has moved on to a later file, as of the last `refresh`.
  bool is_superseded() const;

  void append(InputFile file);
  /// Updates the files' sizes. With `follow_path`, it first opens any new file at the path.
  void refresh(bool follow_path);
  /// Opens the files that were rotated away between two checks of the path. It may list the folder.
  void open_missed();
  /// Continues in the copy that rotation made of the current file. The truncated original is read after it.
  void switch_to_copy(InputFile copy);
  /// Closes the current file.
  void advance();
  /// Counts the current file's bytes anew, after a truncation.
  void start_over();
  /// Raises the progress values by one, for a change that did not make the file longer.
  void bump_progress() { ++base_; }

  /// The progress value at the end of the last file, and at an offset of the current one.
  std::uint64_t progress_at_end() const;
  std::uint64_t progress_at(std::uint64_t offset) const;

 private:
  struct Entry {
    InputFile file;
    FileStatus status;
    std::uint64_t extent = 0;  ///< The file's share of the progress values, which never shrinks.
  };

  Entry make_entry(InputFile file);
  void open_successor();
  void open_missed_before_newest();

  std::string path_;
  FileClaims* claims_;
  std::deque<Entry> entries_;
  std::uint64_t base_ = 0;  ///< The progress value at the start of the current file.
};

}  // namespace tidegate
