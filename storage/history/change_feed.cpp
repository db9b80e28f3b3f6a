#include "storage/history/change_feed.hpp"

namespace tidegate {

ChangeFeed::ChangeFeed(const Topology& topology, std::size_t feature, std::size_t shard)
    : number_(feature),
      feature_(topology.plan.features[feature]),
      sliced_(topology.features[feature].sliced),
      stream_(stream::name(stream::feed, shard, feature_.name)) {}

void ChangeFeed::expect(EventTime moment, std::string_view key) {
  Slice& slice = slices_[slice_of(key, sliced_)];
  if (moment <= slice.collected || !moment.finite()) return;
  slice.moments.emplace(moment, key);
}

EventTime ChangeFeed::horizon(std::string_view key) const {
  const auto slice = slices_.find(slice_of(key, sliced_));
  if (slice == slices_.end() || slice->second.moments.empty()) return EventTime::max();
  return slice->second.moments.begin()->first - Duration{1};
}

EventTime ChangeFeed::first_moment(const Stamp& stamp) const {
  if (!feature_.tumble) return stamp.visible;
  const EventTime end = tumbling_window(feature_, stamp.time).end;
  return stamp.op != Op::truncate && stamp.visible < end ? end : EventTime::min();
}

bool ChangeFeed::rewrites_past(const RowView& row) const {
  const auto slice = slices_.find(slice_of(row.key, sliced_));
  const EventTime moment = first_moment(row.stamp);
  return slice != slices_.end() && moment.finite() && moment <= slice->second.collected;
}

void ChangeFeed::note(const RowView& row, const History& history) {
  const Stamp& stamp = row.stamp;
  if (stamp.op == Op::folded) return;
  if (feature_.tumble) return expect(first_moment(stamp), row.key);
  if (stamp.op == Op::truncate) {
    truncations_.push_back(stamp.visible);
    history.save([&](const RowView& known) {
      if (known.stamp.op != Op::truncate) expect(stamp.visible, known.key);
    });
    return;
  }
  expect(stamp.visible, row.key);
  const auto expect_if_later = [&](EventTime moment) {
    if (moment > stamp.visible) expect(moment, row.key);
  };
  if (feature_.window) expect_if_later(stamp.time + *feature_.window);
  // The aggregates of each of `windows` are next to one another.
  std::optional<Duration> last_window;
  for (const Aggregate& aggregate : feature_.aggregates) {
    if (aggregate.window && aggregate.window != last_window) expect_if_later(stamp.time + *aggregate.window);
    last_window = aggregate.window;
  }
  if (feature_.ttl) expect_if_later(stamp.time + *feature_.ttl + Duration{1});
  std::for_each(truncations_.begin(), truncations_.end(), expect_if_later);
}

std::string ChangeFeed::value_at(EventTime time, std::string_view key, History& history) {
  value_.clear();
  const bool has_rows =
      history.read_json(number_, hash_text(key), key, view_at(feature_, time), value_).finite();
  return std::string(has_rows ? value_.view() : "");
}

std::vector<ValueChange> ChangeFeed::collect(const SourceProgress& progress, History& history) {
  std::vector<ValueChange> changes;
  for (auto& [name, slice] : slices_) {
    if (slice.moments.empty() || slice.held) continue;
    const EventTime watermark = progress.watermark(name);
    auto next = slice.moments.begin();
    for (; next != slice.moments.end() && view_at(feature_, next->first).last < watermark; ++next) {
      const auto& [time, key] = *next;
      ValueChange change{time, key, feature_.tumble ? "" : value_at(time - Duration{1}, key, history),
                         value_at(time, key, history)};
      if (auto amended = slice.amended.extract(*next)) change.before = std::move(amended.mapped());
      if (change.before != change.after) changes.push_back(std::move(change));
      slice.collected = time;
      unsaved_ = true;
    }
    slice.moments.erase(slice.moments.begin(), next);
  }
  return changes;
}

void ChangeFeed::note_collected(std::string_view name, EventTime watermark) {
  Slice& slice = slices_[name];
  slice.collected = std::max(slice.collected, feature_.tumble ? watermark : watermark - Duration{1});
  unsaved_ = true;
}

void ChangeFeed::amend(std::string_view name, EventTime from, History& before, History& after,
                       const TextSet& keys) {
  note_collected(name, from);
  Slice& slice = slices_[name];
  if (!feature_.tumble) from = std::max(from, slice.collected + Duration{1});
  const EventTime last = from - Duration{1};
  for (const std::string& key : keys)
    after.visit_key(hash_text(key), key, [&](const RowView& row) { note(row, after); });
  // A window that was published is closed, and only a repair that knows all its rows revises it.
  if (feature_.tumble || !from.finite()) return;
  for (const std::string& key : keys) {
    std::string published = value_at(last, key, before);
    if (published == value_at(last, key, after)) continue;
    slice.amended.try_emplace({from, key}, std::move(published));
    expect(from, key);
  }
}

void ChangeFeed::save(Snapshot& snapshot) {
  if (!std::exchange(unsaved_, false)) return;
  Bytes block;
  Packer out(block);
  for (const auto& [name, slice] : slices_) out.text(name).time(slice.collected);
  snapshot.push_back(replace_stream(stream_, std::move(block)));
  Bytes amendments;
  for (const auto& [name, slice] : slices_) {
    for (const auto& [moment, value] : slice.amended)
      Packer(amendments).time(moment.first).text(moment.second).text(value);
  }
  if (!amendments.empty()) snapshot.back().blocks.push_back(std::move(amendments));
}

void ChangeFeed::restore(const SavedState& saved) {
  bool is_first = true;
  saved.read(stream_, [&](std::string_view block) {
    Unpacker in(block);
    while (is_first && !in.done()) {
      Slice& slice = slices_[in.text()];
      slice.collected = in.event_time();
    }
    is_first = false;
    while (!in.done()) {
      const std::pair moment{in.event_time(), std::string(in.text())};
      slices_[slice_of(moment.second, sliced_)].amended[moment] = in.text();
      expect(moment.first, moment.second);
    }
  });
}

}  // namespace tidegate
