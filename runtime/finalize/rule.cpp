#include "runtime/finalize/rule.hpp"

#include <algorithm>

#include "base/json_text.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {
namespace {

/// It stands for the slices that files may hide. No key text has a control character.
constexpr const char* unknown_slice = "\x1f";

}  // namespace

void Commit::add(const Slice& slice, const Bounds& bounds) {
  const auto [part, is_new] = parts_.try_emplace({slice, partition_start(bounds.least, partition_)}, bounds);
  if (is_new) return;
  Bounds& known = part->second;
  known = {std::min(known.least, bounds.least), std::max(known.greatest, bounds.greatest),
           known.rows + bounds.rows, std::max(known.own_time, bounds.own_time)};
}

FinalizationRule::FinalizationRule(FinalizeRules rules) : rules_(std::move(rules)) {
  for (const std::string& slice : rules_.slices) slices_[slice];
}

FinalizationRule::SliceState* FinalizationRule::find(const std::string& slice) {
  return rules_.slices.empty() || slices_.contains(slice) ? &slices_[slice] : nullptr;
}

FinalizationRule::Verdict FinalizationRule::add(const Commit& commit) {
  Verdict verdict;
  std::map<Commit::Slice, EventTime> least;
  for (const auto& [key, bounds] : commit.parts()) {
    const auto& [slice, partition] = key;
    if (!bounds.least.finite()) {
      verdict.lacks_bounds = true;
    } else if (partition < partition_start(watermark_, commit.partition())) {
      verdict.late.push_back({commit.id, slice, partition, bounds, watermark_});
    }
    // Rows of no known slice may be the only sign of one that has stalled since.
    expect(slice.value_or(unknown_slice));
    verdict.mixes_slices |=
        !slice && (rules_.strategy == Strategy::statistics || (rules_.slices.empty() && !promised_.finite()));
    const bool is_line = bounds.own_time.finite();
    if (is_line && bounds.least < bounds.own_time - filler_distance) continue;
    const EventTime written =
        is_line && commit.at.finite() ? std::min(commit.at, bounds.own_time) : commit.at;
    if (const auto time = rules_.believe(bounds.least, written)) {
      // Parts come in the order of their partitions.
      least.try_emplace(slice, *time);
    } else {
      verdict.is_ahead = true;
    }
  }
  for (const auto& [slice, time] : least) {
    if (SliceState* state = slice ? find(*slice) : nullptr) remember(*state, {commit.at, time});
  }
  // Rows of no known slice can hold each one back, but are no sign of life from any.
  if (const auto mixed = least.find(std::nullopt); mixed != least.end()) {
    for (auto& [name, state] : slices_) {
      if (!state.recent.empty())
        state.recent.back().least = std::min(state.recent.back().least, mixed->second);
    }
  }
  return verdict;
}

void FinalizationRule::remember(SliceState& slice, Recent commit) const {
  if (rules_.strategy != Strategy::statistics) return;
  slice.recent.insert(std::ranges::upper_bound(slice.recent, commit.at, {}, &Recent::at), commit);
  while (slice.recent.size() > rules_.commits) slice.recent.erase(slice.recent.begin());
}

void FinalizationRule::promise(const Commit::Slice& slice, EventTime time) {
  if (!slice) {
    promised_ = std::max(promised_, time);
  } else if (SliceState* state = find(*slice)) {
    state->promised = std::max(state->promised, time);
  }
}

void FinalizationRule::forget_commits() {
  for (auto& [name, state] : slices_) state.recent.clear();
}

EventTime FinalizationRule::reach(const SliceState& slice) const {
  const EventTime promised = std::max(promised_, slice.promised);
  if (slice.recent.size() < rules_.commits) return promised;
  return std::max(promised, std::ranges::min(slice.recent, {}, &Recent::least).least);
}

EventTime FinalizationRule::allowed(EventTime unwritten) const {
  EventTime least = slices_.empty() ? promised_ : EventTime::max();
  for (const auto& [name, state] : slices_) least = std::min(least, reach(state));
  return std::max(watermark_, std::min(least, unwritten) - rules_.margin);
}

std::string FinalizationRule::slowest_slice() const {
  const auto slowest =
      std::ranges::min_element(slices_, {}, [&](const auto& entry) { return reach(entry.second); });
  if (slowest == slices_.end()) return "";
  return slowest->first == unknown_slice ? "(unknown)" : unquote('"' + slowest->first + '"');
}

void FinalizationRule::pack(Packer& out) const {
  out.time(watermark_)
      .count(static_cast<std::uint64_t>(rules_.strategy))
      .time(promised_)
      .count(slices_.size());
  for (const auto& [name, state] : slices_) {
    out.text(name).time(state.promised).count(state.recent.size());
    for (const Recent& commit : state.recent) out.time(commit.at).time(commit.least);
  }
}

void FinalizationRule::unpack(Unpacker& in) {
  raise(in.event_time());
  // Another strategy knows its slices by other names, so only the watermark carries over.
  const bool fits = in.count() == static_cast<std::uint64_t>(rules_.strategy);
  if (const EventTime promised = in.event_time(); fits) promise(std::nullopt, promised);
  for (auto slices = in.count(); slices > 0; --slices) {
    const std::string name(in.text());
    SliceState dropped;
    SliceState* state = fits ? find(name) : nullptr;
    if (state == nullptr) state = &dropped;
    state->promised = in.event_time();
    for (auto left = in.count(); left > 0; --left) remember(*state, {in.event_time(), in.event_time()});
  }
}

}  // namespace tidegate
