#include "connectors/file/rolled_source.hpp"

#include <algorithm>
#include <filesystem>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "connectors/file/folder_watch.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/file/rolled_reader.hpp"
#include "connectors/file/source_messages.hpp"

namespace tidegate {
namespace {

/// Where a file is now if its project's folder has moved: the pattern gives the folders above its first
/// wildcard.
std::string path_under_pattern(const std::string& pattern, const std::string& path) {
  std::filesystem::path folder;
  std::ptrdiff_t kept = 0;
  for (const std::filesystem::path& part : std::filesystem::path(pattern)) {
    if (kept > 0 || has_wildcards(part.string())) {
      ++kept;
    } else {
      folder /= unescape_pattern(part.string());
    }
  }
  const std::filesystem::path old(path);
  std::ptrdiff_t dropped = std::distance(old.begin(), old.end()) - kept;
  for (const std::filesystem::path& part : old) {
    if (dropped-- <= 0) folder /= part;
  }
  return folder.string();
}

/// The source and its readers share one thread.
class RolledSource final : public SourceReader {
 public:
  RolledSource(SourcePlan source, ReadOptions options)
      : source_(std::move(source)), options_(std::move(options)) {
    options_.follow = options_.follow && source_.follow;
    if (options_.follow) watch_.emplace();
  }

  std::vector<std::unique_ptr<PartitionReader>> discover() override {
    if (watch_) look_at_folders();
    if (std::exchange(started_, true)) return {};
    std::vector<std::unique_ptr<PartitionReader>> found;
    for (FileCursor& cursor : first_cursors()) {
      auto reader = std::make_unique<RolledReader>(source_, options_, std::move(cursor));
      readers_.push_back(reader->handle());
      found.push_back(std::move(reader));
    }
    return found;
  }

  int descriptor() const override { return watch_ ? watch_->descriptor() : -1; }

  bool drain_events() override {
    if (watch_ && watch_->drain()) look_at_folders();
    return false;
  }

 private:
  void look_at_folders() {
    for (const std::string& pattern : source_.paths) {
      for (const std::string& folder : folders_of_pattern(pattern)) watch_->add(folder);
    }
    for (const auto& handle : readers_) {
      if (const auto reader = handle.lock()) (*reader)->list_files();
    }
  }

  /// A state from before `rolled` was set has a partition for each file. The last of a glob's then takes the
  /// later files, and the others end with their own.
  std::vector<FileCursor> first_cursors() const {
    std::vector<FileCursor> cursors;
    std::map<std::string, std::size_t> last;  // By pattern.
    for (const ResumePoint& saved : options_.resume) {
      FileCursor cursor = FileCursor::decode(saved.cursor);
      const std::string& pattern = pattern_of(cursor, cursors.size());
      cursor.path = path_under_pattern(pattern, cursor.path);
      std::size_t& greatest = last.try_emplace(pattern, cursors.size()).first->second;
      if (greatest < cursors.size() && cursors[greatest].path < cursor.path) greatest = cursors.size();
      cursors.push_back(std::move(cursor));
    }
    for (const auto& [pattern, number] : last) {
      FileCursor& cursor = cursors[number];
      if (cursor.first_position == 1 && cursor.rolled.pattern.empty()) cursor.rolled.first = cursor.path;
      if (!cursor.rolled.first.empty())
        cursor.rolled.first = path_under_pattern(pattern, cursor.rolled.first);
      cursor.rolled.pattern = pattern;
    }
    for (std::size_t number = 0; number < cursors.size(); ++number) {
      if (options_.resume[number].rewind) rewind(cursors[number]);
    }
    for (const std::string& pattern : source_.paths) {
      if (last.try_emplace(pattern).second) cursors.push_back(start_of(pattern, first_match(pattern)));
    }
    return cursors;
  }

  const std::string& pattern_of(const FileCursor& cursor, std::size_t partition) const {
    const std::vector<std::string>& patterns = source_.paths;
    const auto fits_if_moved = [&](const std::string& pattern) {
      return matches_pattern(pattern, path_under_pattern(pattern, cursor.path));
    };
    auto found = std::ranges::find_if(
        patterns, [&](const std::string& pattern) { return matches_pattern(pattern, cursor.path); });
    if (found != patterns.end()) return *found;
    // Several globs may differ only in their folders.
    if (partition < patterns.size() && fits_if_moved(patterns[partition])) return patterns[partition];
    found = std::ranges::find_if(patterns, fits_if_moved);
    if (found != patterns.end()) return *found;
    fail_source(
        source_,
        cursor.path +
            " is no longer among the source's paths. Name it in `path` again, or start with a new state "
            "directory");
  }

  std::string first_match(const std::string& pattern) const {
    for (const std::string& path : expand_pattern(pattern)) {
      if (const auto status = status_of(path); status && status->kind == FileStatus::Kind::regular)
        return path;
    }
    fail_source(source_, "no file matches " + unescape_pattern(pattern));
  }

  static FileCursor start_of(const std::string& pattern, const std::string& path) {
    return {.path = path, .rolled = {pattern, path}};
  }

  static void rewind(FileCursor& cursor) {
    if (has_all_rolled_files(cursor)) {
      cursor = start_of(cursor.rolled.pattern, cursor.rolled.first);
    } else if (status_of(cursor.path)) {
      cursor.rewind();
    }
  }

  SourcePlan source_;
  ReadOptions options_;
  bool started_ = false;
  std::optional<FolderWatch> watch_;
  std::vector<std::weak_ptr<RolledReader*>> readers_;
};

}  // namespace

std::unique_ptr<SourceReader> open_rolled_files(const SourcePlan& source, ReadOptions options) {
  return std::make_unique<RolledSource>(source, std::move(options));
}

}  // namespace tidegate
