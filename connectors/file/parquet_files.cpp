#include "connectors/file/parquet_files.hpp"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "connectors/file/file_framing.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/file/source_messages.hpp"
#include "connectors/file/whole_file_source.hpp"

namespace tidegate {
namespace {

class LocalParquetFile final : public WholeFile {
 public:
  /// It gets no mark for a file that was never whole.
  using OnFinish = std::function<void(const FileStatus&, const std::optional<FileMark>&)>;

  LocalParquetFile(InputFile file, FileClaims& claims, OnFinish on_finish = nullptr)
      : file_(std::move(file)), status_(file_.status()), claims_(claims), on_finish_(std::move(on_finish)) {
    claims_.hold(status_);
  }

  void finish() override {
    claims_.release(status_);
    if (on_finish_) on_finish_(status_, whole_);
  }

  State look() override {
    // A writer may give up, or start again in a new file.
    if (const auto named = status_of(file_.path()); named && named->identity() != status_.identity()) {
      if (auto successor = InputFile::open(file_.path())) file_ = std::move(*successor);
    }
    claims_.release(std::exchange(status_, file_.status()));
    claims_.hold(status_);
    try {
      if (is_unfinished_parquet(*this)) return status_.deleted ? State::gone : State::unfinished;
    } catch (const Failure&) {
      if (file_.status() == status_) throw;
      return State::unfinished;
    }
    whole_ = mark();
    return State::whole;
  }

  bool is_among_few() const override { return claims_.held() <= 16; }
  std::uint64_t size() const override { return status_.size; }
  FileMark mark() const override {
    return FileMark::at(file_, status_.size, status_.inode).value_or(FileMark{.offset = status_.size});
  }

  void read(std::uint64_t offset, std::size_t count, char* out) override {
    const bool is_short = file_.read_exactly(offset, count, out) < count;
    if (is_short || (whole_ && file_.status() != status_ && !whole_->matches(file_)))
      throw Failure(file_.path() + " was rewritten while it was read; give each new file a new name");
  }

 private:
  InputFile file_;
  FileStatus status_;
  FileClaims& claims_;
  OnFinish on_finish_;
  std::optional<FileMark> whole_;
};

class LocalParquetStore final : public FileStore {
 public:
  explicit LocalParquetStore(std::vector<std::string> patterns) : patterns_(std::move(patterns)) {}

  std::optional<Listing> list() override {
    Listing listing;
    for (const std::string& pattern : patterns_) {
      std::vector<Entry>& entries = listing.emplace_back();
      for (std::string& path : expand_pattern(pattern)) {
        const std::optional<FileStatus> status = status_of(path);
        if (status && status->kind == FileStatus::Kind::regular)
          entries.push_back({std::move(path), status->size});
      }
    }
    return listing;
  }

  std::unique_ptr<WholeFile> open(const Entry& entry) override {
    std::optional<InputFile> file = InputFile::open(entry.path);
    return file ? std::make_unique<LocalParquetFile>(std::move(*file), claims_) : nullptr;
  }

 private:
  std::vector<std::string> patterns_;
  FileClaims claims_;
};

}  // namespace

std::unique_ptr<PartitionReader> ParquetFiles::read(std::optional<InputFile> file, FileCursor cursor) {
  if (cursor.first_position > 1) refuse_rolled_state(source_);
  const auto on_finish = [this, path = cursor.path](const FileStatus& status,
                                                    const std::optional<FileMark>& end) {
    if (end) claims_.add_finished(*end);
    finished_[path] = end ? std::optional(status) : std::nullopt;
  };
  auto whole = file ? std::make_unique<LocalParquetFile>(std::move(*file), claims_, on_finish) : nullptr;
  auto stays_open = options_.follow ? newest_.add(source_, cursor.path) : std::weak_ptr<const void>();
  return std::make_unique<WholeFileReader>(source_, options_, std::move(whole), std::move(cursor),
                                           std::move(stays_open));
}

bool ParquetFiles::is_written_anew(const std::string& path) {
  const auto known = finished_.find(path);
  const std::optional<FileStatus> now = known == finished_.end() ? std::nullopt : status_of(path);
  if (!now || now == known->second) return false;
  const bool was_read = finished_.extract(known).mapped().has_value();
  if (was_read) warn_of_replaced(source_, path);
  return !was_read;
}

bool is_parquet(const SourcePlan& source, const std::string& path) {
  return format_of_file(source, path) == Format::parquet;
}

bool starts_with_parquet(const SourcePlan& source) {
  for (const std::string& pattern : source.paths) {
    const std::vector<std::string> matches = expand_pattern(pattern);
    if (!matches.empty()) return is_parquet(source, matches.front());
  }
  return std::ranges::any_of(source.paths, [&](const std::string& path) { return is_parquet(source, path); });
}

std::unique_ptr<SourceReader> open_rolled_parquet(const SourcePlan& source, ReadOptions options) {
  return open_whole_files(source, std::move(options), std::make_unique<LocalParquetStore>(source.paths));
}

}  // namespace tidegate
