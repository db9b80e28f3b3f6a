#include "runtime/repair/lifecycle.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "base/failure.hpp"

namespace tidegate {

void RepairLifecycle::require_allowed(const RepairReport& report, RepairStep step) {
  const auto require = [&](bool is_allowed, std::string_view verb) {
    if (is_allowed) return;
    throw RepairRefused(
        fmt::format("cannot {} while the repair's state is `{}`", verb, name_of(report.state)));
  };
  const bool is_staged = report.state == RepairState::ready || report.state == RepairState::refused;
  switch (step) {
    case RepairStep::start:
      if (isolates(report.state) || report.state == RepairState::swapped) {
        throw RepairRefused(fmt::format("the slice has a repair whose state is `{}`; `discard` it first",
                                        name_of(report.state)));
      }
      if (report.writing_store) throw RepairRefused("the last repair is still writing to its store");
      return;
    case RepairStep::status:
      return;
    case RepairStep::compare:
    case RepairStep::diff:
      return require(is_staged || keeps_replaced_view(report.state), "compare");
    case RepairStep::swap:
      return require(is_staged, "swap");
    case RepairStep::rollback:
      return require(report.state == RepairState::swapped, "roll back");
    case RepairStep::discard:
      require(isolates(report.state) || keeps_replaced_view(report.state), "discard");
      // The store writes need the replaced view, which tells them which stored values may be taken back.
      if (report.writing_store) throw RepairRefused("the repair is still writing to its store");
      return;
  }
}

void RepairLifecycle::start(const RepairRequest& request, std::string replayed, EventTime watermark) {
  record_.request = request;
  record_.report = {.source = request.source,
                    .slice = request.slice,
                    .state = RepairState::replaying,
                    .replayed = std::move(replayed)};
  record_.isolated_at = watermark;
  record_.span = {.revised_at = record_.span.revised_at};
  has_changed_ = true;
}

void RepairLifecycle::finish_replay(const ReplayCounts& counts, EventTime watermark) {
  record_.report.set_counts(counts);
  record_.report.watermark = watermark;
}

void RepairLifecycle::fail(std::string reason) {
  record_.report.failure = std::move(reason);
  conclude(RepairState::failed);
}

void RepairLifecycle::stage_span(SpanEffects effects, std::vector<std::string> partitions,
                                 std::uint64_t landed_ahead) {
  effects.revised_at = record_.span.revised_at;
  record_.span = std::move(effects);
  record_.report.revised_windows = record_.span.windows.size();
  record_.report.partitions = std::move(partitions);
  record_.report.landed_ahead = landed_ahead;
}

void RepairLifecycle::owe_span(std::int64_t now) {
  SpanEffects& span = record_.span;
  span.revised_at = std::max(now, span.revised_at + 1);
  if (state() == RepairState::swapped) span.swapped_at = span.revised_at;
  span.owes_windows = !span.windows.empty();
}

void RepairLifecycle::note_windows_published() {
  record_.span.owes_windows = false;
  has_changed_ = true;
}

void RepairLifecycle::stage(std::vector<FeatureReport> features, std::vector<AggregateHazards> hazards,
                            bool raises_watermark) {
  hazards_ = std::move(hazards);
  record_.report.raises_watermark = raises_watermark;
  run_checks(std::move(features), record_.request.allow);
  if (!is_part_ && state() == RepairState::ready && !swap_changes_anything(report()))
    conclude(RepairState::nothing_newer);
}

void RepairLifecycle::recheck(std::vector<FeatureReport> features, const RepairAllowance& allow) {
  run_checks(std::move(features), allow.joined_with(record_.request.allow));
  if (state() == RepairState::refused) throw RepairRefused(describe_refused_swap(report()));
}

void RepairLifecycle::run_checks(std::vector<FeatureReport> features, const RepairAllowance& allow) {
  RepairReport& report = record_.report;
  report.features = std::move(features);
  if (!is_part_)
    report.failed_checks = failed_checks(report, replays_export() ? report.rejects : 0, hazards_, allow);
  report.state = report.failed_checks.empty() ? RepairState::ready : RepairState::refused;
  has_changed_ = true;
}

void RepairLifecycle::swap(std::vector<SliceLogPosition> verified) {
  record_.verified = std::move(verified);
  has_exchanged_ = true;
  conclude(RepairState::swapped);
}

void RepairLifecycle::roll_back() {
  record_.verified.clear();
  has_exchanged_ = true;
  conclude(RepairState::rolled_back);
}

void RepairLifecycle::discard() {
  record_.span.windows.clear();
  if (is_isolated()) return conclude(RepairState::discarded);
  // No store writes follow, so the report keeps the counts of the swap or the rollback.
  record_.report.state = RepairState::discarded;
  has_changed_ = true;
}

void RepairLifecycle::conclude(RepairState outcome) {
  record_.report.state = outcome;
  record_.report.store_written = record_.report.store_kept = 0;
  has_changed_ = true;
}

void RepairLifecycle::count_store_writes(std::uint64_t written, std::uint64_t kept) {
  record_.report.store_written += written;
  record_.report.store_kept += kept;
}

void RepairLifecycle::finish_store_writes() {
  record_.report.writing_store = false;
  has_changed_ = true;
}

void RepairLifecycle::restore(RepairRecord saved, bool same_features) {
  if (saved.report.state > RepairState::failed)
    throw Failure("the state is damaged: a repair has an unknown state");
  record_ = std::move(saved);
  RepairReport& report = record_.report;
  if (!same_features) {
    if (is_isolated() || keeps_replaced_view(state())) report.state = RepairState::discarded;
    record_.verified.clear();
    record_.span = {};
    has_changed_ = true;
  }
  if (is_isolated())
    report = {.source = report.source, .slice = report.slice, .state = RepairState::replaying};
}

}  // namespace tidegate
