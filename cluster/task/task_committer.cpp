#include "cluster/task/task_committer.hpp"

#include "plan/destinations.hpp"

namespace tidegate::cluster {

TaskCommitter::TaskCommitter(const Plan& plan, const Clock& clock, ReplicatedState& state,
                             const ShuffleWriter& shuffle, TaskCounters saved, std::function<Cut()> take_cut)
    : clock_(clock),
      state_(state),
      shuffle_(shuffle),
      take_cut_(std::move(take_cut)),
      earlier_(std::move(saved)) {
  for (const Destination& to : destinations_of(plan)) {
    writers_.push_back(to.path.empty() ? nullptr : static_cast<RecordWriter*>(this));
  }
}

void TaskCommitter::take(const SharedOutput& records) {
  open_.push_back(records);
  open_bytes_ += records->lines().size();
}

bool TaskCommitter::is_full() const {
  constexpr std::size_t most_bytes = std::size_t{16} << 20U;
  return open_bytes_ + shuffle_.bytes() > most_bytes;
}

void TaskCommitter::cut(Checkpoint& checkpoint) {
  Cut cut = take_cut_();
  cut_ = {.lines = std::exchange(open_, {}),
          .shuffle_batches = std::move(cut.shuffle_batches),
          .cursors = std::move(checkpoint.cursors)};
  open_bytes_ = 0;
  inbox_offset_ = cut.inbox_offset;
  cut_counters_ = std::move(cut.counters);
}

void TaskCommitter::commit(Snapshot& snapshot) {
  const ArrivalTime began = clock_.now();
  earlier_.add(TaskCounters::of({.health = {.checkpoints = 1}}));
  TaskCounters totals = std::exchange(cut_counters_, {});
  totals.add(earlier_);
  snapshot.push_back(totals.write());
  state_.commit(std::exchange(cut_, {}), snapshot, inbox_offset_);
  earlier_.add(TaskCounters::of({.health = {.checkpoint_time = clock_.now() - began}}));
  const std::scoped_lock lock(mutex_);
  committed_ = std::move(totals);
}

TaskCounters TaskCommitter::counters() const {
  const std::scoped_lock lock(mutex_);
  return committed_;
}

}  // namespace tidegate::cluster
