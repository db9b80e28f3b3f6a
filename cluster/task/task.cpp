#include "cluster/task/task.hpp"

#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <mutex>

#include "actors/feature/row_set_shard.hpp"
#include "actors/gate_parts.hpp"
#include "actors/inspect/pending_request.hpp"
#include "base/failure.hpp"
#include "cluster/task/commit_schedule.hpp"
#include "cluster/task/peer_task.hpp"
#include "cluster/task/task_committer.hpp"
#include "messages/probe.hpp"
#include "plan/derived_sources.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/land/landing.hpp"
#include "runtime/monitor/admin_merge.hpp"
#include "runtime/repair/repairs.hpp"
#include "runtime/repair/task_repairs.hpp"

namespace tidegate::cluster {
namespace {

constexpr std::size_t plenty_of_packets = std::size_t{256} << 10U;

NodeOptions for_task(NodeOptions options) {
  options.write_live = true;
  options.accepts_redeployment = options.gate.version() > 0;
  options.scheduling.threads = 0;
  return options;
}

/// Returns what the node has counted since it started. Its actors' mailboxes must be empty.
TaskCounters counters_of(Node& node, ArrivalTime now) {
  const auto pending =
      std::make_shared<PendingRequest>(AdminRequest{.kind = AdminRequest::Kind::status}, now);
  pending->started = now;
  node.gate().probe([&](Probe& probe) {
    probe.pending = pending;
    return probe.name.starts_with("trigger_router/");
  });
  node.gate().drain();
  AdminResponse response = merge(pending->request, pending->take());
  const std::vector<SourcePlan>& sources = node.topology().plan.sources;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    const RecordCounts& counts = node.feeder().sources()[source].counts;
    response.sources.push_back(
        {sources[source].name, counts.used, counts.late, counts.rejected, counts.duplicates});
  }
  response.finalized = node.finalizer().status();
  return TaskCounters::of(std::move(response));
}

}  // namespace

struct Task::Impl final : RemoteTransport {
  Impl(const Plan& plan, const NodeOptions& options, const Environment& environment, TaskLog& task_log,
       SendToTask sender)
      : topology(plan, options.gate),
        own_task(options.gate.task.value_or(0)),
        clock(environment.clock),
        wake(environment.wake),
        // A commit waits briefly for the brokers to report the partitions' end offsets, so that its shuffle
        // batches can say whether the task has caught up.
        commit_delay(environment.simulated ? Duration{0} : std::chrono::milliseconds{10}),
        // A scenario's state is tiny, so small sizes are needed for it to exercise bases and trimming.
        change_log_sizes(environment.simulated ? ChangeLogSizes{.slack = 1024, .batch = 512, .patched = 96}
                                               : ChangeLogSizes{}),
        log(task_log),
        send_to_task(std::move(sender)),
        horizons(options.gate.shards, std::vector<EventTime>(plan.features.size())) {}

  void send(RemoteMessage remote) override {
    if (shuffle.add(remote)) return;
    PeerTask& peer = peers[remote.task];
    peer.send(std::move(remote));
  }

  std::unique_ptr<Committer> open_committer(SnapshotStore& copy) {
    replicated.emplace(log, copy, change_log_sizes, topology.options.version());
    inbox_offset = replicated->inbox_offset();
    log.open_inbox(inbox_offset);
    auto made = std::make_unique<TaskCommitter>(topology.plan, clock, *replicated, shuffle,
                                                TaskCounters::read(copy), [this] { return take_cut(); });
    committer = made.get();
    return made;
  }

  /// Whether it has something to commit, or may wait for the other tasks' progress.
  bool has_work() {
    const Feeder& feeder = node->feeder();
    Signs now{feeder.chunks_delivered(), feeder.status().decided, feeder.sample_requests()};
    for (const InputPartition& partition : feeder.partitions())
      now.readers.emplace_back(partition.state.idle, partition.state.unreachable);
    const bool has_changed = std::exchange(signs, now) != now;
    return has_changed || node->has_changes() || feeder.status().held > 0 || !started_up_at.finite() ||
           feeder.next_promise() != ArrivalTime::max() || node->repairs().of_task()->is_under_way() ||
           node->repairs().next_step() != ArrivalTime::max();
  }

  void request_commit() {
    node->feeder().resend_all_progress();
    commit_at = std::min(commit_at, clock.now() + commit_delay);
  }

  TaskCommitter::Cut take_cut() {
    // There is no node yet at the first cut, which the node's constructor takes.
    TaskProgress task_progress{.horizons = horizons[own_task], .activity = Activity::starting};
    if (node) {
      task_progress.activity =
          std::exchange(had_work, false) || has_work() ? Activity::busy : Activity::quiet;
      schedule.hear(task_progress.activity);
      const Feeder& feeder = node->feeder();
      task_progress.horizons = feeder.read_horizons();
      for (const auto* partitions : {&feeder.partitions(), &feeder.derived_partitions()}) {
        for (const InputPartition& partition : *partitions) {
          const Progress& progress =
              feeder.sources()[partition.source].progress.partitions()[partition.number];
          task_progress.partitions.emplace_back(partition.source,
                                                schedule.news_in(partition.source, progress));
        }
      }
    }
    commit_at = ArrivalTime::max();
    shuffle_bytes += shuffle.bytes();
    return {shuffle.finish(task_progress), inbox_offset,
            node ? counters_of(*node, clock.now()) : TaskCounters{}};
  }

  ShuffleBatch read_shuffle_batch(const TaskLog::Entry& entry) const {
    try {
      // Only the node knows which row sets its state has kept.
      return ShuffleBatch::read(WireCodec(node->topology(), clock), entry.bytes, started);
    } catch (const Failure& fault) {
      // The row checks also serve restored state, so their messages begin by blaming the state.
      throw Failure(fmt::format("the entry before offset {} of its inbox is not as tidegate wrote it: {}",
                                entry.next,
                                std::string(absl::StripPrefix(fault.what(), "the state is damaged: "))));
    }
  }

  /// Reads a bounded number of shuffle batches into `arrived`. Returns whether the inbox is empty now.
  bool read_inbox(std::vector<RemoteMessage>& arrived) {
    constexpr std::size_t most_bytes = std::size_t{4} << 20U;
    for (std::size_t bytes = 0; bytes < most_bytes;) {
      if (is_outdated) return true;
      const std::optional<TaskLog::Entry> entry = log.receive();
      if (!entry) return true;
      ShuffleBatch batch = read_shuffle_batch(*entry);
      // This task is about to start again with that pipeline, and will then read the batch again.
      is_outdated = batch.version > topology.options.version();
      if (is_outdated) continue;
      if (batch.version == topology.options.version() && batch.sender != own_task) {
        peers[batch.sender].record_shuffle_batch(clock.now());
        for (const auto& [source, progress] : batch.progress.partitions)
          node->feeder().advance_remote_partition(source, progress);
        horizons[batch.sender] = std::move(batch.progress.horizons);
        if (schedule.hear(batch.progress.activity)) request_commit();
      }
      std::ranges::move(batch.messages, std::back_inserter(arrived));
      for (const auto& [row_set, gaps] : batch.gaps)
        node->gate().parts().row_sets[row_set].shards.front()->store().add_gaps(gaps);
      for (const auto& [table, note] : batch.notes)
        table.empty() ? node->repairs().of_task()->receive(note)
                      : node->landing().receive(batch.sender, table, note);
      inbox_offset = entry->next;
      bytes += entry->bytes.size();
    }
    return false;
  }

  /// Keeps history from being pruned past the horizons that other tasks have committed, since after a restart
  /// their held triggers ask again.
  void hold_back_history() {
    std::vector<EventTime> least(topology.features.size(), EventTime::max());
    for (std::size_t feature = 0; feature < least.size(); ++feature) {
      for (std::size_t task = 0; task < horizons.size(); ++task) {
        if (task != own_task) least[feature] = std::min(least[feature], horizons[task][feature]);
      }
      const auto reads_it = [&](const Need& need) { return need.plan->feature == feature; };
      if (std::ranges::any_of(topology.needs, reads_it)) continue;
      const SourceTotals& source = node->feeder().sources()[topology.plan.features[feature].source];
      least[feature] = source.progress.watermarks().leading() - Pacer::unread_history;
    }
    node->feeder().set_remote_horizons(std::move(least));
  }

  void read_packets(std::vector<RemoteMessage>& arrived) {
    std::unique_lock lock(mutex);
    const std::vector<std::string> messages = std::exchange(received, {});
    taken_bytes = std::exchange(received_bytes, 0);
    lock.unlock();
    for (const std::string& message : messages) {
      const Packet packet = Packet::decode(message);
      if (packet.task / peers.size() == topology.options.version())
        peers[packet.task % peers.size()].receive(packet, clock.now(), arrived);
    }
  }

  void hand_to_actors(std::vector<RemoteMessage> arrived) const {
    if (arrived.empty()) return;
    const std::vector<EventTime> limits = node->feeder().horizons();
    // Released answers go first, or the horizons that came with them would let their history be pruned.
    std::ranges::stable_partition(arrived, [](const RemoteMessage& remote) {
      return std::holds_alternative<ReleasedAnswers>(remote.message);
    });
    for (RemoteMessage& remote : arrived) {
      const EventTime horizon = limits[remote.feature];
      node->gate().receive(std::move(remote), horizon);
    }
  }

  /// Whether the start-up backlog is over: this task has read what its own partitions held when it started,
  /// and every partition of a feature's source is known to have been read as far as it went then.
  bool has_started_up() const {
    const Feeder& feeder = node->feeder();
    for (std::size_t index = 0; index < ends_at_start.size(); ++index) {
      const InputPartition& partition = feeder.partitions()[index];
      if (!partition.state.ended && partition.reader->consumed() < ends_at_start[index]) return false;
    }
    return std::ranges::all_of(topology.plan.features, [&](const FeaturePlan& feature) {
      return feeder.sources()[root_source(topology.plan, feature.source)].progress.read_through() >= started;
    });
  }

  void send_packets() {
    const ArrivalTime now = clock.now();
    for (std::size_t task = 0; task < peers.size(); ++task) {
      for (std::string& packet : peers[task].flush(now)) send_to_task(task, std::move(packet));
    }
  }

  /// A change in one of these is work.
  struct Signs {
    std::uint64_t chunks = 0;
    std::uint64_t decided = 0;
    std::uint64_t sample_requests = 0;
    std::vector<std::pair<bool, bool>> readers;
    friend bool operator==(const Signs&, const Signs&) = default;
  };

  const Topology topology;
  std::size_t own_task;
  const Clock& clock;
  std::function<void()> wake;
  Duration commit_delay;
  ChangeLogSizes change_log_sizes;
  TaskLog& log;
  SendToTask send_to_task;
  WireCodec codec{topology, clock};
  ShuffleWriter shuffle{codec};
  std::deque<PeerTask> peers;
  std::vector<std::vector<EventTime>> horizons;  ///< The last committed horizon, for each task and feature.
  std::int64_t inbox_offset = 0;
  bool is_outdated = false;  ///< Its inbox goes on with a later version of the pipeline.
  ArrivalTime started = clock.now();
  ArrivalTime caught_up_at = started;
  ArrivalTime started_up_at = ArrivalTime::max();
  /// For each of the feeder's partitions, its end when the task started.
  std::vector<std::uint64_t> ends_at_start;
  ArrivalTime commit_at = ArrivalTime::max();
  CommitSchedule schedule;
  Signs signs;
  bool had_work = false;  ///< Since the last cut.
  std::uint64_t shuffle_bytes = 0;
  std::mutex mutex;
  std::vector<std::string> received;
  std::size_t received_bytes = 0;
  std::size_t taken_bytes = 0;  ///< By the last step.
  bool is_gathering = false;    ///< A few packets do not wake the driving thread.
  std::optional<ReplicatedState> replicated;
  const TaskCommitter* committer = nullptr;  ///< The node owns it.
  std::unique_ptr<Node> node;
};

Task::Task(Plan plan, NodeOptions options, Environment environment, TaskLog& log, SendToTask send_to_task)
    : impl_(std::make_unique<Impl>(plan, options, environment, log, std::move(send_to_task))) {
  Impl& impl = *impl_;
  environment.transport = &impl;
  environment.send_note = [&impl](std::size_t task, std::string_view table, std::string_view note) {
    impl.shuffle.add_note(task, table, note);
  };
  // The partitions of other tasks have no cursors here.
  environment.can_rewind = [can_rewind = environment.can_rewind](const std::string& cursor) {
    return cursor.empty() || can_rewind(cursor);
  };
  environment.open_committer = [&impl](SnapshotStore& copy) { return impl.open_committer(copy); };
  impl.node = std::make_unique<Node>(std::move(plan), for_task(std::move(options)), std::move(environment));
  // The node's constructor has committed once, so this offset is greater than any earlier owner's, as an
  // incarnation must be.
  const auto start = static_cast<std::uint64_t>(impl.replicated ? impl.replicated->change_offset() : 0);
  while (impl.peers.size() < impl.horizons.size()) impl.peers.emplace_back(impl.codec, impl.own_task, start);
  for (const InputPartition& partition : impl.node->feeder().partitions())
    impl.ends_at_start.push_back(partition.reader->available());
}

Task::~Task() = default;

Node& Task::node() {
  return *impl_->node;
}

void Task::receive(std::string message) {
  std::unique_lock lock(impl_->mutex);
  impl_->received_bytes += message.size();
  impl_->received.push_back(std::move(message));
  const bool wakes = !impl_->is_gathering || impl_->received_bytes >= plenty_of_packets;
  lock.unlock();
  if (wakes) impl_->wake();
}

void Task::gather(Duration tick, Duration longest, const std::function<void(Duration)>& sleep) {
  Impl& impl = *impl_;
  // An ask and its answer take a few steps, which must not use up a timeout.
  for (std::size_t trigger = 0; trigger < impl.topology.plan.triggers.size(); ++trigger)
    tick = std::min(tick, impl.topology.timeout(trigger) / 20);
  if (tick <= Duration{0} || impl.taken_bytes >= plenty_of_packets || !impl.schedule.is_awake()) return;
  std::unique_lock lock(impl.mutex);
  impl.is_gathering = true;
  lock.unlock();
  // A node's tasks wake at the same ticks, so that their packets cross a link together.
  const Duration to_tick = tick - std::chrono::steady_clock::now().time_since_epoch() % tick;
  sleep(std::min({longest, to_tick, impl.commit_at - impl.clock.now()}));
  lock.lock();
  impl.is_gathering = false;
  if (!impl.received.empty()) impl.wake();
}

void Task::step() {
  Impl& impl = *impl_;
  const ArrivalTime now = impl.clock.now();
  std::vector<RemoteMessage> arrived;
  const bool has_room = reads_inbox();
  const bool emptied_inbox = has_room && impl.read_inbox(arrived);
  if (!arrived.empty() || impl.commit_at <= now) impl.hold_back_history();
  impl.read_packets(arrived);
  for (PeerTask& peer : impl.peers) peer.expire_asks(now, impl.started_up_at, arrived);
  impl.hand_to_actors(std::move(arrived));
  impl.node->step();
  impl.send_packets();
  if (!impl.started_up_at.finite() && impl.has_started_up()) impl.started_up_at = impl.clock.now();

  const auto has_no_more = [](const InputPartition& partition) {
    return partition.is_exhausted || partition.state.ended;
  };
  if (has_room && !emptied_inbox) impl.wake();
  if (emptied_inbox && std::ranges::all_of(impl.node->feeder().partitions(), has_no_more))
    impl.caught_up_at = now;
  if (impl.commit_at > now) return;
  // If the previous checkpoint is still being committed, the node skips this one, and it is tried again after
  // the delay.
  impl.commit_at = now + impl.commit_delay;
  impl.node->checkpoint();
}

ArrivalTime Task::next_step() const {
  ArrivalTime next = std::min(impl_->node->next_step(), impl_->commit_at);
  for (const PeerTask& peer : impl_->peers) next = std::min(next, peer.next_step());
  return next;
}

bool Task::is_silent() const {
  return !impl_->schedule.is_awake() && !impl_->had_work;
}

bool Task::reads_inbox() const {
  return !impl_->node->stores().has_full_queue() && !impl_->node->landing().has_backpressure();
}

void Task::wake() {
  impl_->wake();
}

void Task::checkpoint() {
  Impl& impl = *impl_;
  impl.had_work |= impl.has_work();
  if (impl.schedule.is_due(impl.had_work, impl.clock.now())) impl.request_commit();
  step();
}

void Task::stop() {
  impl_->node->stop();
}

TaskCounters Task::counters() const {
  return impl_->committer->counters();
}

Task::Stats Task::stats() const {
  const Impl& impl = *impl_;
  Stats stats{.shuffle_bytes = impl.shuffle_bytes,
              .change_bytes = impl.replicated ? impl.replicated->bytes_written() : 0,
              .held = impl.node->feeder().status().held,
              .lag = impl.clock.now() - impl.caught_up_at};
  for (const SourceTotals& source : impl.node->feeder().sources()) {
    stats.records += source.counts.used + source.counts.rejected;
  }
  for (std::size_t task = 0; task < impl.peers.size(); ++task) {
    if (impl.peers[task].is_unreachable()) stats.unreachable.push_back(task);
  }
  return stats;
}

}  // namespace tidegate::cluster
