#include "connectors/file/rolled_reader.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/file/file_framing.hpp"
#include "connectors/file/file_reader.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/file/source_messages.hpp"
#include "connectors/file/transcoded_file_reader.hpp"

namespace tidegate {
namespace {

/// Nothing for a folder, a pipe or a file that is gone.
std::optional<std::uint64_t> size_of_regular(const std::string& path) {
  const std::optional<FileStatus> status = status_of(path);
  return status && status->kind == FileStatus::Kind::regular ? std::optional(status->size) : std::nullopt;
}

/// A finished file is often compressed where it is, and is then not a new one.
std::string name_before_compression(const std::string& path) {
  return is_compressed_name(path) ? path.substr(0, path.rfind('.')) : path;
}

std::uint64_t size_of_earlier_files(const FileCursor& cursor) {
  std::uint64_t bytes = 0;
  for (const std::string& path : expand_pattern(cursor.rolled.pattern)) {
    if (path >= cursor.rolled.first && path < cursor.path) bytes += size_of_regular(path).value_or(0);
  }
  return bytes;
}

}  // namespace

bool has_all_rolled_files(const FileCursor& cursor) {
  return !cursor.rolled.first.empty() && size_of_regular(cursor.rolled.first) &&
         size_of_regular(cursor.path) && size_of_earlier_files(cursor) == cursor.rolled.bytes;
}

RolledReader::RolledReader(const SourcePlan& source, const ReadOptions& options, FileCursor cursor)
    : source_(source),
      options_(options),
      rolled_(cursor.rolled),
      follows_(options.follow && !rolled_.pattern.empty()),
      start_(std::move(cursor)) {
  std::optional<InputFile> file = size_of_regular(start_.path) ? InputFile::open(start_.path) : std::nullopt;
  if (file ? !start_.mark.matches(*file) : !start_.at_end) {
    throw Failure(
        fmt::format("source {}: cannot go on after position {}, because {} {}. Put the file back, or start "
                    "with a new state directory",
                    source_.name, start_.framer.next - 1, start_.path,
                    file ? "was truncated or replaced" : "is missing"));
  }
  if (!rolled_.first.empty() && size_of_earlier_files(start_) > rolled_.bytes) {
    log_warning("source {}: files before {} have more than was read of them; with `rolled`, that is not read",
                source_.name, start_.path);
  }
  if (file) open_file(std::move(*file));
  list_files();
}

void RolledReader::open_file(InputFile file) {
  const Framing framing = framing_of_file(source_, options_, start_.path);
  const bool follow = follows_ && later_.empty();
  file_.reset();
  claims_ = {};
  tagger_ = {source_, start_.path};
  if (needs_transcoding(file, start_, framing)) {
    file_ = make_transcoded_file_reader(std::move(file), start_, framing, follow, claims_);
  } else {
    file_ = std::make_unique<FileReader>(std::move(file), start_,
                                         FileReader::Options{framing, follow, options_.durable}, claims_);
  }
}

void RolledReader::list_files() {
  if (rolled_.pattern.empty()) return;
  const std::vector<std::string> matches = expand_pattern(rolled_.pattern);
  const std::string current = name_before_compression(start_.path);
  std::set<std::string> listed;
  for (const std::string& path : matches) {
    const std::string name = name_before_compression(path);
    // The file itself sorts before its compressed copy.
    if (!listed.insert(name).second || later_.contains(path)) continue;
    if (name > current) {
      const std::optional<std::uint64_t> size = size_of_regular(path);
      if (size) later_bytes_ += later_[path] = *size;
    } else if (name < current && listed_ && !listed_->contains(name)) {
      warn_of_earlier_name(source_, path, start_.path);
    }
  }
  listed_ = std::move(listed);
  if (file_ && !later_.empty()) file_->stop_following();
  warn_if_grown();
}

void RolledReader::warn_if_grown() {
  if (!previous_ || size_of_regular(previous_->path).value_or(0) <= previous_->mark.offset) return;
  log_warning("source {}: {} has grown after a later file appeared; with `rolled`, that is not read",
              source_.name, previous_->path);
  previous_.reset();
}

Chunk RolledReader::read(std::size_t bytes) {
  do {
    if (has_finished_file()) continue;
    Chunk chunk = file_->read(bytes);
    tagger_.tag(chunk);
    if (!chunk.frames.empty() || !file_->ended()) return chunk;
  } while (move_on());
  return {};
}

bool RolledReader::move_on() {
  while (!later_.empty()) {
    const auto [path, size] = *later_.begin();
    std::optional<InputFile> file = InputFile::open(path);
    // Its first bytes tell how it was saved.
    if (file && follows_ && later_.size() == 1 && file->status().size == 0) return false;
    later_.erase(later_.begin());
    later_bytes_ -= size;
    if (!file) {
      // It may be there under the name of its compressed copy.
      if (follows_) list_files();
      const bool is_compressed = !later_.empty() && name_before_compression(later_.begin()->first) == path;
      if (!is_compressed) warn_of_removed(source_, path);
      continue;
    }
    if (name_before_compression(path) == name_before_compression(start_.path)) continue;
    warn_if_grown();
    const FileCursor& end = previous_.emplace(file_cursor());
    rolled_.bytes += end.mark.offset;
    if (!end.finished.empty()) rolled_.first.clear();
    base_ = consumed();
    start_ = {.path = path, .first_position = end.framer.next, .framer = {.next = end.framer.next}};
    open_file(std::move(*file));
    return true;
  }
  return false;
}

std::uint64_t RolledReader::available() {
  if (!later_.empty()) {
    // Only the last file is still being written.
    auto& [path, size] = *later_.rbegin();
    const std::uint64_t now = size_of_regular(path).value_or(0);
    later_bytes_ += now - std::exchange(size, now);
  }
  const std::uint64_t now = (has_finished_file() ? consumed() : base_ + file_->available()) + later_bytes_;
  // Bytes that were counted and have gone must not be waited for.
  if (now < available_) base_ += available_ - now;
  return available_ = std::max(available_, now);
}

std::string RolledReader::cursor() const {
  FileCursor cursor = file_cursor();
  cursor.rolled = rolled_;
  if (!cursor.finished.empty()) cursor.rolled.first.clear();
  return cursor.encode();
}

}  // namespace tidegate
