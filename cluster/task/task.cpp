#include "cluster/task/task.hpp"

#include <absl/strings/strip.h>
#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <mutex>

#include "actors/inspect/pending_request.hpp"
#include "base/failure.hpp"
#include "cluster/task/peer_task.hpp"
#include "cluster/task/task_committer.hpp"
#include "messages/probe.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/monitor/admin_merge.hpp"

namespace tidegate::cluster {
namespace {

NodeOptions for_task(NodeOptions options) {
  options.write_live = true;
  options.scheduling.threads = 0;
  return options;
}

/// What the node has counted since it started. Its actors must have nothing left to do.
TaskCounters count_work(Node& node, ArrivalTime now) {
  const auto inquest =
      std::make_shared<PendingRequest>(AdminRequest{.kind = AdminRequest::Kind::status}, now);
  inquest->started = now;
  node.gate().probe([&](Probe& probe) {
    probe.pending = inquest;
    return probe.name.starts_with("trigger_router/");
  });
  node.gate().drain();
  AdminResponse found = merge(inquest->request, inquest->take());
  const std::vector<SourcePlan>& sources = node.topology().plan.sources;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    const RecordCounts& counts = node.feeder().sources()[source].counts;
    found.sources.push_back(
        {sources[source].name, counts.used, counts.late, counts.rejected, counts.duplicates});
  }
  found.finalized = node.finalizer().status();
  return TaskCounters::of(std::move(found));
}

}  // namespace

struct Task::Impl final : RemoteTransport {
  Impl(const Plan& plan, const NodeOptions& options, const Environment& environment, TaskLog& task_log,
       SendToTask poster)
      : topology(plan, options.gate),
        own(options.gate.task.value_or(0)),
        clock(environment.clock),
        wake(environment.wake),
        // The brokers take a moment to say how much a partition holds, and the parcels should say so too.
        commit_delay(environment.simulated ? Duration{0} : std::chrono::milliseconds{10}),
        // A scenario's state is tiny, and it should still meet bases and trimming.
        replica_sizes(environment.simulated ? ChangeLogSizes{.slack = 1024, .batch = 512} : ChangeLogSizes{}),
        log(task_log),
        post(std::move(poster)),
        horizons(options.gate.shards, std::vector<EventTime>(plan.features.size())) {}

  void send(RemoteMessage remote) override {
    if (parcels.add(remote)) return;
    PeerTask& peer = peers[remote.task];
    peer.send(std::move(remote));
  }

  std::unique_ptr<Committer> open_committer(SnapshotStore& copy) {
    replica.emplace(log, copy, replica_sizes);
    inbox_offset = replica->inbox_offset();
    log.open_inbox(inbox_offset);
    auto made = std::make_unique<TaskCommitter>(topology.plan, clock, *replica, parcels,
                                                TaskCounters::read(copy), [this] { return take_cut(); });
    committer = made.get();
    return made;
  }

  TaskCommitter::Cut take_cut() {
    // The first cut is taken while the node is being made.
    TaskProgress task_progress{.horizons = horizons[own]};
    if (node) {
      const Feeder& feeder = node->feeder();
      task_progress.horizons = feeder.pacer().read_horizons(feeder.partitions(), feeder.status());
      for (const InputPartition& partition : feeder.partitions()) {
        task_progress.partitions.emplace_back(
            partition.source, feeder.sources()[partition.source].progress.partitions()[partition.number]);
      }
    }
    commit_at = ArrivalTime::max();
    parcel_bytes += parcels.bytes();
    return {parcels.finish(task_progress), inbox_offset,
            node ? count_work(*node, clock.now()) : TaskCounters{}};
  }

  ShuffleBatch read_parcel(const TaskLog::Entry& entry) const {
    try {
      return ShuffleBatch::read(wire, entry.bytes, started);
    } catch (const Failure& fault) {
      // The checks are shared with restored rows, and word their faults for those.
      throw Failure(fmt::format("the entry before offset {} of its inbox is not as tidegate wrote it: {}",
                                entry.next,
                                std::string(absl::StripPrefix(fault.what(), "the state is damaged: "))));
    }
  }

  /// Returns whether the inbox is empty now.
  bool read_inbox(std::vector<RemoteMessage>& arrived) {
    constexpr std::size_t most_bytes = std::size_t{4} << 20U;
    for (std::size_t bytes = 0; bytes < most_bytes;) {
      const std::optional<TaskLog::Entry> entry = log.receive();
      if (!entry) return true;
      ShuffleBatch parcel = read_parcel(*entry);
      peers[parcel.sender].record_shuffle_batch(clock.now());
      for (const auto& [source, progress] : parcel.progress.partitions)
        node->feeder().advance_remote_partition(source, progress);
      horizons[parcel.sender] = std::move(parcel.progress.horizons);
      std::ranges::move(parcel.messages, std::back_inserter(arrived));
      inbox_offset = entry->next;
      bytes += entry->bytes.size();
    }
    return false;
  }

  /// History is kept for the triggers that other tasks have committed to, since they may have to ask again.
  void hold_back_history() {
    std::vector<EventTime> least(topology.features.size(), EventTime::max());
    for (std::size_t feature = 0; feature < least.size(); ++feature) {
      for (std::size_t task = 0; task < horizons.size(); ++task) {
        if (task != own) least[feature] = std::min(least[feature], horizons[task][feature]);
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
    const std::vector<std::string> messages = std::exchange(posted, {});
    lock.unlock();
    for (const std::string& message : messages) {
      const Packet packet = Packet::decode(message);
      if (packet.task < peers.size()) peers[packet.task].receive(packet, clock.now(), arrived);
    }
  }

  void hand_to_actors(std::vector<RemoteMessage> arrived) const {
    if (arrived.empty()) return;
    const std::vector<EventTime> limits = node->feeder().horizons();
    for (RemoteMessage& remote : arrived) {
      const EventTime horizon = limits[remote.feature];
      node->gate().receive(std::move(remote), horizon);
    }
  }

  /// Whether this task has read what its partitions held when it started, and has heard that every partition
  /// of a feature has been read as far as it went then.
  bool has_started_up() const {
    const Feeder& feeder = node->feeder();
    for (std::size_t index = 0; index < ends_at_start.size(); ++index) {
      const InputPartition& partition = feeder.partitions()[index];
      if (!partition.state.ended && partition.reader->consumed() < ends_at_start[index]) return false;
    }
    return std::ranges::all_of(topology.plan.features, [&](const FeaturePlan& feature) {
      return feeder.sources()[feature.source].progress.read_through() >= started;
    });
  }

  void post_packets() {
    const ArrivalTime now = clock.now();
    for (std::size_t task = 0; task < peers.size(); ++task) {
      for (std::string& packet : peers[task].flush(now)) post(task, std::move(packet));
    }
  }

  const Topology topology;
  std::size_t own;
  const Clock& clock;
  std::function<void()> wake;
  Duration commit_delay;
  ChangeLogSizes replica_sizes;
  TaskLog& log;
  SendToTask post;
  WireCodec wire{topology, clock};
  ShuffleWriter parcels{wire};
  std::deque<PeerTask> peers;
  std::vector<std::vector<EventTime>> horizons;  ///< For each task and feature.
  std::int64_t inbox_offset = 0;
  ArrivalTime started = clock.now();
  ArrivalTime caught_up_at = started;
  ArrivalTime started_up_at = ArrivalTime::max();
  std::vector<std::uint64_t> ends_at_start;  ///< For each lane.
  ArrivalTime commit_at = ArrivalTime::max();
  std::uint64_t parcel_bytes = 0;
  std::mutex mutex;
  std::vector<std::string> posted;
  std::optional<ReplicatedState> replica;
  const TaskCommitter* committer = nullptr;  ///< The node owns it.
  std::unique_ptr<Node> node;
};

Task::Task(Plan plan, NodeOptions options, Environment environment, TaskLog& log, SendToTask post)
    : impl_(std::make_unique<Impl>(plan, options, environment, log, std::move(post))) {
  Impl& parts = *impl_;
  environment.transport = &parts;
  environment.open_committer = [&parts](SnapshotStore& copy) { return parts.open_committer(copy); };
  parts.node = std::make_unique<Node>(std::move(plan), for_task(std::move(options)), std::move(environment));
  // The node has committed once, so no earlier owner has had this offset.
  const auto start = static_cast<std::uint64_t>(parts.replica ? parts.replica->change_offset() : 0);
  while (parts.peers.size() < parts.horizons.size()) parts.peers.emplace_back(parts.wire, parts.own, start);
  for (const InputPartition& partition : parts.node->feeder().partitions())
    parts.ends_at_start.push_back(partition.reader->available());
}

Task::~Task() = default;

Node& Task::node() {
  return *impl_->node;
}

void Task::receive(std::string message) {
  {
    const std::lock_guard lock(impl_->mutex);
    impl_->posted.push_back(std::move(message));
  }
  impl_->wake();
}

void Task::step() {
  Impl& parts = *impl_;
  const ArrivalTime now = parts.clock.now();
  std::vector<RemoteMessage> arrived;
  // The other tasks' changes wait in the inbox while a store's queue has no room for them.
  const bool has_room = !parts.node->stores().is_full();
  const bool emptied_inbox = has_room && parts.read_inbox(arrived);
  if (!arrived.empty() || parts.commit_at <= now) parts.hold_back_history();
  parts.read_packets(arrived);
  for (PeerTask& peer : parts.peers) peer.expire_asks(now, parts.started_up_at, arrived);
  parts.hand_to_actors(std::move(arrived));
  parts.node->step();
  parts.post_packets();
  if (!parts.started_up_at.finite() && parts.has_started_up()) parts.started_up_at = parts.clock.now();

  const auto has_no_more = [](const InputPartition& partition) {
    return partition.is_exhausted || partition.state.ended;
  };
  if (has_room && !emptied_inbox) parts.wake();
  if (emptied_inbox && std::ranges::all_of(parts.node->feeder().partitions(), has_no_more))
    parts.caught_up_at = now;
  if (parts.commit_at > now) return;
  // Tried again if the last one is still under way.
  parts.commit_at = now + parts.commit_delay;
  parts.node->checkpoint();
}

ArrivalTime Task::next_step() const {
  ArrivalTime next = std::min(impl_->node->next_step(), impl_->commit_at);
  for (const PeerTask& peer : impl_->peers) next = std::min(next, peer.next_step());
  return next;
}

void Task::checkpoint() {
  impl_->node->feeder().resend_all_progress();
  impl_->commit_at = std::min(impl_->commit_at, impl_->clock.now() + impl_->commit_delay);
  step();
}

void Task::stop() {
  impl_->node->stop();
}

TaskCounters Task::counters() const {
  return impl_->committer->counters();
}

Task::Stats Task::stats() const {
  const Impl& parts = *impl_;
  Stats load{.shuffle_bytes = parts.parcel_bytes,
             .change_bytes = parts.replica ? parts.replica->bytes_written() : 0,
             .held = parts.node->feeder().status().held,
             .lag = parts.clock.now() - parts.caught_up_at};
  for (const SourceTotals& source : parts.node->feeder().sources()) {
    load.records += source.counts.used + source.counts.rejected;
  }
  for (std::size_t task = 0; task < parts.peers.size(); ++task) {
    if (parts.peers[task].is_unreachable()) load.unreachable.push_back(task);
  }
  return load;
}

}  // namespace tidegate::cluster
