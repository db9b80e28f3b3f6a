#include "storage/history/dedup_memory.hpp"

namespace tidegate {
namespace {

constexpr std::uint64_t least_between_passes = 4096;

}  // namespace

DedupMemory::DedupMemory(std::string stream, Duration reach, bool durable)
    : reach_(reach),
      durable_(durable),
      until_forgetting_(least_between_passes),
      journal_(std::move(stream)) {}

DedupMemory::Repeat DedupMemory::add(std::string_view id, EventTime time, EventTime oldest_needed) {
  Repeat repeat = Repeat::none;
  if (ids_.has_between(id, std::max(time - reach_, forgotten_before_), time + reach_))
    repeat = ids_.has_between(id, time, time) ? Repeat::same_time : Repeat::other_time;
  if (time >= forgotten_before_) {
    ids_.add(id, time);
    if (durable_) pack_id(id, time);
  }
  unsaved_ = true;
  if (--until_forgetting_ == 0) {
    forgotten_before_ = std::max(forgotten_before_, oldest_needed - reach_);
    ids_.forget_before(forgotten_before_);
    until_forgetting_ = std::max<std::uint64_t>(least_between_passes, ids_.size());
  }
  return repeat;
}

void DedupMemory::erase(const ErasedValues& erased) {
  ids_.erase_if([&](std::string_view id, EventTime time) { return erased.is_any(id, time); });
  journal_.invalidate();
}

void DedupMemory::pack_id(std::string_view id, EventTime time) {
  journal_.add().flag(true).text(id).time(time);
}

void DedupMemory::pack_counters() {
  journal_.add().flag(false).count(until_forgetting_).time(forgotten_before_);
}

void DedupMemory::save(Snapshot& snapshot) {
  if (std::exchange(unsaved_, false)) pack_counters();
  journal_.flush(snapshot, ids_.size(), [&] {
    ids_.for_each([&](std::string_view id, EventTime time) { pack_id(id, time); });
    pack_counters();
  });
}

void DedupMemory::restore(const SavedState& saved) {
  journal_.restore(saved, [&](Unpacker& in) {
    if (in.flag()) {
      const std::string_view id = in.text();
      ids_.add(id, in.event_time());
    } else {
      until_forgetting_ = in.count();
      forgotten_before_ = in.event_time();
    }
  });
  ids_.forget_before(forgotten_before_);
}

}  // namespace tidegate
