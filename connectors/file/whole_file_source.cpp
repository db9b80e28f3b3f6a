#include "connectors/file/whole_file_source.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "connectors/file/path_patterns.hpp"
#include "connectors/file/source_messages.hpp"
#include "connectors/file/whole_file_reader.hpp"

namespace tidegate {
namespace {

class WholeFileSource final : public SourceReader {
 public:
  WholeFileSource(SourcePlan source, ReadOptions options, std::unique_ptr<FileStore> store)
      : source_(std::move(source)), options_(std::move(options)), store_(std::move(store)) {
    options_.follow = options_.follow && source_.follow;
  }

  std::vector<std::unique_ptr<PartitionReader>> discover() override {
    if (started_ && !options_.follow) return {};
    const std::optional<FileStore::Listing> listing = store_->list();
    if (!listing) return {};
    if (!started_) resume(*listing);
    for (std::size_t pattern = 0; pattern < listing->size(); ++pattern) {
      for (const FileStore::Entry& entry : (*listing)[pattern]) {
        if (is_new(entry)) add(pattern, entry);
      }
    }
    started_ = true;
    return std::exchange(found_, {});
  }

 private:
  [[noreturn]] void fail_to_resume(const FileCursor& cursor, std::string_view cause) const {
    fail_source(
        source_,
        fmt::format("cannot go on after position {}, because {} {}. Undo that, or start with a new state "
                    "directory",
                    cursor.framer.next - 1, cursor.path, cause));
  }

  void resume(const FileStore::Listing& listing) {
    std::map<std::string, const FileStore::Entry*> listed;
    for (const auto& entries : listing) {
      for (const FileStore::Entry& entry : entries) listed[entry.path] = &entry;
    }
    std::vector<bool> is_known(listing.size());
    for (const ResumePoint& saved : options_.resume) {
      FileCursor cursor = FileCursor::decode(saved.cursor);
      const std::size_t pattern = pattern_of(cursor);
      if (source_.rolled ? is_known[pattern] : cursor.first_position > 1)
        fail_to_resume(cursor, "was read with another setting of `rolled`");
      is_known[pattern] = true;
      const auto entry = listed.find(cursor.path);
      const bool is_there = entry != listed.end() && cursor.kind != FileCursor::Kind::deleted;
      std::unique_ptr<WholeFile> file = is_there ? store_->open(*entry->second) : nullptr;
      check_resumed(file.get(), cursor);
      if (file) versions_[cursor.path] = entry->second->version;
      if (!file && !source_.rolled) cursor.kind = FileCursor::Kind::deleted;
      if (file && saved.rewind) cursor.rewind();
      add_partition(pattern, std::move(file), std::move(cursor));
    }
    for (std::size_t pattern = 0; pattern < listing.size(); ++pattern) {
      if (listing[pattern].empty() && !is_known[pattern])
        fail_source(source_, describe_no_match(source_.paths[pattern]));
    }
  }

  std::size_t pattern_of(const FileCursor& cursor) const {
    const auto found = std::ranges::find_if(
        source_.paths, [&](const std::string& pattern) { return matches_pattern(pattern, cursor.path); });
    if (found == source_.paths.end()) fail_to_resume(cursor, "is no longer among the source's paths");
    return static_cast<std::size_t>(found - source_.paths.begin());
  }

  void check_resumed(const WholeFile* file, const FileCursor& cursor) const {
    if (file == nullptr && !cursor.at_end) fail_to_resume(cursor, "is missing");
    if (file == nullptr || cursor.mark.offset == 0) return;
    const FileMark now = file->mark();
    if (now.offset != cursor.mark.offset || now.head != cursor.mark.head || now.tail != cursor.mark.tail)
      fail_to_resume(cursor, "was replaced");
  }

  bool is_new(const FileStore::Entry& entry) {
    const auto [known, is_first] = versions_.try_emplace(entry.path, entry.version);
    if (std::exchange(known->second, entry.version) != entry.version) warn_of_replaced(source_, entry.path);
    return is_first;
  }

  void add(std::size_t pattern, const FileStore::Entry& entry) {
    const auto rolled = later_.find(pattern);
    if (rolled == later_.end()) {
      if (auto file = store_->open(entry)) add_partition(pattern, std::move(file), {.path = entry.path});
      return;
    }
    LaterFiles& later = *rolled->second;
    if (entry.path > later.current) {
      later.entries.emplace(entry.path, entry);
      later.bytes += entry.size + 1;
    } else if (started_) {
      warn_of_earlier_name(source_, entry.path, later.current);
    }
  }

  void add_partition(std::size_t pattern, std::unique_ptr<WholeFile> file, FileCursor cursor) {
    std::shared_ptr<LaterFiles> later;
    if (source_.rolled)
      later = later_[pattern] = std::make_shared<LaterFiles>(LaterFiles{*store_, cursor.path});
    auto stays_open = options_.follow ? newest_.add(source_, cursor.path) : std::weak_ptr<const void>();
    found_.push_back(std::make_unique<WholeFileReader>(source_, options_, std::move(file), std::move(cursor),
                                                       std::move(stays_open), std::move(later)));
  }

  SourcePlan source_;
  ReadOptions options_;
  std::unique_ptr<FileStore> store_;
  bool started_ = false;
  NewestFiles newest_;
  std::map<std::string, std::string> versions_;               ///< Of each path that has been seen.
  std::map<std::size_t, std::shared_ptr<LaterFiles>> later_;  ///< By pattern, if the source is rolled.
  std::vector<std::unique_ptr<PartitionReader>> found_;
};

}  // namespace

std::unique_ptr<SourceReader> open_whole_files(const SourcePlan& source, ReadOptions options,
                                               std::unique_ptr<FileStore> store) {
  return std::make_unique<WholeFileSource>(source, std::move(options), std::move(store));
}

}  // namespace tidegate
