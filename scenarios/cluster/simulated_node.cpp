#include "scenarios/cluster/simulated_node.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "base/time_text.hpp"
#include "scenarios/world/memory_source.hpp"

namespace tidegate {

ClusterWorld::ClusterWorld(const Scenario& script, const Schedule& drawn)
    : scenario(script),
      schedule(drawn),
      broker(script.plans, drawn.cluster.tasks, clock,
             drawn.chaotic ? std::optional(Random(drawn.seed, "broker")) : std::nullopt),
      group(drawn.cluster.tasks, drawn.cluster.session_timeout),
      links(drawn.cluster.steps, Random(drawn.seed, "links")),
      random(drawn.seed, "nodes") {
  clock.advance_to(script.start);
}

struct SimulatedNode::Running {
  Running(MemoryBroker& broker, std::size_t number, std::size_t plan,
          std::function<MemoryBroker::Log::CommitOutcome()> next_outcome)
      : log(broker, number, plan, std::move(next_outcome)) {}

  MemoryBroker::Log log;
  bool woken = true;
  ArrivalTime checkpoint_at;
  std::unique_ptr<cluster::Task> task;
};

SimulatedNode::SimulatedNode(ClusterWorld& world, std::size_t number, std::string folder)
    : world_(world),
      number_(number),
      folder_(std::move(folder)),
      unused_disk_(world.clock, std::nullopt),
      tasks_(world.schedule.cluster.tasks),
      restarts_at_(tasks_.size()) {}

SimulatedNode::~SimulatedNode() = default;

template <class Action>
void SimulatedNode::supervise(std::size_t task, Action action) {
  constexpr Duration pause = std::chrono::milliseconds{100};
  try {
    action();
  } catch (const Failure& failure) {
    const std::string description = fmt::format("task {} on node {}: {}", task, number_ + 1, failure.what());
    if (!tasks_[task]->log.has_failed()) throw Failure(description);
    log_info("at {}: {}", format_duration(world_.clock.now() - world_.scenario.start), description);
    ++world_.failures;
    tasks_[task].reset();
    restarts_at_[task] = world_.clock.now() + pause;
  }
}

void SimulatedNode::apply(const ClusterStep& step) {
  using Kind = ClusterStep::Kind;
  if (step.kind == Kind::start) {
    if (!std::exchange(is_up_, true)) world_.group.join(number_);
    return;
  }
  if (step.kind == Kind::stop && is_up_ && !is_disconnected()) {
    for (std::size_t task = 0; task < tasks_.size(); ++task) stop(task);
    world_.group.leave(number_);
  }
  world_.group.stop_heartbeats(number_, world_.clock.now());
  if (step.kind == Kind::freeze) {
    if (is_up_) thaws_at_ = thaws_at_.finite() ? std::max(thaws_at_, step.end) : step.end;
    return;
  }
  kill();
  is_up_ = false;
  if (step.kind == Kind::wipe) std::filesystem::remove_all(folder_);
}

void SimulatedNode::kill() {
  for (std::unique_ptr<Running>& running : tasks_) running.reset();
  unread_.clear();
  thaws_at_ = rejoins_at_ = ArrivalTime::max();
}

void SimulatedNode::stop(std::size_t task) {
  if (tasks_[task]) supervise(task, [&] { tasks_[task]->task->stop(); });
  tasks_[task].reset();
}

void SimulatedNode::start(std::size_t task) {
  const Schedule& schedule = world_.schedule;
  log_info("at {}: node {} starts task {}", format_duration(world_.clock.now() - world_.scenario.start),
           number_ + 1, task);
  tasks_[task] =
      std::make_unique<Running>(world_.broker, task, world_.plan, [this] { return next_commit_outcome(); });
  Running& running = *tasks_[task];
  running.checkpoint_at = world_.clock.now() + schedule.checkpoint_every;
  NodeOptions options = schedule.node;
  options.state = fmt::format("{}/task-{}", folder_, task);
  options.gate.task = task;
  options.gate.shards = tasks_.size();
  options.scheduling.seed = world_.random.next();
  options.gate.is_live = true;
  options.gate.layouts = layouts_of(world_.changes);
  Plan plan = world_.scenario.plans[world_.plan];
  plan.limits.held_triggers = schedule.held_triggers.value_or(plan.limits.held_triggers);
  Environment environment =
      simulated_environment(world_.scenario, schedule.logs, world_.clock, unused_disk_, world_.closed);
  environment.wake = [&running] { running.woken = true; };
  supervise(task, [&] {
    running.task = std::make_unique<cluster::Task>(
        std::move(plan), std::move(options), std::move(environment), running.log,
        [this](std::size_t receiver, std::string message) { send(receiver, std::move(message)); });
  });
}

void SimulatedNode::send(std::size_t task, std::string message) {
  const SimulatedGroup& group = world_.group;
  // Real nodes learn of a moved task late, so some messages go to its former owner.
  const bool is_misrouted =
      world_.schedule.chaotic && !world_.closed && group.former_owner(task) && world_.random.chance(0.05);
  const std::optional<std::size_t> node = is_misrouted ? group.former_owner(task) : group.owner(task);
  if (node) world_.links.send(number_, {*node, task, std::move(message)}, world_.clock.now());
}

MemoryBroker::Log::CommitOutcome SimulatedNode::next_commit_outcome() {
  using Outcome = MemoryBroker::Log::CommitOutcome;
  for (const ClusterStep& step : world_.schedule.cluster.steps) {
    if (step.kind == ClusterStep::Kind::bad_commits && step.lasts_at(world_.clock.now()) &&
        step.node.value_or(number_) == number_ && world_.random.chance(step.share)) {
      return world_.random.pick({Outcome::is_refused, Outcome::loses_its_reply});
    }
  }
  return Outcome::succeeds;
}

void SimulatedNode::receive(SimulatedLinks::Message message) {
  if (is_up_) unread_.push_back(std::move(message));
}

void SimulatedNode::wake_all() {
  for (const std::unique_ptr<Running>& running : tasks_) {
    if (running) running->woken = true;
  }
}

void SimulatedNode::follow_group() {
  const ArrivalTime now = world_.clock.now();
  if (thaws_at_ <= now) {
    thaws_at_ = ArrivalTime::max();
    // Until its next heartbeat is refused, the node goes on as if it still owned its tasks.
    if (!world_.group.has(number_)) rejoins_at_ = now + world_.schedule.cluster.session_timeout / 3;
    if (world_.group.has(number_)) world_.group.join(number_);
  }
  if (!thaws_at_.finite() && rejoins_at_ <= now) {
    kill();
    world_.group.join(number_);
  }
  if (is_disconnected()) return;
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    if (!owns(task)) stop(task);
  }
}

bool SimulatedNode::work() {
  if (!is_up_ || thaws_at_.finite()) return false;
  const ArrivalTime now = world_.clock.now();
  if (changes_at_ <= now) {
    changes_at_ = ArrivalTime::max();
    for (std::size_t task = 0; task < tasks_.size(); ++task) {
      if (tasks_[task] && tasks_[task]->task->node().topology().options.version() < world_.changes.size())
        stop(task);
    }
  }
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    if (!tasks_[task] && owns(task) && restarts_at_[task] <= now) start(task);
  }
  for (SimulatedLinks::Message& message : std::exchange(unread_, {})) {
    if (tasks_[message.task]) tasks_[message.task]->task->receive(std::move(message.bytes));
  }
  bool has_worked = false;
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    if (!tasks_[task]) continue;
    Running& running = *tasks_[task];
    running.woken |= running.log.take_arrivals() || running.task->next_step() <= now;
    if (!running.woken && running.checkpoint_at > now) continue;
    has_worked = true;
    supervise(task, [&] {
      if (std::exchange(running.woken, false)) return running.task->step();
      running.checkpoint_at = now + world_.schedule.checkpoint_every;
      running.task->checkpoint();
    });
  }
  return has_worked;
}

ArrivalTime SimulatedNode::next_instant() const {
  if (!is_up_ || thaws_at_.finite()) return thaws_at_;
  ArrivalTime next = std::min(rejoins_at_, changes_at_);
  for (std::size_t task = 0; task < tasks_.size(); ++task) {
    if (const Running* running = tasks_[task].get()) {
      next =
          std::min({next, running->checkpoint_at, running->task->next_step(), running->log.next_arrival()});
    } else if (owns(task)) {
      next = std::min(next, restarts_at_[task]);
    }
  }
  return next;
}

bool SimulatedNode::use(std::size_t task, const std::function<void(Node&)>& action) {
  if (node_of(task) == nullptr) return false;
  tasks_[task]->woken = true;
  supervise(task, [&] { action(tasks_[task]->task->node()); });
  return tasks_[task] != nullptr;
}

void SimulatedNode::hear_of_change() {
  changes_at_ = world_.clock.now() + world_.random.up_to(2 * world_.schedule.checkpoint_every);
}

const Node* SimulatedNode::node_of(std::size_t task) const {
  return tasks_[task] && owns(task) ? &tasks_[task]->task->node() : nullptr;
}

}  // namespace tidegate
