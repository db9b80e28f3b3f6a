#include "runtime/node/recording.hpp"

#include <poll.h>

#include "actors/source/record_scanner.hpp"
#include "formats/message_parts.hpp"
#include "runtime/feed/open_source.hpp"

namespace tidegate {

class Recording::Partition final : public PartitionReader {
 public:
  Partition(const SourcePlan& source, std::unique_ptr<PartitionReader> file, const Clock& clock)
      : file_(std::move(file)), records_(source), clock_(clock) {}

  std::string name() const override { return file_->name(); }
  bool ended() const override { return false; }
  LogGap gap() const override { return file_->gap(); }
  std::uint64_t available() override { return consumed_ + (next_arrival() <= clock_.now() ? 1 : 0); }
  std::uint64_t consumed() const override { return consumed_; }

  /// Points at the start of the current chunk. A later run passes over the part that was saved.
  std::string cursor() const override { return next_ < ahead_.frames.size() ? cursor_ : file_->cursor(); }

  Chunk read(std::size_t bytes) override {
    Chunk due;
    while (next_arrival() <= clock_.now()) {
      Frame frame = ahead_.frames[next_];
      if (!due.frames.empty() && (due.bytes.size() >= bytes || due.format != ahead_.format)) break;
      due.format = ahead_.format;
      for (Span* span : {&frame.text, &frame.reject_reason}) *span = due.bytes.append(ahead_.bytes[*span]);
      if (frame.message_parts != 0) attach_message_parts(message_parts_of(frame, ahead_), frame, due);
      due.frames.push_back(frame);
      ++next_;
      ++consumed_;
    }
    return due;
  }

  /// Minus infinity for a record before the first that has an arrival.
  ArrivalTime next_arrival() {
    while (next_ == ahead_.frames.size()) {
      if (file_->ended()) return ArrivalTime::max();
      read_ahead();
    }
    return arrivals_[next_];
  }

  ArrivalTime first_arrival() {
    next_arrival();
    const auto found =
        std::find_if(arrivals_.begin(), arrivals_.end(), [](ArrivalTime at) { return at.finite(); });
    return found == arrivals_.end() ? ArrivalTime::max() : *found;
  }

 private:
  void read_ahead() {
    constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;
    cursor_ = file_->cursor();
    ahead_ = file_->read(chunk_bytes);
    if (ahead_.frames.empty() && !file_->ended()) {
      // A topic's partition has no descriptor of its own.
      pollfd readable{file_->descriptor(), POLLIN, 0};
      ::poll(&readable, 1, readable.fd >= 0 ? -1 : 1);
    }
    next_ = 0;
    arrivals_.clear();
    // A message may give two records, which arrive together, or none.
    const SourceBatch batch = records_.read(ahead_, 0);
    std::size_t row = 0;
    std::erase_if(ahead_.frames, [&](const Frame& frame) {
      const std::size_t first = row;
      for (; row < batch.size() && batch.records.frames[row].position == frame.position; ++row)
        latest_ = std::max(latest_, batch.arrival(row));
      if (row > first) arrivals_.push_back(latest_);
      return row == first;
    });
  }

  std::unique_ptr<PartitionReader> file_;
  RecordScanner records_;
  const Clock& clock_;
  std::string cursor_;
  Chunk ahead_;
  std::vector<ArrivalTime> arrivals_;
  std::size_t next_ = 0;
  ArrivalTime latest_;
  std::uint64_t consumed_ = 0;
};

class Recording::Source final : public SourceReader {
 public:
  Source(Recording& recording, const SourcePlan& source, ReadOptions options)
      : recording_(recording), source_(source), files_(open_source(source, std::move(options))) {}

  std::vector<std::unique_ptr<PartitionReader>> discover() override {
    auto readers = files_->discover();
    for (auto& reader : readers) {
      auto partition = std::make_unique<Partition>(source_, std::move(reader), recording_.clock_);
      recording_.partitions_.push_back(partition.get());
      reader = std::move(partition);
    }
    return readers;
  }

 private:
  Recording& recording_;
  const SourcePlan& source_;
  std::unique_ptr<SourceReader> files_;
};

std::unique_ptr<SourceReader> Recording::open(const SourcePlan& source, ReadOptions options) {
  return std::make_unique<Source>(*this, source, std::move(options));
}

ArrivalTime Recording::first_arrival() {
  ArrivalTime first = ArrivalTime::max();
  for (Partition* partition : partitions_) first = std::min(first, partition->first_arrival());
  return first;
}

ArrivalTime Recording::next_arrival() {
  ArrivalTime next = ArrivalTime::max();
  for (Partition* partition : partitions_) next = std::min(next, partition->next_arrival());
  return next;
}

}  // namespace tidegate
