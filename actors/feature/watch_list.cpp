#include "actors/feature/watch_list.hpp"

#include <limits>
#include "base/prefetch.hpp"

namespace tidegate {
namespace {

template <class Queues, class Entry>
void erase_from(Queues& queues, std::string_view name, const Entry& entry) {
  const auto queue = queues.find(name);
  queue->second.erase(entry);
  if (queue->second.empty()) queues.erase(queue);
}

}  // namespace

void WatchList::add(Watch added) {
  Watch& watch = watches_[added.id];
  watch = std::move(added);
  const NeedQuery query = query_of(watch);
  const Need& need = rules_.need(query);
  const bool is_early =
      need.own_stream_via_trigger &&
      (need.until == Until::complete ? rules_.awaits_late_rows(query)
                                     : rules_.decided_through(watch.partition) < watch.read_at);
  if (is_early) {
    by_own_log_.insert(own_log_wait(watch));
  } else {
    index(watch);
  }
}

WatchList::OwnLogWait WatchList::own_log_wait(const Watch& watch) const {
  const bool by_read_time = rules_.need(query_of(watch)).until != Until::complete;
  return {watch.partition, by_read_time, by_read_time ? watch.read_at.nanos : watch.own_position.value,
          watch.id};
}

void WatchList::take_caught_up(const SourceProgress& progress, std::vector<NeedId>& ids) {
  const auto take = [&](std::uint32_t partition, bool by_read_time, std::int64_t reached) {
    auto next =
        by_own_log_.lower_bound({partition, by_read_time, std::numeric_limits<std::int64_t>::min(), {}});
    for (; next != by_own_log_.end(); next = by_own_log_.erase(next)) {
      const auto [number, kind, awaited, id] = *next;
      if (number != partition || kind != by_read_time || awaited > reached) return;
      index(watches_.at(id));
      ids.push_back(id);
    }
  };
  for (std::uint32_t partition = 0; partition < progress.partitions().size(); ++partition) {
    take(partition, false, progress.partitions()[partition].position.value);
    take(partition, true, rules_.decided_through(partition).nanos);
  }
}

void WatchList::index(const Watch& watch) {
  const NeedQuery query = query_of(watch);
  const Need& need = rules_.need(query);
  if (involves_watermark(need.until))
    by_watermark_[rules_.slice(query)].emplace(rules_.last_time(query), watch.id);
  if (need.awaits_notification()) {
    by_notification_.add(hash_text(watch.name), watch);
    widest_shift_ = std::max(widest_shift_, need.plan->shift);
    widest_tolerance_ = std::max(widest_tolerance_, need.plan->tolerance);
  }
  if (need.until == Until::caught_up) by_read_at_.emplace(watch.read_at, watch.id);
}

const Watch* WatchList::find(NeedId id) const {
  const auto found = watches_.find(id);
  return found == watches_.end() ? nullptr : &found->second;
}

void WatchList::remove(NeedId id) {
  const auto found = watches_.find(id);
  const Watch& watch = found->second;
  if (!by_own_log_.empty() && by_own_log_.erase(own_log_wait(watch)) > 0) return watches_.erase(found);
  const NeedQuery query = query_of(watch);
  const Need& need = rules_.need(query);
  if (involves_watermark(need.until)) {
    erase_from(by_watermark_, rules_.slice(query), std::pair(rules_.last_time(query), id));
  }
  if (need.awaits_notification()) by_notification_.remove(hash_text(watch.name), watch);
  if (need.until == Until::caught_up) by_read_at_.erase({watch.read_at, id});
  watches_.erase(found);
}

std::vector<NeedId> WatchList::take_notified() {
  std::vector<NeedId> ids;
  ids.reserve(notices_.size());
  for (std::size_t at = 0; at < notices_.size(); ++at) {
    if (at + prefetch_distance < notices_.size())
      by_notification_.prefetch(notices_[at + prefetch_distance].first);
    const auto [name, time] = notices_[at];
    by_notification_.for_each(name, time - widest_shift_, time + widest_tolerance_, [&](NeedId id) {
      watches_.prefetch(id);
      ids.push_back(id);
    });
  }
  notices_.clear();
  return ids;
}

std::vector<const Watch*> WatchList::candidates(const SourceProgress& progress) {
  std::vector<NeedId> ids = take_notified();
  if (!by_own_log_.empty()) take_caught_up(progress, ids);
  if (progress.ended()) {
    for (const auto& watch : watches_) ids.push_back(watch.first);
  } else {
    for (const auto& [slice, queue] : by_watermark_) {
      const auto end = queue.lower_bound({progress.active_watermark(slice), {}});
      std::for_each(queue.begin(), end, [&](const auto& entry) { ids.push_back(entry.second); });
    }
    for (const auto& [read_at, id] : by_read_at_) {
      if (read_at > progress.read_through()) break;
      ids.push_back(id);
    }
  }
  // Hash tables have no repeatable order, and a seed must give one trace.
  std::sort(ids.begin(), ids.end());
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  std::vector<const Watch*> watches;
  watches.reserve(ids.size());
  for (const NeedId id : ids) {
    if (const Watch* watch = find(id)) watches.push_back(watch);
  }
  return watches;
}

}  // namespace tidegate
