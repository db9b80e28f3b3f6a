#include "runtime/repair/comparison.hpp"

#include "base/display_text.hpp"
#include "runtime/repair/key_digests.hpp"

namespace tidegate {

EventTime HistoryComparison::read(History& history, std::string_view key, EventTime at,
                                  std::string& values) const {
  View view = view_at(feature_, at);
  view.visible_by = EventTime::max();
  Bytes out;
  const EventTime as_of = history.read_json(number_, hash_text(key), key, view, out);
  values = as_of.finite() ? out.view() : "";
  return as_of;
}

KeyComparison HistoryComparison::of_key(std::string_view key, History& live, History& other) const {
  const std::uint64_t hash = hash_text(key);
  EventTime newest = std::max(live.newest(hash, key).time, other.newest(hash, key).time);
  if (feature_.tumble) newest = tumbling_window(feature_, newest).end;
  KeyComparison both{feature_.name};
  // The read at the horizon finds differences that only a future trigger with an early time would see.
  for (const EventTime at : {horizon_, forgets(feature_) ? std::max(newest, horizon_) : EventTime::max()}) {
    both.live_time = read(live, key, at, both.live);
    both.other_time = read(other, key, at, both.other);
    both.differs |= both.live != both.other || both.live_time != both.other_time;
  }
  both.key = split_key(key);
  if (layout_.sliced) both.key.erase(both.key.begin());
  return both;
}

bool HistoryComparison::goes_back(const Stamp& live, const Stamp& staged) const {
  // Where a key has many rows, its time rightly falls when one of them turns out to belong to another key.
  if (layout_.shape != HistoryShape::latest && layout_.shape != HistoryShape::window) return false;
  if (live.time < view_at(feature_, horizon_).first) return false;
  return staged.time < live.time || (staged.time == live.time && staged.revision < live.revision);
}

void HistoryComparison::add_shard(History& live, History& staged, FeatureReport& report) {
  TextMap<std::uint64_t> balances = key_digests(topology_, number_, live, horizon_);
  for (const auto& [key, digest] : key_digests(topology_, number_, staged, horizon_)) balances[key] -= digest;

  for (const auto& [key, balance] : balances) {
    const Stamp live_newest = live.newest(hash_text(key), key);
    const Stamp staged_newest = staged.newest(hash_text(key), key);
    report.live_newest = std::max(report.live_newest, live_newest.time);
    report.staged_newest = std::max(report.staged_newest, staged_newest.time);
    report.older += goes_back(live_newest, staged_newest) ? 1 : 0;
    KeyComparison both = of_key(key, live, staged);
    report.live_entities += both.live.empty() ? 0 : 1;
    report.staged_entities += both.other.empty() ? 0 : 1;
    both.differs |= balance != 0;
    if (!both.differs) continue;
    ++report.differing;
    differing_.emplace(key, both);
    // The examples are the smallest keys, so that a report does not depend on the order of a hash table.
    std::vector<KeyComparison>& examples = report.examples;
    const auto place = std::ranges::lower_bound(examples, both.key, {}, &KeyComparison::key);
    examples.insert(place, std::move(both));
    if (examples.size() > FeatureReport::most_examples) examples.pop_back();
  }
}

}  // namespace tidegate
