#include "scenarios/cluster/cluster_simulation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "messages/admin_response.hpp"
#include "runtime/repair/repair_goal.hpp"
#include "runtime/repair/repairs.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {

ClusterSimulation::ClusterSimulation(const Scenario& scenario, const Schedule& schedule)
    : SimulatedRun(scenario, schedule), world_(scenario, schedule) {
  std::size_t nodes = schedule.cluster.nodes;
  for (const ClusterStep& step : schedule.cluster.steps) nodes = std::max(nodes, step.node.value_or(0) + 1);
  for (std::size_t node = 0; node < nodes; ++node) {
    SimulatedNode& host =
        hosts_.emplace_back(world_, node, fmt::format("{}/node-{}", state_.path(), node + 1));
    if (node < schedule.cluster.nodes) host.apply({.kind = ClusterStep::Kind::start});
  }
}

std::vector<const Node*> ClusterSimulation::nodes() const {
  std::vector<const Node*> all;
  for (std::size_t task = 0; task < world_.schedule.cluster.tasks; ++task) {
    const std::optional<std::size_t> owner = world_.group.owner(task);
    const Node* node = owner ? hosts_[*owner].node_of(task) : nullptr;
    if (node == nullptr) return {};
    all.push_back(node);
  }
  return all;
}

ArrivalTime ClusterSimulation::next_instant() const {
  const Scenario& script = world_.scenario;
  ArrivalTime next =
      std::min({arrivals_[next_arrival_], world_.group.next_expiry(), world_.links.next_arrival(),
                time_of(world_.schedule.cluster.steps, next_step_), time_of(script.repairs, next_repair_)});
  // An operation that is overdue is tried again whenever anything else happens.
  if (next_operation_ < script.operations.size() && script.operations[next_operation_].at > now())
    next = std::min(next, script.operations[next_operation_].at);
  for (const SimulatedNode& host : hosts_) next = std::min(next, host.next_instant());
  return std::max(next, now());
}

void ClusterSimulation::apply(const ClusterStep& step) {
  using Kind = ClusterStep::Kind;
  Trace::Mark& mark =
      add_mark({step.label, step.at, step.end.finite() ? std::optional(step.end) : std::nullopt,
                step.kind > Kind::stop});
  if (step.kind < Kind::freeze) (step.kind == Kind::start ? mark.starts : mark.ends) = step.node.value_or(0);
  if (step.kind <= Kind::freeze) hosts_[step.node.value_or(0)].apply(step);
}

bool ClusterSimulation::use(std::size_t task, const std::function<void(Node&)>& action) {
  const std::optional<std::size_t> owner = world_.group.owner(task);
  return owner && !hosts_[*owner].is_disconnected() && hosts_[*owner].use(task, action);
}

/// A step that finds the first task down is lost, as the command would fail.
void ClusterSimulation::repair(const ScriptedRepair& asked) {
  RepairReport report{.refusal = "the first task does not answer"};
  use(coordinating_task, [&](Node& node) { report = node.repairs().handle(asked.request); });
  mark_repair(asked, report);
}

bool ClusterSimulation::operate(const Operation& operation) {
  const std::vector<const Node*> all = nodes();
  const auto is_current = [&](const Node* node) {
    return node->topology().options.version() == world_.changes.size();
  };
  if (all.empty() || !std::ranges::all_of(all, is_current) ||
      std::ranges::any_of(hosts_, &SimulatedNode::is_disconnected))
    return false;
  add_mark({operation.label, now()});
  if (operation.kind != Operation::Kind::erase) {
    change_pipeline(operation.plan);
    return true;
  }
  erasures_.first_began = std::min(erasures_.first_began, now());
  for (const ErasureRequest::Step step : RunErasures::steps) {
    const auto take_step = [&](Node& node) {
      node.handle({.kind = AdminRequest::Kind::erase, .erasure = {step, operation.field, operation.value}});
      erasures_.all = node.topology().options.erasures;
    };
    for (std::size_t task = 0; task < all.size(); ++task) {
      if (!use(task, take_step)) return false;
    }
  }
  return true;
}

void ClusterSimulation::change_pipeline(std::size_t plan) {
  std::vector<TaskManifest> manifests;
  for (std::size_t task = 0; task < world_.schedule.cluster.tasks; ++task)
    use(task, [&](Node& node) {
      manifests.push_back(node.handle({.kind = AdminRequest::Kind::manifest}).manifests.front());
    });
  const Manifest saved = cluster::joined_manifest(manifests);
  const std::vector<Plan>& plans = world_.scenario.plans;
  const Redeployment redeployment(saved, Manifest::describe(plans[plan], {.shards = saved.shards}),
                                  [](const std::string& /*cursor*/) { return true; });
  if (const std::string refusal = redeployment.refusal(); !refusal.empty()) throw Failure(refusal);
  world_.changes.push_back(cluster::next_change(world_.changes, plans[world_.plan], plans[plan], saved,
                                                redeployment, /*shares_rows=*/true));
  world_.plan = plan;
  std::ranges::for_each(hosts_, &SimulatedNode::hear_of_change);
}

void ClusterSimulation::run_instant(ArrivalTime now) {
  world_.clock.advance_to(now);
  const std::vector<ClusterStep>& steps = world_.schedule.cluster.steps;
  while (next_step_ < steps.size() && steps[next_step_].at <= now) apply(steps[next_step_++]);
  world_.group.expire(now);
  if (arrivals_[next_arrival_] <= now) std::ranges::for_each(hosts_, &SimulatedNode::wake_all);
  while (arrivals_[next_arrival_] <= now) ++next_arrival_;
  // This pass comes before the rounds' own, since a node that rejoins takes tasks from nodes earlier in the
  // list, which must then hand them over.
  std::ranges::for_each(hosts_, &SimulatedNode::follow_group);

  const Scenario& script = world_.scenario;
  while (next_repair_ < script.repairs.size() && script.repairs[next_repair_].at <= now)
    repair(script.repairs[next_repair_++]);
  while (next_operation_ < script.operations.size() && script.operations[next_operation_].at <= now &&
         operate(script.operations[next_operation_]))
    ++next_operation_;
  constexpr std::size_t most_rounds = 100'000;
  bool has_worked = true;
  for (std::size_t round = 0; has_worked || world_.links.next_arrival() <= now; ++round) {
    ensure(round < most_rounds, "the tasks keep each other busy, and nothing comes of it");
    std::ranges::for_each(hosts_, &SimulatedNode::follow_group);
    while (std::optional<SimulatedLinks::Message> message = world_.links.take(now)) {
      SimulatedNode& host = hosts_[message->node];
      host.receive(std::move(*message));
    }
    has_worked = false;
    for (SimulatedNode& host : hosts_) has_worked |= host.work();
  }
  if (!on_instant) return;
  if (const std::vector<const Node*> all = nodes(); !all.empty()) on_instant(*all.front());
}

void ClusterSimulation::run_through(ArrivalTime end) {
  for (ArrivalTime next = next_instant(); next <= end; next = next_instant()) run_instant(next);
  world_.clock.advance_to(end);
}

template <class Condition>
bool ClusterSimulation::run_until(Condition condition, ArrivalTime limit) {
  // A row may pass a table stage, a shard and a publisher, and wait for a commit and a slow inbox before
  // each.
  const Duration lasting = 4 * (world_.schedule.checkpoint_every + std::chrono::milliseconds{300});
  for (ArrivalTime since = now(); now() < since + lasting;) {
    run_through(now() + world_.schedule.checkpoint_every);
    const std::vector<const Node*> all = nodes();
    const bool is_steady = !all.empty() && std::ranges::none_of(hosts_, &SimulatedNode::is_disconnected);
    if (is_steady && std::ranges::all_of(all, condition)) continue;
    if (now() > limit) return false;
    since = now();
  }
  return true;
}

void ClusterSimulation::finish() {
  const ClusterScript& cluster = world_.schedule.cluster;
  ArrivalTime last = arrivals_.size() > 1 ? arrivals_[arrivals_.size() - 2] : now();
  for (const ClusterStep& step : cluster.steps) last = std::max({last, step.at, step.end});
  for (const ScriptedRepair& asked : world_.scenario.repairs) last = std::max(last, asked.at);
  for (const Operation& operation : world_.scenario.operations) last = std::max(last, operation.at);
  run_through(last);

  Duration time_limit =
      cluster.session_timeout * 2 + world_.schedule.checkpoint_every * 20 + std::chrono::seconds{30};
  for (const TriggerPlan& trigger : world_.scenario.plans.front().triggers) {
    if (trigger.timeout != forever) time_limit += trigger.timeout;
  }
  const auto has_no_deadline = [&](const Node* node) {
    return next_operation_ == world_.scenario.operations.size() &&
           node->topology().options.version() == world_.changes.size() &&
           node->feeder().status().next_deadline >= last + world_.schedule.last_wait;
  };
  if (!run_until(has_no_deadline, now() + time_limit)) throw Failure("the cluster does not come to rest");
  world_.closed = true;
  std::ranges::for_each(hosts_, &SimulatedNode::wake_all);
  run_instant(now());
  if (!run_until([](const Node* node) { return node->has_ended(); }, now() + time_limit))
    throw Failure("triggers are held after every source has ended");
}

}  // namespace tidegate
