#include "scenarios/world/simulation.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "messages/admin_response.hpp"
#include "runtime/repair/repairs.hpp"
#include "scenarios/world/memory_source.hpp"

namespace tidegate {

Simulation::Simulation(const Scenario& scenario, const Schedule& schedule)
    : SimulatedRun(scenario, schedule),
      scenario_(scenario),
      schedule_(schedule),
      disk_(clock_, schedule.chaotic ? std::optional(Random(schedule.seed, "disk")) : std::nullopt),
      wanted_(scenario.starts_running),
      start_at_(scenario.start) {
  clock_.advance_to(scenario.start);
}

ArrivalTime Simulation::next_event() const {
  const ArrivalTime operation = std::max(time_of(scenario_.operations, next_operation_), now());
  const ArrivalTime own = node_ ? operation : wanted_ ? start_at_ : ArrivalTime::max();
  return std::min({arrivals_[next_arrival_], time_of(scenario_.steps, next_step_),
                   time_of(schedule_.faults, next_fault_), time_of(scenario_.repairs, next_repair_), own});
}

ArrivalTime Simulation::next_instant() const {
  return node_ ? std::min({next_event(), node_->next_step(), checkpoint_at_}) : next_event();
}

void Simulation::run_through(ArrivalTime end) {
  for (ArrivalTime next = next_instant(); next <= end; next = next_instant()) run_instant(next);
  clock_.advance_to(end);
}

void Simulation::finish() {
  do {
    for (ArrivalTime scripted = now();; run_instant(next_instant())) {
      if (next_event() != ArrivalTime::max()) {
        scripted = next_event();
      } else if (!node_ || node_->feeder().status().next_deadline >= scripted + schedule_.last_wait) {
        break;
      }
    }
    closed_ = true;
    supervise([&] {
      step();
      // Parked triggers learn of the end when they next ask.
      for (const ArrivalTime limit = now() + std::chrono::minutes{10};
           node_->feeder().status().next_deadline < limit; step())
        clock_.advance_to(std::max(now(), node_->feeder().status().next_deadline));
      ensure(node_->has_ended(), "input was left unread");
      ensure(node_->feeder().status().held == 0, "triggers are held after every source has ended");
      node_->stop();
    });
  } while (!node_);
}

void Simulation::run_instant(ArrivalTime now) {
  // Parked triggers come back a block at a time, and a block may hold only one.
  constexpr std::size_t max_repeats = 1'000'000;
  repeats_of_instant_ = now > clock_.now() ? 0 : repeats_of_instant_ + 1;
  ensure(repeats_of_instant_ < max_repeats, "a deadline is due, and nothing comes of it");
  clock_.advance_to(now);
  while (arrivals_[next_arrival_] <= now) ++next_arrival_;
  while (time_of(scenario_.steps, next_step_) <= now) apply(scenario_.steps[next_step_++], true);
  while (time_of(schedule_.faults, next_fault_) <= now) apply(schedule_.faults[next_fault_++], false);
  // A step of a repair that finds tidegate down is lost, as the command would fail.
  std::size_t repairs = next_repair_;
  while (time_of(scenario_.repairs, next_repair_) <= now) ++next_repair_;
  if (!node_ && (!wanted_ || now < start_at_)) return;
  supervise([&] {
    if (!node_) start();
    step();
    for (; repairs < next_repair_; ++repairs) repair(scenario_.repairs[repairs]);
    if (checkpoint_at_ == ArrivalTime::max()) {
      const Duration every = schedule_.checkpoint_every;
      checkpoint_at_ = now + (every - (now - scenario_.start) % every) % every;
    }
    if (checkpoint_at_ <= now) {
      checkpoint_at_ = ArrivalTime::max();
      node_->checkpoint();
    }
    if (on_instant) on_instant(*node_);
    if (time_of(scenario_.operations, next_operation_) <= now) operate(scenario_.operations[next_operation_]);
  });
}

void Simulation::apply(const ProcessStep& step, bool scripted) {
  using Kind = ProcessStep::Kind;
  Trace::Mark& mark =
      add_mark({step.label, step.at, step.end.finite() ? std::optional(step.end) : std::nullopt,
                step.kind > Kind::stop});
  if (step.kind < Kind::bad_writes) (step.kind < Kind::stop ? mark.starts : mark.ends) = 0;
  if (step.kind == Kind::bad_writes) return disk_.fail_writes_until(step.end);
  if (step.kind == Kind::bad_syncs) return disk_.fail_syncs_until(step.end);
  if (step.kind == Kind::stop || step.kind == Kind::redeploy) stop();
  kill();
  if (step.kind == Kind::power_loss) disk_.lose_power();
  if (step.kind == Kind::redeploy) deployment_ = step;
  if (step.kind == Kind::backfill) backfills_ = closed_ = true;
  if (scripted) wanted_ = step.kind < Kind::stop;
  start_at_ = std::max(start_at_, scripted ? step.at : step.end);
}

void Simulation::start() {
  Plan plan = scenario_.plans[deployment_.plan];
  plan.limits.held_triggers = schedule_.held_triggers.value_or(plan.limits.held_triggers);
  NodeOptions options = schedule_.node;
  options.state = state_.path();
  options.allow_state_loss = deployment_.allow_state_loss;
  options.gate.backfill = backfills_;
  options.gate.is_live = options.gate.publish_watermarks = !backfills_;
  options.scheduling.seed = Random(schedule_.seed, "actors", starts_++).next();
  Environment environment = simulated_environment(scenario_, schedule_.logs, clock_, disk_, closed_);
  environment.wake = [this] { woken_ = true; };
  disk_.attach(deployment_.plan);
  node_ = std::make_unique<Node>(std::move(plan), std::move(options), std::move(environment));
}

void Simulation::step() {
  // A paused partition may go on once a deadline has released some triggers.
  do {
    woken_ = false;
    node_->step();
  } while (woken_ && schedule_.node.feeder.paced);
}

void Simulation::repair(const ScriptedRepair& asked) {
  mark_repair(asked, node_->repairs().handle(asked.request));
  step();
}

void Simulation::operate(const Operation& operation) {
  add_mark({operation.label, now()});
  if (operation.kind == Operation::Kind::erase) {
    erasures_.first_began = std::min(erasures_.first_began, now());
    for (const ErasureRequest::Step stage : RunErasures::steps)
      node_->handle(
          {.kind = AdminRequest::Kind::erase, .erasure = {stage, operation.field, operation.value}});
    erasures_.all = node_->topology().options.erasures;
  } else if (operation.kind == Operation::Kind::apply) {
    node_->stop();
    deployment_.plan = operation.plan;
    kill();
  } else {
    // What has been decided is written under the old plan.
    node_->checkpoint();
    disk_.attach(deployment_.plan = operation.plan);
    node_->take_rules(scenario_.plans[operation.plan]);
  }
  ++next_operation_;
}

void Simulation::stop() {
  if (node_) supervise([&] { node_->stop(); });
}

void Simulation::kill() {
  disk_.detach();
  node_.reset();
  checkpoint_at_ = ArrivalTime::max();
}

template <class Action>
void Simulation::supervise(Action action) {
  try {
    action();
    ensure(!disk_.take_failure(), "a disk error went unnoticed");
  } catch (const Failure& failure) {
    const std::optional<ArrivalTime> repaired = disk_.take_failure();
    if (!repaired) throw;
    add_mark({fmt::format("exit 1: {}", failure.what()), now(), std::nullopt, true});
    ++failures_;
    kill();
    start_at_ = std::max(start_at_, *repaired);
  }
}

StoredFiles backfill(const Scenario& scenario, const Plan& plan, const Logs& logs, ArrivalTime now,
                     std::shared_ptr<const PastRun> as_run, Erasures erasures) {
  VirtualClock clock;
  clock.advance_to(now);
  MemoryDisk disk(clock, std::nullopt);
  const bool closed = true;
  NodeOptions options;
  options.gate = {.shards = 1, .backfill = true, .erasures = std::move(erasures)};
  options.as_run = std::move(as_run);
  // Read in one go, the backfill never prunes and sees no watermark before the end, so it shares little code
  // with the run that it checks.
  options.feeder.paced = false;
  Node node(plan, options, simulated_environment(scenario, logs, clock, disk, closed));
  node.step();
  node.stop();
  return disk.files();
}

}  // namespace tidegate
