#include "runtime/finalize/checkpointed_table.hpp"

#include <algorithm>

#include "messages/outputs.hpp"
#include "runtime/feed/feeder.hpp"
#include "runtime/finalize/partitions.hpp"
#include "runtime/finalize/source_promises.hpp"

namespace tidegate {

CheckpointedTable::CheckpointedTable(const Topology& topology, const FinalizePlan& plan, Disk& disk,
                                     TableReport& report, Settled settled)
    : topology_(topology),
      plan_(plan),
      disk_(disk),
      report_(report),
      settled_(std::move(settled)),
      rule_(plan.rules),
      was_isolated_(topology.options.durable) {
  if (!plan.folder.empty()) markers_.emplace(disk, plan.folder, plan.partition);
  if (plan.output) {
    sources_ = sources_behind(topology.plan, *plan.output);
    output_ = std::make_unique<PartitionedOutput>(topology.plan, plan, *plan.output, disk,
                                                  topology.options.durable);
    if (markers_) rule_.raise(markers_->watermark());
  } else if (plan.source) {
    sources_ = {*plan.source};
    notifications_ =
        std::make_unique<Notifications>(topology.plan.sources[*plan.source], plan, settled_[*plan.source]);
  }
}

void CheckpointedTable::start_over() {
  if (markers_) markers_->withdraw(output_->files().all());
  output_->files().remove_all();
  rule_ = FinalizationRule(plan_.rules);
}

void CheckpointedTable::add(Commit commit) {
  FinalizationRule::Verdict verdict = rule_.add(commit);
  for (const auto& [key, bounds] : commit.parts()) {
    if (key.second.finite()) used_.insert(key.second);
  }
  if (!verdict.late.empty() || verdict.lacks_bounds || verdict.is_ahead)
    untold_.emplace_back(std::move(commit), std::move(verdict));
}

bool CheckpointedTable::take_promises(const Feeder& feeder, EventTime now) {
  const Plan& plan = topology_.plan;
  const bool all_ended = std::ranges::all_of(
      sources_, [&](std::size_t source) { return feeder.sources()[source].progress.ended(); });
  const bool by_statistics = plan_.rules.strategy == Strategy::statistics;
  EventTime common = EventTime::max();
  for (const std::size_t source : sources_) {
    SourcePromises promises(feeder, plan.sources[source], source);
    const bool steps_aside = promises.ended && !all_ended;
    const auto trusted = [&](EventTime watermark) {
      return steps_aside ? now : by_statistics ? promises.heartbeat(watermark) : watermark;
    };
    if (plan_.output && !by_statistics) {
      if (!steps_aside) common = std::min(common, promises.least());
      continue;
    }
    common = std::min(common, trusted(promises.common));
    if (plan.sources[source].slice.empty()) promises.slices[""] = promises.common;
    for (const auto& [slice, watermark] : promises.slices)
      rule_.promise(plan_.output ? slice_behind(plan, *plan_.output, source, slice) : slice,
                    trusted(watermark));
  }
  if (common.finite()) rule_.promise(std::nullopt, common);
  return all_ended;
}

/// A source that is read again for a new feature has its old watermarks, long before the feature has.
bool CheckpointedTable::is_rebuilding(const Feeder& feeder) const {
  const std::vector<Position>& settled = settled_[sources_.front()];
  return std::ranges::any_of(
      feeder.sources()[sources_.front()].progress.partitions(), [&](const Progress& at) {
        return !at.reader.ended && at.partition < settled.size() && at.position < settled[at.partition];
      });
}

EventTime CheckpointedTable::allowed_for_output(const Feeder& feeder, bool sources_ended,
                                                EventTime last_end) const {
  EventTime unwritten = EventTime::max();
  if (plan_.output >= output::first_feature) {
    if (is_rebuilding(feeder)) return rule_.watermark();
  } else {
    unwritten = topology_.options.to;
    const std::vector<TriggerLoad>& loads = feeder.status().triggers;
    for (std::size_t trigger = 0; trigger < loads.size(); ++trigger) {
      if (plan_.output == output::decisions || topology_.plan.triggers[trigger].divert_degraded)
        unwritten = std::min(unwritten, loads[trigger].oldest);
    }
  }
  const EventTime allowed = rule_.allowed(unwritten);
  if (!sources_ended || used_.empty()) return allowed;
  return std::max(allowed,
                  std::min({*used_.rbegin() + plan_.partition, last_end, unwritten - plan_.rules.margin}));
}

std::optional<PartitionFiles::Mark> CheckpointedTable::cut(const Feeder& feeder, const Moment& moment) {
  if (notifications_) {
    for (Commit& commit : notifications_->take_commits()) add(std::move(commit));
    take_promises(feeder, moment.now);
    rule_.raise(rule_.allowed());
    return std::nullopt;
  }
  Commit commit = output_->take_commit();
  commit.id = std::to_string(moment.checkpoint);
  commit.at = moment.now;
  add(std::move(commit));
  PartitionFiles::Cut cut = output_->files().cut(partition_start(rule_.watermark(), plan_.partition));
  unsynced_ = std::move(cut.unsynced);
  // What a repair held back is published only after the checkpoint that ends the isolation.
  const bool withheld = std::exchange(was_isolated_, moment.is_isolated) || moment.is_isolated;
  if (withheld && plan_.output >= output::first_feature) return std::move(cut.mark);
  rule_.raise(allowed_for_output(feeder, take_promises(feeder, moment.now), moment.last_end));
  return std::move(cut.mark);
}

void CheckpointedTable::prepare() {
  // Each is opened anew, since the sink may close its own at any time.
  for (const std::string& path : std::exchange(unsynced_, {})) {
    if (disk_.exists(path)) disk_.open(path)->sync();
  }
  for (const auto& [commit, verdict] : std::exchange(untold_, {})) report_.tell(commit, verdict);
}

EventTime CheckpointedTable::publish() {
  const EventTime watermark = rule_.watermark();
  if (markers_) {
    const bool has_range = plan_.output && plan_.output < output::first_feature;
    markers_->publish(watermark, used_, has_range ? topology_.options.from : EventTime::min());
    if (!plan_.iceberg) report_.set_watermark(markers_->watermark());
  }
  used_.erase(used_.begin(), used_.lower_bound(partition_start(watermark, plan_.partition)));
  report_.set_slowest_slice(rule_.slowest_slice());
  return watermark;
}

void CheckpointedTable::pack(Packer& out) const {
  rule_.pack(out);
  out.count(used_.size());
  for (const EventTime partition : used_) out.time(partition);
}

void CheckpointedTable::unpack(Unpacker& in) {
  rule_.unpack(in);
  for (auto left = in.count(); left > 0; --left)
    used_.insert(partition_start(in.event_time(), plan_.partition));
}

}  // namespace tidegate
