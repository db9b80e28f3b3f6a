#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <set>
#include <utility>

#include "connectors/file/file_mark.hpp"

namespace tidegate {

/// The files that a source's partitions have open or have finished, so that no rename makes the source read a
/// file twice. One thread uses it.
class FileClaims {
 public:
  /// An open file is recognized by its device and inode.
  void hold(const FileStatus& file) { held_.insert(file.identity()); }
  void release(const FileStatus& file) { held_.erase(file.identity()); }
  bool holds(const FileStatus& file) const { return held_.contains(file.identity()); }
  std::size_t held() const { return held_.size(); }

  /// A finished file is recognized by its content, since its inode may be reused once it is closed.
  void add_finished(const FileMark& end) {
    constexpr std::size_t most = 65'536;
    if (finished_.size() == most) finished_.pop_front();
    finished_.push_back(end);
  }

  /// Whether the file is open, or is a finished file or a copy of one.
  bool covers(const InputFile& file) const {
    const FileStatus status = file.status();
    return holds(status) || std::any_of(finished_.begin(), finished_.end(),
                                        [&](const FileMark& end) { return end.is_end_of(file, status); });
  }

  /// Whether this very file was finished under another name. Equal content is not enough: the inode must
  /// match too.
  bool was_finished(const InputFile& file) const {
    const FileStatus status = file.status();
    return std::any_of(finished_.begin(), finished_.end(), [&](const FileMark& end) {
      return end.inode == status.inode && end.offset > 0 && end.offset == status.size && end.matches(file);
    });
  }

 private:
  std::set<std::pair<std::uint64_t, std::uint64_t>> held_;
  std::deque<FileMark> finished_;
};

}  // namespace tidegate
