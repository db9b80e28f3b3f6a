#include "cluster/member/task_runner.hpp"

#include <sys/stat.h>

#include "base/log.hpp"
#include "runtime/node/loop.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate::cluster {
namespace {

using namespace std::chrono_literals;
using kafka::Steady;

NodeOptions node_options(const TaskRunner::Shared& shared, std::size_t task, const std::string& copy) {
  const RunOptions& run = shared.options;
  NodeOptions node{
      .follow = true, .state = copy, .allow_state_loss = run.allow_state_loss, .skip_gaps = run.skip_gaps};
  node.gate = {.shards = shared.tasks,
               .strict = run.strict,
               .always_hold = run.always_hold,
               .reads_stores = true,
               .publish_watermarks = true,
               .task = task};
  if (run.chunk_bytes > 0) node.feeding.chunk_bytes = run.chunk_bytes;
  if (run.chunks_in_flight > 0) node.feeding.chunks_in_flight = run.chunks_in_flight;
  return node;
}

void add(Work& work, const Task::Load& load) {
  work.records += load.records;
  work.inbox_bytes += load.parcel_bytes;
  work.change_bytes += load.change_bytes;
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
  constexpr std::chrono::milliseconds shortest_pause = 100ms, longest_pause = 5s;
  const Membership& membership = shared.log.membership;
  const Waker waker(false);
  const auto is_wanted = [&] { return membership.has(number_) && !shared.is_stopping(); };
  auto pause = shortest_pause;
  for (Steady::time_point not_before{}; is_wanted();) {
    // Starting shuts out whoever has the task, so the brokers must have said anew that this node does.
    if (!membership.surely_has(number_, not_before)) {
      waker.wait({}, 10ms);
      continue;
    }
    const auto began = Steady::now();
    const std::string setback = run_once(shared, waker);
    pause = Steady::now() > began + 1min ? shortest_pause : std::min(2 * pause, longest_pause);
    not_before = Steady::now() + pause;
    if (!setback.empty() && is_wanted())
      log_warning("task {} starts again if it is still this node's: {}", number_, setback);
  }
}

std::string TaskRunner::run_once(const Shared& shared, const Waker& waker) {
  const Membership& membership = shared.log.membership;
  const auto began = Steady::now();
  const WallClock clock;
  RealDisk disk(true);
  Environment environment{clock, disk};
  environment.wake = [&waker] { waker.wake(); };
  environment.stop_requested = [&] { return shared.is_stopping() || !membership.has(number_); };
  environment.is_owner = [&] { return membership.surely_has(number_); };
  std::optional<KafkaLog> log;
  try {
    log.emplace(shared.log, number_, environment.stop_requested, transaction_timeout_);
    const auto fenced = Steady::now();
    NodeOptions options = node_options(shared, number_, copy_);
    options.inspector = &inspector_;
    Task task(shared.log.plan, std::move(options), environment, *log, shared.post);
    const auto seconds_since = [](Steady::time_point then) {
      return std::chrono::duration<double>(Steady::now() - then).count();
    };
    log_info("task {} runs, after {:.2f} s ({:.2f} s to restore it)", number_, seconds_since(began),
             seconds_since(fenced));
    const auto hide = [](TaskRunner* runner) { runner->show(nullptr); };
    const std::unique_ptr<TaskRunner, decltype(hide)> shown(this);
    drive(task, shared, *log, waker);
    return {};
  } catch (const Failure& fault) {
    const bool is_setback = dynamic_cast<const kafka::Setback*>(&fault) != nullptr;
    // The brokers may allow no timeout as long as this task asked for.
    if (!log && !is_setback && std::exchange(transaction_timeout_, std::nullopt)) return fault.what();
    if (log && log->was_set_back() && log->longer_timeout()) {
      transaction_timeout_ = log->longer_timeout();
      return fmt::format("{}; its transactions get {} ms from now on", fault.what(),
                         transaction_timeout_->count());
    }
    // Whatever an owner meets after its time may come from the next owner's work.
    if (is_setback || (log && log->was_set_back()) || !membership.surely_has(number_)) return fault.what();
    throw;
  }
}

void TaskRunner::drive(Task& task, const Shared& shared, const TaskLog& log, const Waker& waker) {
  const WallClock clock;
  Every checkpoint(shared.options.checkpoint_every);
  Every glance(glance_interval);
  // Other tasks have been waiting for this one's rows, so its first commits come sooner.
  int early_commits = 5;
  show(&task);
  for (task.checkpoint(); shared.log.membership.has(number_); task.step()) {
    if (shared.is_stopping()) return task.stop();
    if (checkpoint.due()) task.checkpoint();
    if (glance.due()) {
      if (early_commits > 0) task.checkpoint();
      early_commits = std::max(early_commits - 1, 0);
      for (std::size_t source = 0; source < task.node().sources().size(); ++source)
        task.node().discover(source);
      show(&task);
    }
    wait_for_work(task.node(), waker,
                  std::min({glance.left(), checkpoint.left(), task.next_step() - clock.now()}),
                  task.node().stores().is_full() ? -1 : log.descriptor());
  }
}

void TaskRunner::show(Task* task) {
  Task::Load load = task != nullptr ? task->load() : Task::Load{};
  const std::scoped_lock lock(mutex_);
  if (task == nullptr) add(earlier_, load_);
  task_ = task;
  load_ = std::move(load);
  shown_at_ = Steady::now();
}

void TaskRunner::receive(std::string message) {
  const std::scoped_lock lock(mutex_);
  if (task_ != nullptr) task_->receive(std::move(message));
}

void TaskRunner::fill_counters(Findings& found) const {
  const std::scoped_lock lock(mutex_);
  if (task_ != nullptr) return task_->counters().fill(found);
  found = Findings::failed(Findings::Fault::unavailable, "it is starting or stopping");
}

void TaskRunner::report(NodeStatus& status, bool is_owned) const {
  struct stat file {};
  constexpr std::uint64_t block_bytes = 512;
  if (is_owned && ::stat((copy_ + '/' + SnapshotStore::data_file).c_str(), &file) == 0)
    status.state_bytes += static_cast<std::uint64_t>(file.st_blocks) * block_bytes;
  const std::scoped_lock lock(mutex_);
  status.work.records += earlier_.records;
  status.work.inbox_bytes += earlier_.inbox_bytes;
  status.work.change_bytes += earlier_.change_bytes;
  add(status.work, load_);
  if (!is_owned) return;
  status.tasks.push_back(number_);
  if (task_ == nullptr) return status.starting.push_back(number_);
  status.held += load_.held;
  // A task that is too busy to say is behind too.
  status.lag = std::max({status.lag, load_.lag, Steady::now() - shown_at_ - 2 * glance_interval});
  status.missed.insert(status.missed.end(), load_.unreachable.begin(), load_.unreachable.end());
}

}  // namespace tidegate::cluster
