#include "connectors/file/file_source.hpp"

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "base/log.hpp"
#include "connectors/file/file_framing.hpp"
#include "connectors/file/file_reader.hpp"
#include "connectors/file/folder_tagger.hpp"
#include "connectors/file/folder_watch.hpp"
#include "connectors/file/parquet_files.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/file/rolled_source.hpp"
#include "connectors/file/rotated_files.hpp"
#include "connectors/file/saved_files.hpp"
#include "connectors/file/source_messages.hpp"
#include "connectors/file/stream_reader.hpp"
#include "connectors/file/transcoded_file_reader.hpp"

namespace tidegate {
namespace {

using Readers = std::vector<std::unique_ptr<PartitionReader>>;

/// Makes a partition of each file that matches the source's paths, except those that rotation made of another
/// partition's file. The source and its readers share one thread.
class FileSource final : public SourceReader {
 public:
  FileSource(SourcePlan source, ReadOptions options)
      : source_(std::move(source)), options_(std::move(options)) {
    options_.follow = options_.follow && source_.follow;
    if (options_.follow) watch_.emplace();
    raise_open_file_limit();
  }

  Readers discover() override {
    if (started_ && !options_.follow) return {};
    // A look takes some microseconds for each file, and events tell of most changes.
    const auto now = std::chrono::steady_clock::now();
    if (now < next_look_) return {};
    constexpr std::size_t many_files = 200;
    if (readers_.size() > many_files) next_look_ = now + readers_.size() * std::chrono::milliseconds{1};
    watch_folders();
    const std::vector<std::string> matches = list_matches();
    Readers found = started_ ? Readers{} : resume(matches);
    // Existing partitions claim their rotated files first, or those would look like new partitions.
    check_for_rotations();
    if (!started_) require_matches();
    const bool has_partitions = started_ || !found.empty();
    for (const std::string& path : matches) {
      if (auto reader = open_if_new(path, has_partitions)) found.push_back(std::move(reader));
    }
    if (!started_ && found.empty()) fail_source(source_, "it has no file to read");
    started_ = true;
    for (auto& reader : found) reader = with_folder_fields(source_, std::move(reader));
    return found;
  }

  int descriptor() const override { return watch_ ? watch_->descriptor() : -1; }

  bool drain_events() override {
    if (!watch_ || !watch_->drain()) return false;
    next_look_ = {};
    check_for_rotations();
    return true;
  }

 private:
  void watch_folders() const {
    if (!watch_) return;
    for (const std::string& pattern : source_.paths) {
      for (const std::string& folder : folders_of_pattern(pattern)) watch_->add(folder);
    }
  }

  /// Watches the folder of a symbolic link's target, since a change there causes no event in the link's own
  /// folder.
  void watch_target(const std::string& path) const {
    if (!watch_) return;
    std::error_code ignored;
    watch_->add(std::filesystem::canonical(path, ignored).parent_path().string());
  }

  std::vector<std::string> list_matches() const {
    std::vector<std::string> matches;
    for (const std::string& pattern : source_.paths) {
      const auto paths = pattern == "-" ? std::vector{pattern} : expand_pattern(pattern);
      matches.insert(matches.end(), paths.begin(), paths.end());
    }
    return matches;
  }

  void require_matches() const {
    for (const std::string& pattern : source_.paths) {
      const auto matches = [&](const std::string& path) { return matches_pattern(pattern, path); };
      if (pattern == "-" || !expand_pattern(pattern).empty()) continue;
      if (std::any_of(resumed_paths_.begin(), resumed_paths_.end(), matches)) continue;
      fail_source(source_, describe_no_match(pattern));
    }
  }

  void check_for_rotations() {
    for (const auto& handle : readers_) {
      if (const auto reader = handle.lock()) (*reader)->check_for_rotation();
    }
  }

  Readers resume(const std::vector<std::string>& matches) {
    std::vector<FileCursor> cursors;
    cursors.reserve(options_.resume.size());
    for (const ResumePoint& saved : options_.resume) cursors.push_back(FileCursor::decode(saved.cursor));
    if (std::ranges::any_of(cursors, [](const FileCursor& cursor) { return !cursor.rolled.pattern.empty(); }))
      refuse_rolled_state(source_);
    Readers found;
    for (SavedFile& saved : find_saved_files(source_, matches, std::move(cursors), claims_)) {
      const ResumePoint& how = options_.resume[found.size()];
      resumed_paths_.push_back(saved.cursor.path);
      if (saved.cursor.kind == FileCursor::Kind::stream) {
        found.push_back(
            read_stream(saved.cursor.path, std::max(saved.cursor.framer.next, how.reported.value + 1)));
        continue;
      }
      if (how.rewind && saved.file) saved.cursor.rewind();
      found.push_back(read_file(std::move(saved.file), std::move(saved.cursor)));
    }
    return found;
  }

  std::unique_ptr<PartitionReader> open_if_new(const std::string& path, bool has_partitions) {
    if (parquet_.is_written_anew(path)) paths_.erase(path);
    if (paths_.contains(path)) return nullptr;
    if (path == "-") return read_stream(path, 1);
    const auto status = status_of(path);
    if (!status || claims_.holds(*status)) return nullptr;
    if (status->kind == FileStatus::Kind::stream) return read_stream(path, 1);
    if (status->kind == FileStatus::Kind::directory) {
      if (has_partitions) return nullptr;
      fail_source(source_, path + " is a directory with no Parquet or Avro file; name its files, as in " +
                               path + "/*.jsonl");
    }
    if (const auto known = finished_.find(path); known != finished_.end() && known->second == *status) {
      return nullptr;
    }
    auto file = InputFile::open(path);
    if (!file || (has_partitions && is_rotated(*file))) return nullptr;
    return read_file(std::move(file), {.path = path});
  }

  bool is_rotated(const InputFile& file) {
    // Two folders of a table may hold files with the same content, so only the very same file is not new.
    if (is_parquet(source_, file.path())) return claims_.was_finished(file);
    for (const auto& handle : readers_) {
      const auto reader = handle.lock();
      if (!reader || !is_rotated_name((*reader)->name(), file.path())) continue;
      // Rotation compresses files that have been read, and their fingerprints then no longer match.
      if (is_compressed_name(file.path()) && !is_compressed_name((*reader)->name())) {
        log_warning("source {}: {} is named like a rotated copy of {}, so it is not read", source_.name,
                    file.path(), (*reader)->name());
        paths_.insert(file.path());
        return true;
      }
      if (options_.follow && (*reader)->is_being_copied_to(file)) return true;
      // The rotation may have come after the last check.
      (*reader)->check_for_rotation();
    }
    if (!claims_.covers(file)) return false;
    finished_[file.path()] = file.status();
    return true;
  }

  std::unique_ptr<PartitionReader> read_stream(const std::string& path, std::int64_t first_position) {
    auto stream = path == "-" ? InputFile::standard_input() : InputFile::open(path);
    if (!stream) fail_source(source_, "there is no file " + path);
    paths_.insert(path);
    Framing framing = framing_of_file(source_, options_, path);
    framing.name = stream->path();
    return make_stream_reader(std::move(*stream), path, framing, first_position);
  }

  std::unique_ptr<PartitionReader> read_file(std::optional<InputFile> file, FileCursor cursor) {
    if (file) {
      paths_.insert(cursor.path);
      watch_target(cursor.path);
    }
    if (is_parquet(source_, cursor.path)) return parquet_.read(std::move(file), std::move(cursor));
    FileReader::Options options{framing_of_file(source_, options_, cursor.path), options_.follow,
                                options_.durable, &file_watch_};
    if (file && needs_transcoding(*file, cursor, options.framing)) {
      return make_transcoded_file_reader(std::move(*file), std::move(cursor), options.framing,
                                         options_.follow, claims_);
    }
    auto reader =
        std::make_unique<FileReader>(std::move(file), std::move(cursor), std::move(options), claims_);
    readers_.push_back(reader->handle());
    return reader;
  }

  SourcePlan source_;
  ReadOptions options_;
  bool started_ = false;
  std::optional<FolderWatch> watch_;
  FileWatch file_watch_;
  std::chrono::steady_clock::time_point next_look_;
  FileClaims claims_;
  ParquetFiles parquet_{source_, options_, claims_};
  std::set<std::string> paths_;  ///< A new file at one of these paths belongs to that path's partition.
  std::vector<std::string> resumed_paths_;
  /// Matching files that were found to be rotated, and need no second check while their status stays the
  /// same.
  std::map<std::string, FileStatus> finished_;
  std::vector<std::weak_ptr<FileReader*>> readers_;
};

}  // namespace

std::unique_ptr<SourceReader> open_files(const SourcePlan& source, ReadOptions options) {
  if (source.rolled) return open_rolled_files(source, std::move(options));
  return std::make_unique<FileSource>(source, std::move(options));
}

}  // namespace tidegate
