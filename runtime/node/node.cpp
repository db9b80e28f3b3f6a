#include "runtime/node/node.hpp"

#include <algorithm>
#include <thread>

#include "base/memory_budget.hpp"
#include "messages/admin_response.hpp"
#include "runtime/node/node_parts.hpp"
#include "runtime/node/node_requests.hpp"
#include "runtime/node/node_startup.hpp"
#include "runtime/node/rule_change.hpp"

namespace tidegate {

Node::Node(Plan plan, NodeOptions options, Environment environment, const StartClock& start_clock)
    : parts_(start_node(std::move(plan), std::move(options), std::move(environment), start_clock)) {}

Node::~Node() = default;

void Node::step() {
  deliver_store_answers();
  if (std::ranges::any_of(parts_->sinks, &Sink::is_full) || has_too_much_unsaved()) start_checkpoint();
  if (const auto& budget = topology().options.memory; budget && !parts_->environment.simulated)
    budget->watch();
  poll_sinks();
  // At each instant rows come first, then triggers, then deadlines.
  read_input();
  parts_->repairs->step();
  fire_deadlines();
  if (feeder().all_ended()) feeder().drain();
  feeder().enforce_hard_limit();
  poll_stores();
  parts_->monitor->step();
  // Where this thread runs the actors, an alert's line has just been written, or has failed to be.
  parts_->shared_status->throw_if_failed();
}

bool Node::has_too_much_unsaved() const {
  // What input adds to a checkpoint is in memory three times: for the next, for this one, and in LMDB.
  const auto& budget = topology().options.memory;
  return budget && unsaved_bytes() > budget->passing_bytes() / 5 && takes_checkpoints();
}

bool Node::runs_actors() const {
  return parts_->options.scheduling.threads == 0;
}

void Node::deliver_store_answers() {
  std::vector<AnswerBatch> fetched = parts_->stores->take_answers();
  for (std::size_t router = 0; router < fetched.size(); ++router) {
    if (!fetched[router].answers.empty()) gate().answer(router, std::move(fetched[router]));
  }
}

/// Returns whether a sink has no room.
bool Node::poll_sinks() {
  for (Sink* sink : parts_->sinks) sink->poll();
  const bool is_full = std::ranges::any_of(parts_->sinks, &Sink::has_backpressure);
  feeder().set_backpressure(is_full);
  parts_->shared_status->set_outputs_full(is_full);
  return is_full;
}

void Node::read_input() {
  // A task reads once for each step, since it has its inbox to read too.
  const bool reads_all = runs_actors() && feeder().is_paced() && !topology().options.task;
  feeder().collect();
  // Anything shorter is the machine's usual delay.
  constexpr Duration shortest_pause = std::chrono::milliseconds{250};
  const ArrivalTime now = parts_->environment.clock.now();
  const bool is_timed = feeder().is_paced() && !parts_->environment.simulated && !is_first_step_;
  const Duration paused = is_timed ? now - read_at_ - slept_ : Duration{0};
  feeder().set_paused_for(paused >= shortest_pause ? paused : Duration{0});
  read_at_ = now;
  slept_ = {};
  for (bool goes_on = true; goes_on;) {
    const std::uint64_t before = feeder().chunks_delivered();
    feeder().feed();
    if (runs_actors()) feeder().drain();
    if (std::exchange(is_first_step_, false)) {
      // Restored triggers ask after the rows of the first instant, as any other trigger would.
      for (std::size_t router = 0; router < topology().options.shards; ++router) gate().tick(router);
      if (runs_actors()) feeder().drain();
    }
    goes_on = reads_all && feeder().chunks_delivered() != before;
  }
}

void Node::fire_deadlines() {
  // A checkpoint, a repair or the machine may have stalled this thread while what triggers wait for arrived.
  const auto moment = std::chrono::steady_clock::now();
  const bool has_stalled = moment - std::exchange(stepped_at_, moment) > std::chrono::seconds{1};
  if (has_stalled && feeder().is_paced() && !parts_->environment.simulated) feeder().on_thread_stall();

  const ArrivalTime now = parts_->environment.clock.now();
  if (feeder().status().next_deadline > now) return;
  parts_->shared_status->postpone_triggers(feeder().postponed_triggers());
  for (const std::size_t router : parts_->shared_status->take_overdue(now)) gate().tick(router);
  if (runs_actors()) gate().drain();
  feeder().collect();
}

void Node::poll_stores() {
  parts_->stores->step(gate(), feeder().all_ended());
  for (std::size_t source = 0; source < sources().size(); ++source)
    feeder().set_backpressure(source, stores().needs_backpressure(source));
}

bool Node::wait_for_sinks() {
  if (std::ranges::none_of(parts_->sinks, &Sink::has_backpressure)) return false;
  std::this_thread::sleep_for(std::chrono::milliseconds{5});
  poll_sinks();
  parts_->monitor->step();
  return true;
}

ArrivalTime Node::next_step() const {
  return std::min({feeder().status().next_deadline, feeder().next_idle(), feeder().next_promise(),
                   parts_->monitor->next_step(), parts_->repairs->next_step()});
}

void Node::discover(std::size_t source) {
  // Outputs name partitions by number, so the new numbers are saved before anything is read.
  if (feeder().add_new_partitions(source, sources()[source]->discover()) && parts_->store)
    parts_->checkpoints->checkpoint_now();
}

void Node::take_rules(const Plan& changed) {
  change_rules(*parts_, changed);
}

AdminResponse Node::handle(const AdminRequest& request) {
  return handle_for_node(*parts_, request);
}

const SavedState* Node::saved_state() const {
  return parts_->store.get();
}

bool Node::has_ended() const {
  return feeder().all_ended() && feeder().status().held == 0 &&
         std::ranges::none_of(parts_->sinks, &Sink::has_pending_work);
}

void Node::end_sources() {
  feeder().end_all();
  feeder().drain();
}

bool Node::checkpoint() {
  CheckpointCoordinator& checkpoints = *parts_->checkpoints;
  if (!checkpoints.is_needed() || checkpoints.is_busy()) return false;
  feeder().collect();
  // A task's state also changes by what the other tasks send.
  if (!topology().options.task && !checkpoints.has_changes()) {
    checkpoints.commit_offsets();
    return true;
  }
  if (parts_->monitor->should_defer_checkpoint()) return false;
  start_checkpoint();
  return true;
}

void Node::checkpoint_now() {
  parts_->checkpoints->checkpoint_now();
}

void Node::start_checkpoint() {
  if (parts_->environment.simulated) return parts_->checkpoints->checkpoint_now();
  parts_->checkpoints->checkpoint_in_background();
  // The cut has taken receipts that would have woken the driving thread.
  parts_->environment.wake();
}

Counters Node::stop() {
  parts_->repairs->stop(!parts_->store || (has_ended() && !topology().options.task));
  feeder().drain();
  // Both may still send lines to the sink actor.
  parts_->stores->drain_queues(gate());
  parts_->monitor->finish();
  feeder().drain();
  parts_->checkpoints->finish();
  return gate().counters();
}

std::uint64_t Node::unsaved_bytes() const {
  return parts_->checkpoints->unsaved_bytes();
}

bool Node::has_changes() const {
  return parts_->checkpoints->has_changes();
}

bool Node::awaits_commit() const {
  return parts_->committer->awaits_commit();
}

bool Node::takes_checkpoints() const {
  return parts_->checkpoints->is_needed();
}

std::size_t Node::unwritten_lines() const {
  return parts_->files->pipes().unwritten_lines();
}

std::map<std::string, Manifest::Lateness> Node::lateness() const {
  return parts_->manifest->lateness(feeder());
}

const Topology& Node::topology() const {
  return *parts_->topology;
}

const Feeder& Node::feeder() const {
  return *parts_->feeder;
}

Feeder& Node::feeder() {
  return *parts_->feeder;
}

Gate& Node::gate() {
  return *parts_->gate;
}

const Finalizer& Node::finalizer() const {
  return *parts_->finalizer;
}

Landing& Node::landing() const {
  return *parts_->landing;
}

const Stores& Node::stores() const {
  return *parts_->stores;
}

Repairs& Node::repairs() const {
  return *parts_->repairs;
}

const std::vector<std::unique_ptr<SourceReader>>& Node::sources() const {
  return parts_->sources;
}

}  // namespace tidegate
