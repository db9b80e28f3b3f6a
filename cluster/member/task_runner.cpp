#include "cluster/member/task_runner.hpp"

#include <sys/stat.h>

#include "base/log.hpp"
#include "base/retry.hpp"
#include "runtime/node/loop.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;
using kafka::Steady;

constexpr Duration silent_wait = 1s;

NodeOptions node_options(const TaskRunner::Shared& shared, std::size_t task, const std::string& copy) {
  const RunOptions& run = shared.options;
  NodeOptions node{
      .follow = true, .state = copy, .allow_state_loss = run.allow_state_loss, .skip_gaps = run.skip_gaps};
  node.gate = {.shards = shared.tasks,
               .strict = run.strict,
               .always_hold = run.always_hold,
               .reads_stores = true,
               .publish_watermarks = true,
               .task = task,
               .shares_rows = shared.shares_rows,
               .is_live = true,
               .layouts = shared.layouts,
               .memory = shared.memory};
  node.lost_starts = shared.lost_starts;
  if (run.chunk_bytes > 0) node.feeder.chunk_bytes = run.chunk_bytes;
  if (run.chunks_in_flight > 0) node.feeder.chunks_in_flight = run.chunks_in_flight;
  return node;
}

void add(NodeTotals& totals, const Task::Stats& stats) {
  totals.records += stats.records;
  totals.inbox_bytes += stats.shuffle_bytes;
  totals.change_bytes += stats.change_bytes;
}

}  // namespace

void TaskRunner::start(const Shared& shared) {
  if (is_active_.exchange(true)) return;
  thread_ = std::jthread([this, &shared] {
    try {
      run(shared);
    } catch (const std::exception& fault) {
      shared.fail(fmt::format("task {}: {}", number_, fault.what()));
    }
    is_active_ = false;
  });
}

void TaskRunner::join() {
  if (thread_.joinable()) thread_.join();
}

void TaskRunner::run(const Shared& shared) {
  const GroupMembership& membership = shared.log.membership;
  const Waker waker(false);
  const auto is_wanted = [&] { return membership.is_assigned(number_) && !shared.is_stopping(); };
  Backoff backoff(100ms, 5s);
  for (Steady::time_point not_before{}; is_wanted();) {
    // Starting fences whoever runs the task, so the brokers must first confirm again that it belongs to this
    // node.
    if (!membership.holds_lease(number_, not_before)) {
      waker.wait({}, 10ms);
      continue;
    }
    const auto began = Steady::now();
    const std::string error = run_once(shared, waker);
    if (Steady::now() > began + 1min) backoff.reset();
    not_before = Steady::now() + backoff.next();
    if (!error.empty() && is_wanted())
      log_warning("task {} starts again if it is still this node's: {}", number_, error);
  }
}

std::string TaskRunner::run_once(const Shared& shared, const Waker& waker) {
  const GroupMembership& membership = shared.log.membership;
  const auto began = Steady::now();
  const WallClock clock;
  RealDisk disk(true);
  Environment environment{clock, disk};
  environment.wake = [&waker] { waker.wake(); };
  environment.stop_requested = [&] { return shared.is_stopping() || !membership.is_assigned(number_); };
  environment.is_owner = [&] { return membership.holds_lease(number_); };
  environment.take_turn = [this] { take_turn_(); };
  std::optional<KafkaTaskLog> log;
  try {
    log.emplace(shared.log, number_, environment.stop_requested, transaction_timeout_);
    const auto fenced = Steady::now();
    NodeOptions options = node_options(shared, number_, copy_path_);
    options.inspector = &inspector_;
    Task task(shared.log.plan, std::move(options), environment, *log, shared.send);
    const auto seconds_since = [](Steady::time_point then) {
      return std::chrono::duration<double>(Steady::now() - then).count();
    };
    log_info("task {} runs, after {:.2f} s ({:.2f} s to restore it)", number_, seconds_since(began),
             seconds_since(fenced));
    const auto withdraw = [](TaskRunner* runner) { runner->publish(nullptr); };
    const std::unique_ptr<TaskRunner, decltype(withdraw)> published(this);
    drive(task, shared, *log, waker);
    return {};
  } catch (const Failure& fault) {
    const bool is_retriable = dynamic_cast<const RetriableError*>(&fault) != nullptr;
    // The brokers may have refused the longer timeout, so try again with the pipeline's own.
    if (!log && !is_retriable && std::exchange(transaction_timeout_, std::nullopt)) return fault.what();
    if (log && log->had_retriable_error() && log->longer_timeout()) {
      transaction_timeout_ = log->longer_timeout();
      return fmt::format("{}; its transactions get {} ms from now on", fault.what(),
                         transaction_timeout_->count());
    }
    // Once the lease has run out, any error may be caused by the next owner's work, so it is not fatal.
    if (is_retriable || (log && log->had_retriable_error()) || !membership.holds_lease(number_))
      return fault.what();
    throw;
  }
}

void TaskRunner::drive(Task& task, const Shared& shared, const TaskLog& log, const Waker& waker) {
  const WallClock clock;
  IntervalTimer checkpoint(shared.options.checkpoint_every);
  IntervalTimer discovery(discovery_interval);
  // Other tasks have been waiting for this one's rows, so its first commits come sooner.
  int early_commits = 5;
  const auto wait = [&](Duration longest) {
    // Decisions wait for a commit in any case, and most of what a step costs does not depend on its size.
    const Duration gathering = std::min(shared.options.checkpoint_every / 10, discovery_interval / 2);
    const ArrivalTime began = clock.now();
    task.gather(gathering, std::min(longest, checkpoint.left()),
                [&](Duration length) { waker.await_wake(length); });
    longest -= clock.now() - began;
    wait_for_work(task.node(), waker, std::min({longest, checkpoint.left(), task.next_step() - clock.now()}),
                  task.reads_inbox() ? log.descriptor() : -1);
  };
  take_turn_ = [&] {
    if (checkpoint.due()) task.checkpoint();
    wait(discovery_interval);
    task.step();
  };
  publish(&task);
  for (task.checkpoint(); shared.log.membership.is_assigned(number_); task.step()) {
    if (shared.is_stopping()) return task.stop();
    if (checkpoint.due()) task.checkpoint();
    if (discovery.due()) {
      if (early_commits > 0) task.checkpoint();
      early_commits = std::max(early_commits - 1, 0);
      for (std::size_t source = 0; source < task.node().sources().size(); ++source)
        task.node().discover(source);
      publish(&task);
    }
    // Whatever ends a silence wakes this thread.
    wait(task.is_silent() ? silent_wait : discovery.left());
  }
}

void TaskRunner::publish(Task* task) {
  Task::Stats stats = task != nullptr ? task->stats() : Task::Stats{};
  const std::scoped_lock lock(mutex_);
  if (task == nullptr) add(earlier_totals_, stats_);
  task_ = task;
  stats_ = std::move(stats);
  next_stats_by_ = Steady::now() + discovery_interval +
                   (task != nullptr && task->is_silent() ? silent_wait : discovery_interval);
}

void TaskRunner::wake() {
  const std::scoped_lock lock(mutex_);
  if (task_ != nullptr) task_->wake();
}

void TaskRunner::receive(std::string message) {
  const std::scoped_lock lock(mutex_);
  if (task_ != nullptr) task_->receive(std::move(message));
}

void TaskRunner::fill_counters(AdminResponse& response) const {
  const std::scoped_lock lock(mutex_);
  if (task_ != nullptr) return task_->counters().fill(response);
  response = AdminResponse::failed(AdminResponse::Fault::unavailable, "it is starting or stopping");
}

void TaskRunner::add_to_status(NodeStatus& status, bool is_owned) const {
  struct stat file {};
  constexpr std::uint64_t block_bytes = 512;
  if (is_owned && ::stat((copy_path_ + '/' + SnapshotStore::data_file).c_str(), &file) == 0)
    status.state_bytes += static_cast<std::uint64_t>(file.st_blocks) * block_bytes;
  const std::scoped_lock lock(mutex_);
  status.totals.records += earlier_totals_.records;
  status.totals.inbox_bytes += earlier_totals_.inbox_bytes;
  status.totals.change_bytes += earlier_totals_.change_bytes;
  add(status.totals, stats_);
  if (!is_owned) return;
  status.tasks.push_back(number_);
  if (task_ == nullptr) return status.starting.push_back(number_);
  status.held += stats_.held;
  // A task that is too busy to publish its stats counts as lagging too.
  status.lag = std::max({status.lag, stats_.lag, Steady::now() - next_stats_by_});
  status.unreachable_tasks.insert(status.unreachable_tasks.end(), stats_.unreachable.begin(),
                                  stats_.unreachable.end());
}

}  // namespace tidegate::cluster
