#include "runtime/node/node.hpp"

#include <fmt/core.h>

#include <thread>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/output/committed_lines.hpp"
#include "connectors/output/pipe_outputs.hpp"
#include "runtime/checkpoint/output_recovery.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/monitor/monitor.hpp"
#include "runtime/node/uptime.hpp"
#include "runtime/repair/repairs.hpp"

namespace tidegate {

Node::~Node() = default;

void Node::drain() {
  gate_->drain();
  feeder_->collect();
}

void Node::step() {
  const bool runs_actors = options_.scheduling.threads == 0;
  std::vector<AnswerBatch> fetched = stores_->take_answers();
  for (std::size_t router = 0; router < fetched.size(); ++router) {
    if (!fetched[router].answers.empty()) gate_->answer(router, std::move(fetched[router]));
  }
  if (committer_->is_full()) {
    checkpointer_->wait();
    start_checkpoint();
  }
  watch_outputs();
  feeder_->collect();
  for (std::uint64_t before = feeder_->chunks_delivered();; before = feeder_->chunks_delivered()) {
    feeder_->feed();
    if (runs_actors) drain();
    if (std::exchange(has_unasked_, false)) {
      // Restored triggers ask after the rows of the first instant, as any other trigger would.
      for (std::size_t router = 0; router < topology_->options.shards; ++router) gate_->tick(router);
      if (runs_actors) drain();
    }
    // A task has its inbox to look after.
    if (!runs_actors || !options_.feeder.paced || options_.gate.task) break;
    if (feeder_->chunks_delivered() == before) break;
  }
  repairs_->step();
  // A checkpoint, a repair or the machine may have held this thread up, while what triggers wait for came.
  const auto moment = std::chrono::steady_clock::now();
  if (moment - std::exchange(stepped_at_, moment) > std::chrono::seconds{1} && feeder_->is_paced() &&
      !environment_.simulated)
    feeder_->on_thread_stall();
  // Rows, then triggers, then deadlines.
  if (const ArrivalTime now = environment_.clock.now(); feeder_->status().next_deadline <= now) {
    shared_status_->postpone_triggers(feeder_->postponed_triggers());
    for (const std::size_t router : shared_status_->take_overdue(now)) gate_->tick(router);
    if (runs_actors) gate_->drain();
    feeder_->collect();
  }
  if (feeder_->all_ended()) drain();
  if (feeder_->status().held >= topology_->plan.limits.held_triggers_hard) check_limit();
  stores_->step(*gate_, feeder_->all_ended());
  for (std::size_t source = 0; source < sources_.size(); ++source)
    feeder_->set_backpressure(source, stores_->needs_backpressure(source));
  monitor_->step();
}

void Node::watch_outputs() {
  pipes_->step();
  feeder_->set_backpressure(pipes_->is_full());
  // Each write looks at its file too, but a quiet node may not write for long.
  const auto now = std::chrono::steady_clock::now();
  if (now < next_file_check_) return;
  next_file_check_ = now + std::chrono::milliseconds{200};
  for (const auto& output : outputs_) {
    if (output) output->check_intact();
  }
}

bool Node::wait_for_pipes() {
  if (!pipes_->is_full()) return false;
  std::this_thread::sleep_for(std::chrono::milliseconds{5});
  watch_outputs();
  monitor_->step();
  return true;
}

std::size_t Node::unwritten_lines() const {
  return pipes_->unwritten_lines();
}

std::map<std::string, Manifest::Lateness> Node::lateness() const {
  std::map<std::string, Manifest::Lateness> all;
  for (std::size_t source = 0; options_.gate.backfill && source < sources_.size(); ++source) {
    const std::string& name = topology_->plan.sources[source].name;
    const RecordCounts& counts = feeder_->sources()[source].counts;
    const auto earlier = earlier_lateness_.contains(name) ? earlier_lateness_.at(name) : Manifest::Lateness{};
    all[name] = {earlier.records + counts.used, earlier.late + counts.late,
                 std::max(earlier.greatest_disorder, counts.greatest_disorder)};
  }
  return all;
}

ArrivalTime Node::next_step() const {
  return std::min(
      {feeder_->status().next_deadline, feeder_->next_idle(), monitor_->next_step(), repairs_->next_step()});
}

void Node::check_limit() {
  drain();
  const RouterStatus& status = feeder_->status();
  const std::size_t limit = topology_->plan.limits.held_triggers_hard;
  // What a task waits for, another may yet read.
  if (status.held < limit || options_.gate.task) return;
  // Unless the clock is virtual, pausing helps as long as a deadline or another source can release some.
  if (options_.feeder.paced && (status.next_deadline != ArrivalTime::max() || !feeder_->pacer().stuck_need()))
    return;
  const Plan& plan = topology_->plan;
  const Need& need = topology_->needs[feeder_->pacer().most_open_need()];
  throw Failure(fmt::format(
      "{} triggers are held, and `limits.held_triggers_hard` is {}: most wait for the need `{}` of `{}`. "
      "Make the watermark of `{}` move (`out_of_order`, or watermark records), shorten the `timeout`, or "
      "raise the limit.",
      status.held, limit, need.plan->name, plan.triggers[need.trigger].name, plan.sources[need.source].name));
}

void Node::discover(std::size_t source) {
  auto readers = sources_[source]->discover();
  if (readers.empty()) return;
  drain();
  const SourceProgress& progress = feeder_->sources()[source].progress;
  // A source that has ended has promised that nothing more will come.
  if (progress.ended()) return;
  const Watermarks start = progress.watermarks();
  std::size_t number = feeder_->partition_count(source);
  for (auto& reader : readers) {
    if (reader)
      log_info("{} is the new partition {} of `{}`", reader->name(), number,
               topology_->plan.sources[source].name);
    ++number;
    gate_->add_partition(source, {.watermarks = start, .start = start});
    feeder_->add_partition(source, std::move(reader),
                           {.quiet_since = environment_.clock.now(), .watermarks = start});
    // One by one, since a partition that is known only by its gap would pull the watermark back.
    feeder_->deliver_progress();
    drain();
  }
  if (store_) checkpoint_now();
}

bool Node::has_ended() const {
  return feeder_->all_ended() && feeder_->status().held == 0 && !finalizer_->keeps_going() &&
         !stores_->has_backlog();
}

void Node::end_sources() {
  feeder_->end_all();
  drain();
}

std::vector<std::string> Node::cursors() const {
  std::vector<std::string> all;
  for (const InputPartition& partition : feeder_->partitions()) all.push_back(partition.reader->cursor());
  return all;
}

Checkpointer::Checkpoint Node::take_checkpoint(Snapshot first) {
  Checkpointer::Checkpoint checkpoint{++manifest_.number, std::chrono::steady_clock::now(), std::move(first)};
  // With no message under way, every actor, reader and output belongs to one cut.
  drain();
  saved_activity_ = {feeder_->chunks_delivered(), feeder_->status().decided};
  if (committer_->needs_checkpoints()) committer_->cut(cursors());
  finalizer_->cut(*feeder_, *repairs_, checkpoint.number, checkpoint.snapshot);
  stores_->cut(checkpoint.snapshot);
  if (!store_) return checkpoint;
  Snapshot changes = gate_->snapshot(feeder_->horizons(), manifest_.stopped && options_.compact_at_stop);
  shared_status_->throw_if_failed();
  std::move(changes.begin(), changes.end(), std::back_inserter(checkpoint.snapshot));
  repairs_->save(checkpoint.snapshot);

  const Plan& plan = topology_->plan;
  manifest_.taken_at = environment_.simulated ? environment_.clock.now() : WallClock::system_date();
  manifest_.clock = environment_.clock.now();
  if (!environment_.simulated && !manifest_.recorded) {
    manifest_.date = feeder_->date();
    manifest_.uptime = read_uptime();
  }
  manifest_.lateness = lateness();
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    manifest_.sources[plan.sources[source].name].cursors.resize(feeder_->partition_count(source));
  }
  for (const InputPartition& partition : feeder_->partitions()) {
    manifest_.sources[plan.sources[partition.source].name].cursors[partition.number] =
        partition.reader->cursor();
  }
  for (std::size_t trigger = 0; trigger < plan.triggers.size(); ++trigger) {
    manifest_.triggers[plan.triggers[trigger].name].held = feeder_->status().triggers[trigger].held;
  }
  const std::vector<Destination> destinations = destinations_of(plan);
  for (std::size_t output = 0; output < outputs_.size(); ++output) {
    if (!outputs_[output] || !outputs_[output]->is_stored()) continue;
    outputs_[output]->check_intact();
    manifest_.outputs[destinations[output].name] = mark_output(*outputs_[output], destinations[output].path);
  }
  if (corrections_) corrections_->cut(checkpoint.snapshot);
  pipes_->save(checkpoint.snapshot);
  monitor_->save(checkpoint.snapshot);
  checkpoint.snapshot.push_back(manifest_.write());
  return checkpoint;
}

void Node::checkpoint_now(Snapshot first) {
  checkpointer_->wait();
  checkpointer_->commit(take_checkpoint(std::move(first)));
  shared_status_->throw_if_failed();
}

bool Node::checkpoint() {
  if (!checkpointer_ || checkpointer_->busy()) return false;
  feeder_->collect();
  // A task's state also changes by what the others send.
  if (!options_.gate.task && !(store_ && monitor_->is_unsaved()) && !stores_->is_unsaved() &&
      !(corrections_ && corrections_->has_changed()) && !pipes_->is_unsaved() &&
      saved_activity_ == std::pair(feeder_->chunks_delivered(), feeder_->status().decided)) {
    if (committer_->needs_checkpoints()) committer_->commit_offsets(cursors());
    return true;
  }
  if (monitor_->should_defer_checkpoint()) return false;
  start_checkpoint();
  return true;
}

void Node::start_checkpoint() {
  if (environment_.simulated) return checkpoint_now();
  checkpointer_->commit_in_background(take_checkpoint({}));
  // The receipts that this took would have woken the driver.
  environment_.wake();
}

Counters Node::stop() {
  repairs_->stop(!store_ || has_ended());
  drain();
  stores_->finish(*gate_);
  monitor_->finish();
  drain();
  pipes_->finish(store_ != nullptr, environment_.stop_requested);
  manifest_.stopped = true;
  if (checkpointer_) checkpoint_now();
  // The last corrections are written after that checkpoint, and synced by this one.
  if (corrections_ && corrections_->has_changed()) checkpoint_now();
  close_outputs(output_start(nullptr), outputs_, manifest_.number);
  committer_->finish();
  finalizer_->finish();
  return gate_->counters();
}

}  // namespace tidegate
