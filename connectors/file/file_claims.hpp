#pragma once

#include <algorithm>
#include <cstdint>
#include <deque>
#include <set>
#include <utility>

#include "connectors/file/file_mark.hpp"

namespace tidegate {

/// The files that a source's partitions have, so that no rename makes it read one twice. One thread uses it.
class FileClaims {
 public:
  /// While a file is open, its identity tells it.
  void hold(const FileStatus& file) { held_.insert(file.identity()); }
  void release(const FileStatus& file) { held_.erase(file.identity()); }
  bool holds(const FileStatus& file) const { return held_.contains(file.identity()); }

  /// Once it is closed, only its content does.
  void add_finished(const FileMark& end) {
    constexpr std::size_t most = 65'536;
    if (finished_.size() == most) finished_.pop_front();
    finished_.push_back(end);
  }

  bool covers(const InputFile& file) const {
    const FileStatus status = file.status();
    return holds(status) || std::any_of(finished_.begin(), finished_.end(),
                                        [&](const FileMark& end) { return end.is_end_of(file, status); });
  }

  /// Whether this file was finished under another name. Equal content alone does not show that.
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
