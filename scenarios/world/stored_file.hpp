#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"

namespace tidegate {

/// When a line was written, and under which of a scenario's plans.
struct WriteOrigin {
  ArrivalTime at;
  std::size_t plan = 0;
};

/// An output on the simulated disk.
struct StoredFile {
  struct Write {
    std::size_t offset = 0;
    WriteOrigin origin;
  };

  Bytes bytes;
  std::size_t whole = 0;  ///< The length of the prefix that consists of whole, undamaged lines.
  std::size_t synced = 0;
  std::vector<Write> writes;
  /// A whole line was cut off, or one was written behind a broken one.
  bool was_rewritten = false;

  /// Calls `visit(line, origin)` for each whole line. A FieldReader may read the line where it is.
  template <class Visit>
  void for_each_line(Visit visit) const {
    const std::string_view text = bytes.view().substr(0, whole);
    auto write = writes.begin();
    for (std::size_t begin = 0, end = 0; begin < text.size(); begin = end + 1) {
      end = text.find('\n', begin);
      while (write + 1 != writes.end() && (write + 1)->offset <= begin) ++write;
      visit(text.substr(begin, end - begin), write->origin);
    }
  }
};

/// By output name.
using StoredFiles = std::map<std::string, StoredFile, std::less<>>;

inline bool is_partition_of(std::string_view file, std::string_view output) {
  return file.starts_with(output) && file.substr(output.size()).starts_with('/') && file.ends_with(".jsonl");
}

/// Like `StoredFile::for_each_line`, for an output that may never have been opened, or is a folder of
/// partitions.
template <class Visit>
void for_each_line(const StoredFiles& files, std::string_view name, Visit visit) {
  for (auto file = files.lower_bound(name); file != files.end() && file->first.starts_with(name); ++file) {
    if (file->first == name || is_partition_of(file->first, name)) file->second.for_each_line(visit);
  }
}

/// Visits the lines of both `decisions` and `diverted`.
template <class Visit>
void for_each_decision(const StoredFiles& files, Visit visit) {
  for_each_line(files, "decisions", visit);
  for_each_line(files, "diverted", visit);
}

}  // namespace tidegate
