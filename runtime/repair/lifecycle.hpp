#pragma once

#include <string>
#include <utility>
#include <vector>

#include "runtime/repair/checks.hpp"
#include "runtime/repair/repair_record.hpp"

namespace tidegate {

/// The state machine of one slice's repair: which step may follow which, and what each step does to the
/// record that a checkpoint saves. It does no I/O and holds no rows.
///
///     start ─► replaying ─► ready or refused ─► swapped ─► rolled_back
///                  └─► failed or nothing_newer
///
/// `discard` leads to `discarded` from every state of the upper line. A new repair can start whenever the
/// publisher is not isolated and no swap is waiting for its `rollback` or `discard`.
class RepairLifecycle {
 public:
  /// A task of a cluster `is_part` of a repair. Its checks always pass, since they are for the whole to
  /// judge.
  explicit RepairLifecycle(bool is_part = false) : is_part_(is_part) {}

  const RepairRecord& record() const { return record_; }
  const RepairReport& report() const { return record_.report; }
  RepairState state() const { return record_.report.state; }
  bool is_isolated() const { return isolates(state()); }
  bool replays_export() const { return !record_.request.files.empty(); }
  /// Throws RepairRefused if the step is not allowed in the present state.
  void require_allowed(RepairStep step) const { require_allowed(report(), step); }
  static void require_allowed(const RepairReport& report, RepairStep step);
  const std::vector<AggregateHazards>& hazards() const { return hazards_; }

  /// Begins a new repair. `replayed` describes its input, and `watermark` is the slice's.
  void start(const RepairRequest& request, std::string replayed, EventTime watermark);
  /// Describes the input of a replay that begins again after a restart.
  void restart_replay(std::string replayed) { record_.report.replayed = std::move(replayed); }
  /// Records what the replay read, and the slice's watermark at its end. `fail` or `stage` must follow.
  void finish_replay(const ReplayCounts& counts, EventTime watermark);
  void fail(std::string reason);
  /// For `--replace`, before `stage`.
  void stage_span(SpanEffects effects, std::vector<std::string> partitions, std::uint64_t landed_ahead);
  /// For `--replace`, after `swap` or `roll_back`. `now` is the date in microseconds.
  void owe_span(std::int64_t now);
  void note_windows_published();
  /// Takes what the replay found for each feature, and runs the checks. The state becomes `ready`, `refused`
  /// or, if the checks pass and a swap would change nothing, `nothing_newer`.
  void stage(std::vector<FeatureReport> features, std::vector<AggregateHazards> hazards,
             bool raises_watermark);
  /// Runs the checks again before a swap, on a fresh comparison. Each allowance is the greater of the one
  /// given here and the one given to `start`. Throws RepairRefused if a check fails, and the state is then
  /// `refused`.
  void recheck(std::vector<FeatureReport> features, const RepairAllowance& allow);
  /// `verified` says where each partition of the log stands. The next replay of the log begins there.
  void swap(std::vector<SliceLogPosition> verified);
  void roll_back();
  void discard();

  /// Notes whether there are stores to bring up to date. Until they are, `start` and `discard` are refused.
  void begin_store_writes(bool has_stores) { record_.report.writing_store = has_stores; }
  void count_store_writes(std::uint64_t written, std::uint64_t kept);
  void finish_store_writes();

  /// Resumes from a checkpoint's record. A repair that was not swapped goes back to `replaying`, because a
  /// staging view is not saved. Without `same_features` the saved views are useless, so the repair is
  /// discarded. Throws a Failure if the record is damaged.
  void restore(RepairRecord saved, bool same_features);
  /// Returns whether the record must be saved, because a step has changed it since the last call.
  bool take_changed() { return std::exchange(has_changed_, false); }
  /// Returns whether there has been a swap or a rollback since the last call.
  bool take_exchanged() { return std::exchange(has_exchanged_, false); }

 private:
  void run_checks(std::vector<FeatureReport> features, const RepairAllowance& allow);
  void conclude(RepairState outcome);

  bool is_part_;
  RepairRecord record_;
  std::vector<AggregateHazards> hazards_;  ///< For each feature of the staging view.
  bool has_changed_ = false;
  bool has_exchanged_ = false;
};

}  // namespace tidegate
