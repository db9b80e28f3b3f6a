#include "runtime/repair/repair_coordinator.hpp"

#include <fmt/format.h>
#include <algorithm>
#include <utility>

#include "runtime/repair/lifecycle.hpp"

namespace tidegate {
namespace {

void add_feature(FeatureReport& all, const FeatureReport& more) {
  for (const auto count : {&FeatureReport::live_entities, &FeatureReport::staged_entities,
                           &FeatureReport::missing, &FeatureReport::kept_live, &FeatureReport::duplicates,
                           &FeatureReport::older, &FeatureReport::differing})
    all.*count += more.*count;
  for (const auto time :
       {&FeatureReport::live_newest, &FeatureReport::replayed_newest, &FeatureReport::staged_newest})
    all.*time = std::max(all.*time, more.*time);
  if (more.store_differing) all.store_differing = all.store_differing.value_or(0) + *more.store_differing;
  all.examples.insert(all.examples.end(), more.examples.begin(), more.examples.end());
  std::ranges::sort(all.examples, {}, &KeyComparison::key);
  all.examples.resize(std::min(all.examples.size(), FeatureReport::most_examples));
}

/// Every task has read all the records, and has counted only its own keys.
TaskRepairReport sum_of(const std::map<std::uint64_t, TaskRepairReport>& parts) {
  TaskRepairReport all = parts.begin()->second;
  for (auto next = std::next(parts.begin()); next != parts.end(); ++next) {
    const TaskRepairReport& part = next->second;
    all.report.raises_watermark |= part.report.raises_watermark;
    all.report.writing_store |= part.report.writing_store;
    all.report.revised_windows += part.report.revised_windows;
    all.report.landed_ahead = std::max(all.report.landed_ahead, part.report.landed_ahead);
    std::vector<std::string> partitions;
    std::ranges::set_union(all.report.partitions, part.report.partitions, std::back_inserter(partitions));
    all.report.partitions = std::move(partitions);
    all.report.store_written += part.report.store_written;
    all.report.store_kept += part.report.store_kept;
    for (std::size_t index = 0; index < std::min(all.report.features.size(), part.report.features.size());
         ++index)
      add_feature(all.report.features[index], part.report.features[index]);
    for (std::size_t index = 0; index < std::min(all.hazards.size(), part.hazards.size()); ++index) {
      for (const auto count : {&AggregateHazards::rows_ahead_of_log, &AggregateHazards::incomplete_keys,
                               &AggregateHazards::unmergeable_keys, &AggregateHazards::collateral_rows,
                               &AggregateHazards::emptied_keys})
        all.hazards[index].*count += part.hazards[index].*count;
    }
  }
  return all;
}

/// Why a task has no view to go on with. Empty if it has one.
std::string failure_of(const RepairReport& report) {
  if (!report.refusal.empty()) return report.refusal;
  if (report.state == RepairState::failed) return report.failure;
  return report.state == RepairState::discarded ? "the features of the source have changed" : "";
}

}  // namespace

void RepairCoordinator::ask(const RepairRequest& request) {
  using Kind = RepairGoal::Kind;
  if (is_pending()) throw RepairRefused("the last step has yet to reach every task; see `cluster status`");
  RepairLifecycle::require_allowed(report_, request.step);
  swap_allowance_.reset();
  if (request.step == RepairStep::start) {
    goal_.request = request;
    report_ = {.source = request.source, .slice = request.slice, .state = RepairState::replaying};
    aim(Kind::stage);
  } else if (request.step == RepairStep::swap) {
    swap_allowance_ = request.allow;
    aim(Kind::check);
  } else if (request.step == RepairStep::rollback) {
    outcome_ = RepairState::rolled_back;
    report_.writing_store = false;
    aim(Kind::rollback);
  } else {
    abandon(RepairState::discarded);
  }
}

bool RepairCoordinator::aim(RepairGoal::Kind kind) {
  goal_.kind = kind;
  ++goal_.serial;
  parts_.clear();
  return is_open_ = true;
}

bool RepairCoordinator::abandon(RepairState outcome, std::string failure) {
  outcome_ = outcome;
  report_.failure = std::move(failure);
  return aim(RepairGoal::Kind::discard);
}

bool RepairCoordinator::receive(TaskRepairReport part, std::size_t tasks) {
  using Kind = RepairGoal::Kind;
  if (part.serial != goal_.serial) return false;
  std::string failure = failure_of(part.report);
  // A task that has started again may have lost its view, to a new pipeline or to a replay that failed.
  if (!failure.empty() && goal_.kind <= Kind::check) return abandon(RepairState::failed, std::move(failure));
  if (!is_open_) {
    if (part.report.state == RepairState::discarded && report_.state == RepairState::swapped &&
        report_.failure.empty())
      report_.state = RepairState::discarded;
    return false;
  }
  if (!failure.empty() && goal_.kind != Kind::discard)
    report_.failure = fmt::format("task {} has not taken the step: {}", part.task, failure);
  const std::uint64_t task = part.task;
  parts_[task] = std::move(part);
  if (parts_.size() < tasks) return false;
  // Only now has each task been sent all that its staging view needs.
  if (goal_.kind == Kind::stage) return aim(Kind::check);
  return goal_.kind == Kind::check ? judge() : finish_step();
}

bool RepairCoordinator::judge() {
  TaskRepairReport all = sum_of(parts_);
  all.hazards.resize(all.report.features.size());
  const RepairAllowance allow = goal_.request.allow.joined_with(swap_allowance_.value_or(RepairAllowance{}));
  all.report.failed_checks =
      failed_checks(all.report, goal_.request.files.empty() ? 0 : all.report.rejects, all.hazards, allow);
  const bool passes = all.report.failed_checks.empty();
  all.report.state = report_.state;
  report_ = std::move(all.report);
  if (passes && swap_allowance_) {
    outcome_ = RepairState::swapped;
    return aim(RepairGoal::Kind::swap);
  }
  if (passes && !swap_changes_anything(report_)) return abandon(RepairState::nothing_newer);
  report_.state = passes ? RepairState::ready : RepairState::refused;
  return is_open_ = false;
}

bool RepairCoordinator::finish_step() {
  const RepairReport all = sum_of(parts_).report;
  report_.store_written = all.store_written;
  report_.store_kept = all.store_kept;
  if (!all.writing_store && goal_.kind == RepairGoal::Kind::swap && report_.raises_watermark)
    return aim(RepairGoal::Kind::raise_watermarks);
  report_.state = outcome_;
  is_open_ = report_.writing_store = all.writing_store;
  return false;
}

}  // namespace tidegate
