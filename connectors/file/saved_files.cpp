#include "connectors/file/saved_files.hpp"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/file/rotated_files.hpp"

namespace tidegate {
namespace {

using Kind = FileCursor::Kind;

std::string file_name(const std::string& path) {
  return std::filesystem::path(path).filename().string();
}

std::ptrdiff_t common_ending(const std::string& left, const std::string& right) {
  return std::mismatch(left.rbegin(), left.rend(), right.rbegin(), right.rend()).first - left.rbegin();
}

bool is_stream(const std::string& path) {
  const auto status = status_of(path);
  return path == "-" || (status && status->kind == FileStatus::Kind::stream);
}

class SavedFileFinder {
 public:
  SavedFileFinder(const SourcePlan& source, const std::vector<std::string>& matches, FileClaims& claims)
      : source_(source), matches_(matches), claims_(claims) {}

  /// Each way of searching is tried for all cursors before the next, less certain one, so that no guess takes
  /// a file that plainly belongs to another cursor.
  void find(std::vector<SavedFile>& all) {
    for (SavedFile& saved : all) {
      if (is_named(saved.cursor.path)) taken_.insert(saved.cursor.path);
    }
    for (SavedFile& saved : all) follow_move(saved.cursor);
    for (const auto step : {&SavedFileFinder::find_at_path, &SavedFileFinder::find_in_folder,
                            &SavedFileFinder::find_among_matches}) {
      for (SavedFile& saved : all) {
        if (saved.file || saved.cursor.kind == Kind::stream) continue;
        saved.file = (this->*step)(saved.cursor);
        if (!saved.file) continue;
        claims_.hold(saved.file->status());
        saved.cursor.kind = Kind::file;
      }
    }
    for (SavedFile& saved : all) {
      if (!saved.file) handle_missing_file(saved.cursor);
    }
  }

 private:
  bool is_named(const std::string& path) const {
    return std::any_of(source_.paths.begin(), source_.paths.end(),
                       [&](const std::string& pattern) { return matches_pattern(pattern, path); });
  }

  /// If the pipeline's folder has moved, gives the cursor the new path with the same file name, whether or
  /// not a file is there.
  void follow_move(FileCursor& cursor) {
    if (is_named(cursor.path)) return;
    std::vector<std::string> candidates;
    for (const std::string& pattern : source_.paths) {
      for (const std::string& folder : folders_of_pattern(pattern)) {
        candidates.push_back(folder + "/" + file_name(cursor.path));
      }
    }
    std::erase_if(candidates, [&](const std::string& path) { return !is_named(path); });
    // A shell gives its pipes new names on each run.
    if (cursor.kind == Kind::stream) {
      std::erase_if(candidates, [](const std::string& path) { return !is_stream(path); });
      std::copy_if(matches_.begin(), matches_.end(), std::back_inserter(candidates), is_stream);
    }
    std::erase_if(candidates, [&](const std::string& path) { return taken_.contains(path); });
    if (candidates.empty()) return;
    cursor.path = *std::max_element(candidates.begin(), candidates.end(), [&](auto& left, auto& right) {
      return common_ending(left, cursor.path) < common_ending(right, cursor.path);
    });
    taken_.insert(cursor.path);
  }

  std::optional<InputFile> open_if_matching(const std::string& path, const FileMark& mark) const {
    const auto status = status_of(path);
    if (!status || status->kind != FileStatus::Kind::regular || claims_.holds(*status)) return std::nullopt;
    auto file = InputFile::open(path);
    if (file && !mark.matches(*file)) file.reset();
    return file;
  }

  std::optional<InputFile> find_at_path(FileCursor& cursor) {
    if (!is_named(cursor.path)) return std::nullopt;
    auto file = open_if_matching(cursor.path, cursor.mark);
    // A new file matches too if little was read: nothing, or only a header.
    if (file && file->status().inode != cursor.mark.inode &&
        cursor.mark.offset <= FileMark::fingerprint_bytes) {
      auto renamed = find_rotated(cursor.path, cursor.mark, {}, claims_);
      if (renamed && renamed->status().inode == cursor.mark.inode && !taken_.contains(renamed->path())) {
        return renamed;
      }
    }
    return file;
  }

  std::optional<InputFile> find_in_folder(FileCursor& cursor) {
    if (!is_named(cursor.path)) return std::nullopt;
    return find_rotated(cursor.path, cursor.mark, {}, claims_);
  }

  std::optional<InputFile> find_among_matches(FileCursor& cursor) {
    if (cursor.mark.offset == 0 && is_named(cursor.path)) return std::nullopt;
    for (const std::string& path : matches_) {
      if (path == "-" || taken_.contains(path)) continue;
      if (auto file = open_if_matching(path, cursor.mark)) {
        cursor.path = path;
        return file;
      }
    }
    return std::nullopt;
  }

  void handle_missing_file(FileCursor& cursor) const {
    const bool named = is_named(cursor.path);
    const auto status = status_of(cursor.path);
    if (cursor.kind == Kind::deleted) return;
    if (cursor.kind == Kind::stream && named && is_stream(cursor.path)) return;
    const bool globbed = std::any_of(source_.paths.begin(), source_.paths.end(), [&](const auto& pattern) {
      return matches_pattern(pattern, cursor.path) && unescape_pattern(pattern) != cursor.path;
    });
    if (cursor.kind == Kind::file && globbed && !status && cursor.at_end) {
      log_warning("source {}: {} was deleted after it had been read; its partition has ended", source_.name,
                  cursor.path);
      cursor.kind = Kind::deleted;
      return;
    }

    std::string cause = "was replaced: its content is not what was read";
    std::string remedy = "Put the file back, under this or another name in that folder";
    if (!named) {
      cause = "is no longer among the source's paths";
      remedy = "Name it in `path` again";
    } else if (!status) {
      cause = "is missing";
    } else if (cursor.kind == Kind::stream) {
      cause = "is no longer a pipe";
    } else if (status->size < cursor.mark.offset) {
      cause = fmt::format("was truncated or replaced: it has {} bytes, and {} had been read", status->size,
                          cursor.mark.offset);
    }
    throw Failure(fmt::format(
        "source {}: cannot go on after position {}, because {} {}. {}, or start with a new state directory",
        source_.name, cursor.framer.next - 1, cursor.path == "-" ? "standard input" : cursor.path, cause,
        remedy));
  }

  const SourcePlan& source_;
  const std::vector<std::string>& matches_;
  FileClaims& claims_;
  std::set<std::string> taken_;  ///< The paths of saved partitions.
};

}  // namespace

std::vector<SavedFile> find_saved_files(const SourcePlan& source, const std::vector<std::string>& matches,
                                        std::vector<FileCursor> cursors, FileClaims& claims) {
  std::vector<SavedFile> all;
  for (FileCursor& cursor : cursors) {
    for (const FileMark& end : cursor.finished) claims.add_finished(end);
    all.push_back({std::move(cursor), std::nullopt});
  }
  SavedFileFinder(source, matches, claims).find(all);
  for (const SavedFile& saved : all) {
    if (saved.cursor.kind == Kind::deleted) claims.add_finished(saved.cursor.mark);
  }
  return all;
}

}  // namespace tidegate
