#include "runtime/monitor/progress_tracker.hpp"

#include <fmt/core.h>

#include "connectors/output/pipe_outputs.hpp"
#include "connectors/redis/stores.hpp"
#include "plan/derived_sources.hpp"
#include "storage/history/store_feed.hpp"

namespace tidegate {
namespace {

/// The watermark of the partition's slowest slice.
EventTime least_watermark(const Progress& partition) {
  if (partition.reader.ended) return EventTime::max();
  EventTime least = EventTime::max();
  for (const auto& slice : partition.watermarks.slices()) {
    if (!slice.first.empty()) least = std::min(least, partition.watermarks.of(slice.first));
  }
  return least == EventTime::max() ? partition.watermarks.leading() : least;
}

}  // namespace

ProgressTracker::ProgressTracker(const Topology& topology, const Clock& clock, const Feeder& feeder,
                                 const SharedStatus& shared_status, const Stores* stores,
                                 const PipeOutputs* pipes, Duration interval)
    : topology_(topology),
      clock_(clock),
      feeder_(feeder),
      shared_status_(shared_status),
      stores_(stores),
      pipes_(pipes),
      interval_(interval),
      started_(clock.now()),
      records_(topology.plan.sources.size()) {}

void ProgressTracker::sample() {
  const ArrivalTime now = clock_.now();
  for (const InputPartition& partition : feeder_.partitions()) sample_reader(partition, now);
  for (std::size_t source = 0; source < records_.size(); ++source) {
    for (const Progress& partition : progress(source).partitions()) {
      const auto lag = lags_.find({source, partition.partition});
      const EventTime watermark = least_watermark(partition);
      if (lag != lags_.end() && std::exchange(lag->second.watermark, watermark) != watermark)
        lag->second.watermark_moved = now;
    }
  }
  sample_published(now);
}

void ProgressTracker::sample_reader(const InputPartition& partition, ArrivalTime now) {
  ReaderLag& lag = lags_[{partition.source, partition.number}];
  lag.input = &partition;
  const std::uint64_t consumed = partition.reader->consumed();
  // On a virtual clock, all that has arrived has been read.
  const bool has_read_all = partition.state.ended || !feeder_.is_paced();
  const std::uint64_t available = has_read_all ? consumed : std::max(consumed, partition.reader->available());
  lag.unread = available - consumed;
  if (lag.unread == 0) lag.end = {now, available};
  if (consumed < lag.end.available) return;
  lag.read_through = std::exchange(lag.end, {now, available}).at;
  if (!lag.first_backlog_end && lag.read_through.finite() && partition.reader->is_reachable())
    lag.first_backlog_end = partition.first_in_flight + partition.in_flight.size();
}

void ProgressTracker::sample_published(ArrivalTime now) {
  const auto confirm_if_written = [&] {
    if (!unconfirmed_since_ ||
        (shared_status_.unwritten() > 0 && shared_status_.written() < bytes_to_confirm_))
      return;
    if (stores_ != nullptr && stores_->waiting_since() <= *unconfirmed_since_) return;
    if (pipes_ != nullptr && !pipes_->stall().empty()) return;
    published_ = std::exchange(unconfirmed_, {});
    unconfirmed_since_.reset();
  };
  confirm_if_written();
  if (unconfirmed_since_) return;
  // The feeder counts a receipt only after its changes have been sent to the sink, so the sink already has
  // everything up to the progress that is read here.
  for (std::size_t feature = 0; feature < topology_.plan.features.size(); ++feature) {
    if (!topology_.plan.features[feature].publish) continue;
    for (const std::string& slice : slices_of(topology_.plan.features[feature].source))
      unconfirmed_[feature][slice] = publishable(feature, slice);
  }
  unconfirmed_since_ = now;
  // Read in this order, bytes that are written between the two reads count twice. The other order would miss
  // them.
  bytes_to_confirm_ = shared_status_.unwritten();
  bytes_to_confirm_ += shared_status_.written();
  confirm_if_written();
}

void ProgressTracker::count_records() {
  const ArrivalTime now = clock_.now();
  for (std::size_t source = 0; source < records_.size(); ++source) {
    const std::uint64_t used = feeder_.sources()[source].counts.used;
    records_[source].rate.add(now, used - std::exchange(records_[source].count, used));
  }
}

std::set<std::string> ProgressTracker::slices_of(std::size_t source) const {
  std::set<std::string> slices;
  for (const auto& listed : topology_.plan.sources[source].slices) slices.insert(listed.first);
  for (const Progress& partition : progress(source).partitions()) {
    for (const Watermarks* known : {&partition.watermarks, &partition.seen}) {
      for (const auto& slice : known->slices()) slices.insert(slice.first);
    }
  }
  // A slice with an empty name would be taken for the whole source.
  slices.erase("");
  while (slices.size() > topology_.plan.limits.slices) slices.erase(std::prev(slices.end()));
  if (slices.empty()) slices.emplace();
  return slices;
}

bool ProgressTracker::awaits_watermark(std::size_t feature, EventTime complete) const {
  const FeaturePlan& plan = topology_.plan.features[feature];
  if (plan.publish && !publishes_at_once(plan)) return true;
  bool is_needed = false;
  for (const Need& need : topology_.needs) {
    if (need.plan->feature != feature) continue;
    if (involves_watermark(need.until)) return true;
    is_needed = true;
  }
  return !is_needed && complete != EventTime::min();
}

EventTime ProgressTracker::seen(std::size_t source, std::string_view slice) const {
  EventTime newest;
  for (const Progress& partition : progress(source).partitions())
    newest = std::max(newest, slice.empty() ? partition.seen.leading() : partition.seen.of(slice));
  return newest;
}

EventTime ProgressTracker::publishable(std::size_t feature, const std::string& slice) const {
  const FeaturePlan& plan = topology_.plan.features[feature];
  const EventTime newest = seen(plan.source, slice);
  const EventTime complete = progress(plan.source).watermark(slice);
  if (plan.tumble) return std::min(tumbling_window(plan, newest).end, tumbling_window(plan, complete).start);
  // A store's notification is sent after its write.
  if (plan.store || publishes_at_once(plan)) return newest;
  return awaits_watermark(feature, complete) ? std::min(newest, complete) : newest;
}

SliceProgress ProgressTracker::of_slice(std::size_t source, std::optional<std::size_t> feature,
                                        const std::string& slice, const AlertRule* rule) const {
  const ArrivalTime now = clock_.now();
  SliceProgress view{.now = {clock_.date().nanos},
                     .seen = seen(source, slice),
                     .complete = progress(source).watermark(slice)};
  view.is_whole_source = slice.empty();
  view.started = view.now - (now - started_);
  view.awaits_watermark = view.complete != EventTime::min();
  view.published = view.awaits_watermark ? std::min(view.seen, view.complete) : view.seen;
  if (feature) {
    view.awaits_watermark = awaits_watermark(*feature, view.complete);
    view.published = publishable(*feature, slice);
    if (topology_.plan.features[*feature].publish) {
      const auto known = published_.find(*feature);
      const bool is_known = known != published_.end() && known->second.contains(slice);
      view.published = is_known ? known->second.at(slice) : EventTime::min();
      if (unconfirmed_since_) view.unwritten_for = now - *unconfirmed_since_;
    }
  }
  view.reliable = view.awaits_watermark ? progress(source).active_watermark(slice) : view.seen;
  if (rule != nullptr && rule->upstream) {
    const bool is_sliced = !topology_.plan.sources[*rule->upstream].slice.empty();
    view.upstream_seen = seen(*rule->upstream, is_sliced ? std::string_view(slice) : "");
  }
  find_slowest(source, slice, view);
  return view;
}

void ProgressTracker::find_slowest(std::size_t source, const std::string& slice, SliceProgress& view) const {
  const SourcePlan& plan = topology_.plan.sources[source];
  const auto listed = plan.slices.find(slice);
  const std::vector<Progress>& partitions = progress(source).partitions();
  const auto carries = [&](const Progress& partition) {
    return !partition.reader.ended &&
           (listed == plan.slices.end() || std::ranges::count(listed->second, partition.partition) > 0);
  };
  const auto rank = [&](const Progress& partition) {
    return std::tuple(partition.reader.idle, partition.watermarks.of(slice), partition.seen.of(slice));
  };
  const Progress* slowest = nullptr;
  for (const Progress& partition : partitions) {
    if (carries(partition) && (slowest == nullptr || rank(partition) < rank(*slowest))) slowest = &partition;
  }
  if (slowest == nullptr) return;
  view.slowest_partition = slowest->partition;
  view.slowest_seen = slowest->seen.of(slice);
  view.follows_records = plan.out_of_order.has_value();
  if (const ReaderLag* lag = lag_of(source, slowest->partition))
    view.slowest_name = lag->input->reader->name();
  const std::string_view state = state_of(source, *slowest);
  view.unreachable = state == "unreachable";
  const std::size_t root = root_source(topology_.plan, source);
  if (state == "paused")
    view.unread_reason =
        fmt::format("the source `{}` is paused: `resume` it", topology_.plan.sources[root].name);
  if (plan.from && view.unread_reason.empty() && slowest->partition < progress(root).partitions().size()) {
    const Progress& read = progress(root).partitions()[slowest->partition];
    if (read.reader.ended || read.watermarks.of(slice) > slowest->watermarks.of(slice))
      view.unread_reason = fmt::format("`{}` is made from `{}`, whose triggers are not decided yet",
                                       plan.name, topology_.plan.triggers[*plan.from].name);
  }
  if (state == "stopped") view.unread_reason = "the node is not running";
  if (state != "behind") return;
  const char* cause = shared_status_.sink_is_behind() || feeder_.has_backpressure()
                          ? ", since an output takes its lines too slowly"
                      : feeder_.pacer().is_at_limit() ? ", since too many triggers are held"
                                                      : "";
  view.unread_reason =
      fmt::format("tidegate has not yet read what partition {} holds{}", slowest->partition, cause);
}

const ProgressTracker::ReaderLag* ProgressTracker::lag_of(std::size_t source, std::size_t partition) const {
  const auto found = lags_.find({root_source(topology_.plan, source), partition});
  return found == lags_.end() ? nullptr : &found->second;
}

std::string_view ProgressTracker::state_of(std::size_t source, const Progress& partition) const {
  if (partition.reader.ended) return "ended";
  if (interval_ == forever) return "stopped";
  const ReaderLag* lag = lag_of(source, partition.partition);
  if (lag != nullptr && lag->input->paused) return "paused";
  if (lag != nullptr ? !lag->input->reader->is_reachable() : partition.reader.unreachable)
    return "unreachable";
  // A busy partition nearly always has something unread.
  const Duration grace = 2 * interval_ + std::chrono::milliseconds{100};
  if (lag != nullptr && (lag->is_starting() || (lag->unread > 0 && lag->read_through + grace < clock_.now())))
    return "behind";
  if (partition.reader.idle) return "idle";
  return lag != nullptr && is_stalled(source, *lag) ? "stalled" : "current";
}

bool ProgressTracker::is_stalled(std::size_t source, const ReaderLag& lag) const {
  if (!lag.watermark.finite()) return false;
  if (lag.watermark_moved + std::chrono::minutes{1} < clock_.now()) return true;
  if (!topology_.plan.alerts || topology_.options.backfill) return false;
  return std::ranges::any_of(topology_.plan.alerts->rules, [&](const AlertRule& rule) {
    Duration allowed = rule.defaults.max_lag;
    for (const auto& [slice, own] : rule.slices) allowed = std::max(allowed, own.max_lag);
    return rule.source == source && EventTime{clock_.date().nanos} - lag.watermark > allowed;
  });
}

std::string ProgressTracker::why_not_ready() const {
  if (interval_ == forever) return "the node is not running";
  if (std::string stall = stores_ != nullptr ? stores_->stall_reason() : ""; !stall.empty()) return stall;
  if (pipes_ != nullptr && !pipes_->stall().empty()) return pipes_->stall();
  for (const auto& [place, lag] : lags_) {
    if (!lag.is_starting()) continue;
    return fmt::format(
        "partition {} of `{}` {}", place.second, topology_.plan.sources[place.first].name,
        lag.input->reader->is_reachable() ? "has not been read to its end yet" : "cannot be reached");
  }
  return {};
}

std::vector<SourceInfo> ProgressTracker::sources() const {
  std::vector<SourceInfo> rows;
  rows.reserve(records_.size());
  for (std::size_t source = 0; source < records_.size(); ++source) {
    const RecordCounts& counts = feeder_.sources()[source].counts;
    rows.push_back({topology_.plan.sources[source].name, counts.used, counts.late, counts.rejected,
                    counts.duplicates, records_[source].rate.per_second(clock_.now(), started_),
                    feeder_.is_paused(root_source(topology_.plan, source))});
  }
  return rows;
}

void ProgressTracker::add_partitions(std::size_t source, std::vector<PartitionInfo>& rows) const {
  for (const Progress& partition : progress(source).partitions()) {
    const ReaderLag* lag = lag_of(source, partition.partition);
    // In a cluster, each task reports only the partitions that it reads.
    if (lag == nullptr && interval_ != forever) continue;
    // A topic's reader measures what is unread in polls of the brokers, not in bytes.
    const bool counts_bytes = lag != nullptr && !topology_.plan.sources[source].paths.empty();
    rows.push_back({topology_.plan.sources[source].name, partition.partition,
                    lag != nullptr ? lag->input->reader->name() : "",
                    std::string(state_of(source, partition)), partition.position.shown(),
                    partition.seen.leading(), least_watermark(partition), counts_bytes ? lag->unread : 0,
                    topology_.options.task});
  }
}

}  // namespace tidegate
