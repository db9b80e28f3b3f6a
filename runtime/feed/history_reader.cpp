#include "runtime/feed/history_reader.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <filesystem>
#include <utility>

#include "actors/source/record_scanner.hpp"
#include "base/keys.hpp"
#include "runtime/feed/open_source.hpp"

namespace tidegate {
namespace {

SourcePlan plan_of_history(SourcePlan source) {
  source.kafka.clear();
  source.paths = source.history.paths;
  source.format = source.history.format;
  source.schema.reset();
  source.follow = source.rolled = false;
  return source;
}

class ConcatenatedFiles final : public HistoryFiles {
 public:
  ConcatenatedFiles(const SourcePlan& source, const ReadOptions& options)
      : holds_changes_(source.format == Format::debezium),
        source_(open_source(
            plan_of_history(source),
            {.durable = options.durable, .record_bytes = options.record_bytes, .fields = options.fields})),
        files_(source_->discover()) {
    std::string listing;
    for (const auto& file : files_) {
      names_.push_back(file->name());
      size_ += file->available();
      listing += fmt::format("{}/{}/", std::filesystem::path(file->name()).filename().string(), size_);
    }
    digest_ = hash_text(listing);
  }

  std::string name() const override { return names_.front(); }
  std::string cursor() const override { return {}; }
  bool ended() const override { return bases_.size() > files_.size(); }
  std::uint64_t available() override { return size_; }
  std::uint64_t consumed() const override { return std::min(consumed_, size_); }
  std::uint64_t digest() const override { return digest_; }

  std::string locate(Position position) const override {
    const auto file =
        static_cast<std::size_t>(std::ranges::lower_bound(bases_, position.value) - bases_.begin()) - 1;
    return fmt::format("{}:{}", names_.at(file), position.value - bases_[file]);
  }

  Chunk read(std::size_t bytes) override {
    while (!ended()) {
      std::unique_ptr<PartitionReader>& file = files_[bases_.size() - 1];
      const std::uint64_t before = file->consumed();
      Chunk chunk = file->read(bytes);
      consumed_ += file->consumed() - before;
      for (Frame& frame : chunk.frames) {
        last_ = frame.position.value += bases_.back();
        // The rows of an export have no revision, as those of a snapshot have none.
        if (holds_changes_ && frame.change == ChangeKind::unstated) frame.change = ChangeKind::snapshot_put;
      }
      if (file->ended()) {
        file.reset();
        bases_.push_back(++last_);
      }
      if (!chunk.frames.empty()) return chunk;
    }
    return {};
  }

 private:
  bool holds_changes_;
  std::unique_ptr<SourceReader> source_;
  std::vector<std::unique_ptr<PartitionReader>> files_;
  std::vector<std::string> names_;
  /// For each file that has been begun, what is added to its own positions.
  std::vector<std::int64_t> bases_{Position::none + 1};
  std::int64_t last_ = Position::none + 1;
  std::uint64_t size_ = 0;
  std::uint64_t consumed_ = 0;
  std::uint64_t digest_ = 0;
};

/// One pass over a history, of which it keeps the records from a time on.
struct TailScan {
  TailScan(const SourcePlan& plan, const ReadOptions& options, EventTime first)
      : source(plan), files(plan, options), scanner(source), from(first) {}

  void advance(std::size_t bytes) {
    const SourceBatch batch = scanner.read(files.read(bytes), 0);
    Chunk kept;
    for (std::size_t row = 0; row < batch.size(); ++row) {
      if (!batch.flags[row].is_faulty && batch.times[row] >= from && batch.times[row] < source.history.until)
        kept.frames.push_back({batch.positions[row], kept.bytes.append(batch.records.text(row))});
    }
    if (!kept.frames.empty()) chunks.push_back(std::move(kept));
  }

  SourcePlan source;
  ConcatenatedFiles files;
  RecordScanner scanner;
  EventTime from;
  std::vector<Chunk> chunks;
};

class HistoryTail final : public PartitionReader {
 public:
  explicit HistoryTail(std::shared_ptr<TailScan> scan) : scan_(std::move(scan)) {}

  std::string name() const override { return scan_->files.name(); }
  std::string cursor() const override { return {}; }
  bool ended() const override { return scan_->files.ended() && next_ == scan_->chunks.size(); }
  std::uint64_t available() override { return scan_->files.available(); }
  std::uint64_t consumed() const override { return scan_->files.consumed(); }

  Chunk read(std::size_t bytes) override {
    if (next_ == scan_->chunks.size() && !scan_->files.ended()) scan_->advance(bytes);
    return next_ < scan_->chunks.size() ? scan_->chunks[next_++] : Chunk{};
  }

 private:
  std::shared_ptr<TailScan> scan_;
  std::size_t next_ = 0;
};

/// A log whose progress values start at `base`, which the history, if there is one, takes up.
class ContinuedLog final : public PartitionReader {
 public:
  ContinuedLog(std::unique_ptr<PartitionReader> history, std::uint64_t base,
               std::unique_ptr<PartitionReader> log)
      : history_(std::move(history)), is_in_log_(!history_), base_(base), log_(std::move(log)) {}

  std::string name() const override { return log_->name(); }
  std::string cursor() const override { return log_->cursor(); }
  bool ended() const override { return is_in_log_ && log_->ended(); }
  std::uint64_t available() override { return base_ + log_->available(); }
  std::uint64_t consumed() const override {
    return is_in_log_ ? base_ + log_->consumed() : history_->consumed();
  }
  std::uint64_t consumed_with_uncommitted() const override {
    return is_in_log_ ? base_ + log_->consumed_with_uncommitted() : history_->consumed();
  }
  std::string locate(Position position) const override {
    return (history_ && position < history_end ? history_ : log_)->locate(position);
  }
  bool is_drained(bool last_read_was_empty) override {
    return is_in_log_ && log_->is_drained(last_read_was_empty);
  }
  bool is_reachable() const override { return log_->is_reachable(); }
  LogGap gap() const override { return log_->gap(); }
  int descriptor() const override { return log_->descriptor(); }

  Chunk read(std::size_t bytes) override {
    if (is_in_log_) return log_->read(bytes);
    if (!history_->ended()) {
      Chunk chunk = history_->read(bytes);
      if (!chunk.frames.empty() || !history_->ended()) return chunk;
    }
    is_in_log_ = true;
    Chunk mark;
    mark.frames.push_back(
        {.position = history_end, .text = mark.bytes.append("{}"), .change = ChangeKind::heartbeat});
    return mark;
  }

 private:
  std::unique_ptr<PartitionReader> history_;
  bool is_in_log_;
  std::uint64_t base_;
  std::unique_ptr<PartitionReader> log_;
};

}  // namespace

std::unique_ptr<HistoryFiles> open_history(const SourcePlan& source, const ReadOptions& options) {
  return std::make_unique<ConcatenatedFiles>(source, options);
}

std::vector<std::unique_ptr<PartitionReader>> open_history_tails(const SourcePlan& source,
                                                                 const ReadOptions& options, EventTime from,
                                                                 std::size_t count) {
  const auto scan = std::make_shared<TailScan>(source, options, from);
  std::vector<std::unique_ptr<PartitionReader>> tails;
  while (tails.size() < count) tails.push_back(std::make_unique<HistoryTail>(scan));
  return tails;
}

std::unique_ptr<PartitionReader> with_history(std::unique_ptr<PartitionReader> history,
                                              std::unique_ptr<PartitionReader> log) {
  const std::uint64_t base = history->available() + 1;
  return std::make_unique<ContinuedLog>(std::move(history), base, std::move(log));
}

std::unique_ptr<PartitionReader> in_place_of(PartitionReader& old, std::unique_ptr<PartitionReader> log) {
  return std::make_unique<ContinuedLog>(nullptr, old.consumed(), std::move(log));
}

}  // namespace tidegate
