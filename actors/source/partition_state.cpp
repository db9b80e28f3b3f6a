#include "actors/source/partition_state.hpp"

namespace tidegate {

Watermarks PartitionState::reached() const {
  Watermarks greatest = watermarks;
  greatest.advance(settled_watermarks);
  return greatest;
}

bool PartitionState::has_written_reject(Position at) const {
  const auto listed = released.find(listed_rejects);
  return at <= rejects_through ||
         (listed != released.end() && std::ranges::binary_search(listed->second, at));
}

void PartitionState::rewind() {
  settled_watermarks = reached();
  position = {};
  watermarks = start;
  last_arrival = {};
  greatest_read = {};
}

Watermarks PartitionState::seen(bool unsliced) const {
  Watermarks newest = greatest_by_slice;
  if (unsliced) newest.advance_all(greatest);
  return newest;
}

Position PartitionState::reported() const {
  Position last = std::max({settled, late_through, rejects_through});
  for (const auto& [trigger, positions] : released) {
    if (!positions.empty()) last = std::max(last, positions.back());
  }
  return last;
}

void PartitionState::pack(Packer& out) const {
  out.position(position).time(last_arrival);
  watermarks.pack(out);
  start.pack(out);
  settled_watermarks.pack(out);
  out.position(settled)
      .time(greatest)
      .flag(has_used_records)
      .position(late_through)
      .position(rejects_through);
  out.count(released.size());
  for (const auto& [trigger, positions] : released) {
    const auto ahead = std::upper_bound(positions.begin(), positions.end(), settled);
    out.text(trigger).integer(positions.end() - ahead);
    std::for_each(ahead, positions.end(), [&](Position released_at) { out.position(released_at); });
  }
  greatest_by_slice.pack(out);
  out.count(static_cast<std::uint64_t>(gap)).time(complete_from).time(greatest_read);
  out.time(promised).count(history_digest).count(promises_ahead.size());
  for (const Promise& promise : promises_ahead) promise.pack(out);
  for (const auto* positions : {&started_after, &rows_sent}) {
    out.count(positions->size());
    for (const auto& [name, last] : *positions) out.text(name).position(last);
  }
}

PartitionState PartitionState::unpack(Unpacker& in) {
  PartitionState state;
  state.position = in.position();
  state.last_arrival = in.arrival_time();
  state.watermarks = Watermarks::unpack(in);
  state.start = Watermarks::unpack(in);
  state.settled_watermarks = Watermarks::unpack(in);
  state.settled = in.position();
  state.greatest = in.event_time();
  state.has_used_records = in.flag();
  state.late_through = in.position();
  state.rejects_through = in.position();
  for (auto triggers = in.count(); triggers > 0; --triggers) {
    auto& positions = state.released[std::string(in.text())];
    for (auto left = in.count(); left > 0; --left) positions.push_back(in.position());
  }
  if (!in.done()) state.greatest_by_slice = Watermarks::unpack(in);
  if (!in.done()) {
    state.gap = LogExtent::unpack_gap(in);
    state.complete_from = in.event_time();
    state.greatest_read = in.event_time();
  }
  if (in.done()) return state;
  state.promised = in.event_time();
  state.history_digest = in.count();
  for (auto left = in.count(); left > 0; --left) state.promises_ahead.push_back(Promise::unpack(in));
  for (auto* positions : {&state.started_after, &state.rows_sent}) {
    for (auto left = in.count(); left > 0; --left) {
      Position& last = (*positions)[std::string(in.text())];
      last = in.position();
    }
  }
  return state;
}

}  // namespace tidegate
