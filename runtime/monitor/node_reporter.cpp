#include "runtime/monitor/node_reporter.hpp"

#include <filesystem>

#include "actors/inspect/recent_output.hpp"
#include "base/failure.hpp"
#include "base/memory_budget.hpp"
#include "base/process_memory.hpp"
#include "connectors/output/pipe_outputs.hpp"
#include "plan/destinations.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/monitor/admin_merge.hpp"
#include "runtime/monitor/outline.hpp"
#include "runtime/monitor/recent_decisions.hpp"
#include "runtime/monitor/reject_groups.hpp"
#include "runtime/monitor/request_rules.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

void NodeReporter::complete(const AdminRequest& request, AdminResponse& response) {
  using Kind = AdminRequest::Kind;
  const Kind kind = request.kind;
  const bool is_status = kind == Kind::status;
  response.now = node_.clock.date();
  progress_.sample();
  response.health = health();
  if (is_status || kind == Kind::top || request.is_mutating()) response.sources = progress_.sources();
  if (is_status || kind == Kind::alerts) response.alerts = alerts_.log().list();
  if (is_status || kind == Kind::checkpoints) add_checkpoints(response);
  if (kind == Kind::checkpoints && node_.state.empty())
    response.notes.emplace_back("the node runs without --state");
  if (is_status || kind == Kind::watermarks) add_watermarks(is_status ? "" : request.name, response);
  for (HeldTrigger& held : response.held) {
    for (HeldNeed& need : held.needs) alerts_.explain(need);
  }
  if (const RecentOutput* recent = node_.shared_status.recent_output();
      kind == Kind::why && recent != nullptr)
    response.decided = find_decisions(node_.topology, *recent, request.name, std::move(response.decided));
  if (is_status) add_memory(response);
  if (is_status) response.outline = outline_of(node_.topology.plan);
  if (kind == Kind::tap) response.tapped = tap(request);
  if (kind != Kind::rejects) return;
  const TapPage recent = tap({.name = "rejects", .limit = 1000});
  response.total = recent.lines.size();
  response.rejects = group_rejects(recent.lines);
  put_in_order(response, request);
}

Health NodeReporter::health() const {
  Health health;
  health.why_not = progress_.why_not_ready();
  health.ready = health.why_not.empty();
  health.stopped = node_.stopped;
  health.pipeline = node_.topology.plan.file;
  health.uptime = node_.clock.now() - started_;
  health.held = node_.feeder.status().held;
  const std::size_t limit = node_.topology.plan.limits.held_triggers;
  health.held_limit = limit == Limits::none ? 0 : limit;
  health.at_held_limit = node_.feeder.pacer().is_at_limit();
  health.sink_is_behind = node_.shared_status.sink_is_behind() || node_.feeder.has_backpressure();
  health.unwritten_bytes =
      node_.shared_status.unwritten() + (node_.pipes != nullptr ? node_.pipes->queued_bytes() : 0);
  health.chunks_under_way = node_.feeder.chunks_in_flight();
  if (node_.state.empty()) return health;
  std::error_code error;
  const std::uintmax_t size =
      std::filesystem::file_size(std::filesystem::path(node_.state) / SnapshotStore::data_file, error);
  health.state_bytes = error ? 0 : size;
  return health;
}

void NodeReporter::add_memory(AdminResponse& response) const {
  const Topology& topology = node_.topology;
  const MemoryBudget* const budget = topology.options.memory.get();
  if (budget == nullptr) return;
  if (!node_.stopped)
    response.memory.push_back(
        {"process", budget->name(), resident_bytes(), budget->total(MemoryUse::disk), budget->limit()});
  for (std::size_t feature = 0; feature < topology.plan.features.size(); ++feature) {
    // Features that share rows get equal parts of them, so that the sizes add up.
    const RowSet& rows = topology.row_set_of(feature);
    const MemoryBudget::Usage usage = budget->usage_of(&rows);
    response.memory.push_back({"feature", topology.plan.features[feature].name,
                               usage.memory / rows.features.size(), usage.disk / rows.features.size()});
  }
  for (std::size_t trigger = 0; trigger < topology.plan.triggers.size(); ++trigger) {
    const MemoryBudget::Usage usage = budget->usage_of(&topology.lookups[trigger]);
    response.memory.push_back({"trigger", topology.plan.triggers[trigger].name, usage.memory, usage.disk});
  }
}

void NodeReporter::add_checkpoints(AdminResponse& response) const {
  if (const RecentOutput* recent = node_.shared_status.recent_output()) recent->add_checkpoints(response);
  for (CheckpointInfo& checkpoint : response.checkpoints) checkpoint.task = node_.topology.options.task;
}

void NodeReporter::add_watermarks(const std::string& name, AdminResponse& response) const {
  const Plan& plan = node_.topology.plan;
  if (name.empty() && node_.finalizer != nullptr) response.finalized = node_.finalizer->status();
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    const bool shows_source = name.empty() || plan.sources[source].name == name;
    const std::size_t slices_before = response.slices.size();
    for (std::size_t feature = 0; feature < plan.features.size(); ++feature) {
      if (plan.features[feature].source == source && (shows_source || plan.features[feature].name == name))
        alerts_.add_slices(feature, response.slices);
    }
    if (shows_source || response.slices.size() > slices_before)
      progress_.add_partitions(source, response.partitions);
  }
  // Every feature has a slice, so with none the name must be that of a source without features.
  if (!name.empty() && response.slices.empty()) index_by_name(name, plan.sources, "feature or source");
}

TapPage NodeReporter::tap(const AdminRequest& request) const {
  const RecentOutput* recent = node_.shared_status.recent_output();
  if (recent == nullptr) throw UsageError("a stopped node writes nothing: read its output files");
  const Plan& plan = node_.topology.plan;
  const std::size_t output =
      index_by_name(tapped_output(request.name, plan), destinations_of(plan), "output");
  const std::size_t task = node_.topology.options.task.value_or(0);
  RecentOutput::Page page =
      recent->read(output, task < request.cursors.size() ? request.cursors[task] : 0, request.limit);
  TapPage tapped{std::move(page.lines), std::vector<std::uint64_t>(task + 1), page.missed_bytes};
  tapped.cursors[task] = page.cursor;
  return tapped;
}

}  // namespace tidegate
