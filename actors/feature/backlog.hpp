#pragma once

#include <absl/container/btree_map.h>

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "messages/answers.hpp"
#include "messages/progress.hpp"

namespace tidegate {

/// Asks that wait only because their source has not been read to its end yet. They are kept in their
/// batches, and their triggers have no actor and no deadline, so a backfill is cheap and cannot time out.
class Backlog {
 public:
  /// Some asks of a batch, all of one need and one slice.
  struct Part {
    std::shared_ptr<const AskBatch> batch;
    std::uint32_t need = 0;
    Selection asks;
  };

  bool empty() const { return slices_.empty() && by_position_.empty(); }

  /// The part is worth another look once the watermark is past `last_time`.
  void add(std::string_view slice, EventTime last_time, Part part) {
    earliest_read_ = std::min(earliest_read_, part.batch->read_at);
    auto queue = slices_.find(slice);
    if (queue == slices_.end()) queue = slices_.emplace(slice, Queue{}).first;
    queue->second.emplace(last_time, std::move(part));
  }

  /// The part is worth another look once its own partition has reached this position.
  void add(Position position, Part part) {
    earliest_read_ = std::min(earliest_read_, part.batch->read_at);
    const std::size_t partition = part.batch->partition;
    by_position_[partition].emplace(position, std::move(part));
  }

  /// Removes the parts that are worth another look.
  std::vector<Part> take_ready(const SourceProgress& progress) {
    const bool started_up = !started_up_ && progress.backlog_through() > ArrivalTime::min();
    started_up_ |= started_up;
    const bool take_all = started_up || progress.backlog_through() >= earliest_read_;
    if (take_all) earliest_read_ = ArrivalTime::max();
    std::vector<Part> ready;
    for (auto slice = slices_.begin(); slice != slices_.end();) {
      Queue& queue = slice->second;
      const auto end = take_all ? queue.end() : queue.lower_bound(progress.watermark(slice->first));
      std::for_each(queue.begin(), end, [&](auto& entry) { ready.push_back(std::move(entry.second)); });
      queue.erase(queue.begin(), end);
      slice = queue.empty() ? slices_.erase(slice) : std::next(slice);
    }
    for (auto partition = by_position_.begin(); partition != by_position_.end();) {
      auto& [number, queue] = *partition;
      const Position reached =
          number < progress.partitions().size() ? progress.partitions()[number].position : Position{};
      const auto end = take_all ? queue.end() : queue.upper_bound(reached);
      std::for_each(queue.begin(), end, [&](auto& entry) { ready.push_back(std::move(entry.second)); });
      queue.erase(queue.begin(), end);
      partition = queue.empty() ? by_position_.erase(partition) : std::next(partition);
    }
    return ready;
  }

 private:
  using Queue = absl::btree_multimap<EventTime, Part>;

  std::map<std::string, Queue, std::less<>> slices_;
  std::map<std::size_t, absl::btree_multimap<Position, Part>> by_position_;
  ArrivalTime earliest_read_ = ArrivalTime::max();
  bool started_up_ = false;
};

}  // namespace tidegate
