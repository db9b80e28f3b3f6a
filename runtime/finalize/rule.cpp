#include "runtime/finalize/rule.hpp"

#include <algorithm>

#include "base/json_text.hpp"
#include "base/pack_fields.hpp"
#include "runtime/finalize/partitions.hpp"

namespace tidegate {
namespace {

/// Added to the packed strategy if what commands have done follows it.
constexpr std::uint64_t with_commands = 16;

}  // namespace

void TableCommit::add(const Slice& slice, const Bounds& bounds) {
  const auto [part, is_new] = parts_.try_emplace({slice, partition_.start(bounds.least)}, bounds);
  if (is_new) return;
  Bounds& known = part->second;
  known = {std::min(known.least, bounds.least), std::max(known.greatest, bounds.greatest),
           known.rows + bounds.rows, std::max(known.own_time, bounds.own_time)};
}

FinalizationRule::FinalizationRule(FinalizeRules rules) : rules_(std::move(rules)) {
  for (const std::string& slice : rules_.slices) slices_[slice];
}

FinalizationRule::SliceState* FinalizationRule::find(const std::string& slice) {
  const bool is_listed = rules_.slices.empty() || std::ranges::count(rules_.slices, slice) > 0;
  return is_listed && !retired_.contains(slice) ? &slices_[slice] : nullptr;
}

FinalizationRule::CommitIssues FinalizationRule::add(const TableCommit& commit) {
  CommitIssues issues;
  std::map<TableCommit::Slice, EventTime> least;
  for (const auto& [key, bounds] : commit.parts()) {
    const auto& [slice, partition] = key;
    if (!bounds.least.finite()) {
      issues.lacks_bounds = true;
    } else if (partition < commit.partition().start(watermark_)) {
      issues.late.push_back({commit.id, slice, partition, bounds, watermark_});
    }
    // Rows of no known slice may be the only trace of a slice that has since stalled.
    expect_slice(slice.value_or(SliceWatermark::unknown));
    issues.mixes_slices |=
        !slice && (rules_.strategy == Strategy::statistics || (rules_.slices.empty() && !declared_.finite()));
    const bool is_line = bounds.own_time.finite();
    if (is_line && bounds.least < bounds.own_time - placeholder_time_distance) continue;
    const EventTime written =
        is_line && commit.at.finite() ? std::min(commit.at, bounds.own_time) : commit.at;
    if (const auto time = rules_.plausible_time(bounds.least, written)) {
      // Parts come in the order of their partitions.
      least.try_emplace(slice, *time);
    } else {
      issues.is_ahead = true;
    }
  }
  for (const auto& [slice, time] : least) {
    if (SliceState* state = slice ? find(*slice) : nullptr) add_recent(*state, {commit.at, time});
  }
  // Rows of no known slice can hold back every slice, but do not count as a commit of any.
  if (const auto mixed = least.find(std::nullopt); mixed != least.end()) {
    for (auto& [name, state] : slices_) {
      if (!state.recent.empty())
        state.recent.back().least = std::min(state.recent.back().least, mixed->second);
    }
  }
  return issues;
}

void FinalizationRule::add_recent(SliceState& slice, RecentCommit commit) const {
  if (rules_.strategy != Strategy::statistics) return;
  slice.recent.insert(std::ranges::upper_bound(slice.recent, commit.at, {}, &RecentCommit::at), commit);
  while (slice.recent.size() > rules_.commits) slice.recent.erase(slice.recent.begin());
}

void FinalizationRule::declare_watermark(const TableCommit::Slice& slice, EventTime time) {
  if (!slice) {
    declared_ = std::max(declared_, time);
  } else if (SliceState* state = find(*slice)) {
    state->declared = std::max(state->declared, time);
  }
}

void FinalizationRule::forget_commits() {
  for (auto& [name, state] : slices_) state.recent.clear();
}

EventTime FinalizationRule::watermark_of(const SliceState& slice) const {
  const EventTime declared = std::max(declared_, slice.declared);
  if (slice.recent.size() < rules_.commits) return declared;
  return std::max(declared, std::ranges::min(slice.recent, {}, &RecentCommit::least).least);
}

EventTime FinalizationRule::allowed(EventTime unwritten) const {
  EventTime least = slices_.empty() ? declared_ : EventTime::max();
  for (const auto& [name, state] : slices_) least = std::min(least, watermark_of(state));
  return std::max(watermark_, std::min(least, unwritten) - rules_.margin);
}

std::string SliceWatermark::label() const {
  return slice == unknown ? unknown_label : unquote('"' + slice + '"');
}

std::vector<SliceWatermark> FinalizationRule::slices() const {
  std::vector<SliceWatermark> all;
  all.reserve(slices_.size());
  for (const auto& [name, state] : slices_) all.push_back({name, watermark_of(state)});
  return all;
}

void FinalizationRule::apply(const FinalizeCommand& command) {
  if (command.action == FinalizeCommand::Action::retire) {
    retired_.insert(command.slice);
    slices_.erase(command.slice);
  } else if (command.action == FinalizeCommand::Action::reinstate) {
    if (retired_.erase(command.slice) > 0) expect_slice(command.slice);
  } else if (command.until > watermark_) {
    forced_.push_back({watermark_, command.until});
    raise(command.until);
  }
}

void FinalizationRule::pack(Packer& out) const {
  const bool has_commands = !retired_.empty() || !forced_.empty();
  out.time(watermark_)
      .count(static_cast<std::uint64_t>(rules_.strategy) + (has_commands ? with_commands : 0));
  if (has_commands) {
    pack_value(out, retired_);
    pack_value(out, forced_);
  }
  out.time(declared_).count(slices_.size());
  for (const auto& [name, state] : slices_) {
    out.text(name).time(state.declared).count(state.recent.size());
    for (const RecentCommit& commit : state.recent) out.time(commit.at).time(commit.least);
  }
}

void FinalizationRule::unpack(Unpacker& in) {
  raise(in.event_time());
  const std::uint64_t strategy = in.count();
  if (strategy >= with_commands) {
    for (auto left = in.count(); left > 0; --left) apply({.slice = std::string(in.text())});
    unpack_value(in, forced_);
  }
  // Another strategy names its slices differently, so after a change of strategy only the watermark carries
  // over.
  const bool fits = strategy % with_commands == static_cast<std::uint64_t>(rules_.strategy);
  if (const EventTime declared = in.event_time(); fits) declare_watermark(std::nullopt, declared);
  for (auto slices = in.count(); slices > 0; --slices) {
    const std::string name(in.text());
    SliceState dropped;
    SliceState* state = fits ? find(name) : nullptr;
    if (state == nullptr) state = &dropped;
    state->declared = in.event_time();
    for (auto left = in.count(); left > 0; --left) add_recent(*state, {in.event_time(), in.event_time()});
  }
}

}  // namespace tidegate
