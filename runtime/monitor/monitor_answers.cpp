#include <fmt/format.h>

#include <filesystem>

#include "actors/inspect/recent_output.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/output/pipe_outputs.hpp"
#include "plan/destinations.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/monitor/admin_merge.hpp"
#include "runtime/monitor/key_lookups.hpp"
#include "runtime/monitor/monitor.hpp"
#include "runtime/monitor/recent_decisions.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {
namespace {

using Topic = AdminRequest::Kind;
using Fault = AdminResponse::Fault;

struct NotFound : std::runtime_error {
  using runtime_error::runtime_error;
};

constexpr std::array<std::string_view, 7> actor_kinds{
    "watermark_source", "table_stage", "feature_partition", "publisher", "trigger_router",
    "trigger_key",      "sink"};

template <class Part>
std::size_t index_of(const std::string& name, const std::vector<Part>& parts, std::string_view what) {
  const auto found = std::ranges::find(parts, name, &Part::name);
  if (found != parts.end()) return static_cast<std::size_t>(found - parts.begin());
  std::vector<std::string_view> names;
  names.reserve(parts.size());
  for (const Part& part : parts) names.emplace_back(part.name);
  throw NotFound(fmt::format("there is no {} `{}`; there {} {}", what, name, names.size() == 1 ? "is" : "are",
                             names.empty() ? "none" : fmt::format("{}", fmt::join(names, ", "))));
}

bool is_for_routers(Topic topic) {
  return topic == Topic::status || topic == Topic::pending || topic == Topic::why || topic == Topic::top;
}

}  // namespace

void Monitor::start(const LiveInspector::Call& request) {
  const AdminRequest& inquiry = request.request;
  const Topic topic = inquiry.kind;
  const Plan& plan = parts_.topology.plan;
  try {
    if (request_for_parts(inquiry).limit > AdminRequest::max_rows)
      throw UsageError(fmt::format("a page must end within the first {} rows", AdminRequest::max_rows));
    if (topic == Topic::get || topic == Topic::look_up)
      return look_ups_->start(request, index_of(inquiry.name, plan.features, "feature"));
    if (topic == Topic::pending && !inquiry.name.empty()) index_of(inquiry.name, plan.triggers, "trigger");
    if (topic == Topic::actors && !inquiry.name.empty() &&
        std::ranges::count(actor_kinds, inquiry.name) == 0) {
      throw NotFound(fmt::format("no kind of actor is called `{}`; there are {}", inquiry.name,
                                 fmt::join(actor_kinds, ", ")));
    }
    if (is_for_routers(topic) || topic == Topic::actors || topic == Topic::inspect)
      return ask_actors(request);
    if (inquiry.is_mutating()) set_paused(inquiry);
    AdminResponse response;
    add_own(inquiry, response);
    request.reply(std::move(response));
  } catch (const NotFound& error) {
    request.reply(AdminResponse::failed(Fault::not_found, error.what()));
  } catch (const UsageError& error) {
    request.reply(AdminResponse::failed(Fault::invalid, error.what()));
  }
}

void Monitor::ask_actors(const LiveInspector::Call& request) {
  const AdminRequest& inquiry = request.request;
  const ArrivalTime now = parts_.clock.now();
  const bool lists = inquiry.kind == Topic::actors;
  const bool needs_routers = is_for_routers(inquiry.kind) || inquiry.name.starts_with("trigger_key");
  Open open{request, std::make_shared<PendingRequest>(request_for_parts(inquiry), now)};
  open.asked = probe(open.inquest, [&](std::string_view actor) {
    if (needs_routers) return actor.starts_with("trigger_router/");
    return lists ? actor.starts_with(inquiry.name) : actor == inquiry.name;
  });
  if (needs_routers) open.asked.clear();
  // A sink that waits for its output answers nothing, which is itself worth showing.
  if (!needs_routers) open.give_up_at = now + std::chrono::seconds{2};
  open_.push_back(std::move(open));
}

AdminResponse Monitor::gather(Open& open) {
  const AdminRequest& inquiry = open.request.request;
  std::vector<AdminResponse> parts = open.inquest->take();
  std::vector<ActorInfo>& actors = parts.back().actors;
  std::set<std::uint64_t> answered;
  for (const ActorInfo& actor : actors) answered.insert(actor.order);
  for (const ActorInfo& actor : open.asked) {
    if (answered.contains(actor.order)) continue;
    actors.push_back(actor);
    parts.back().notes.push_back(actor.name + " is too busy to answer");
  }
  parts.back().total = open.asked.size();
  for (ActorInfo& actor : actors) actor.task = parts_.topology.options.task;

  AdminResponse response = merge(inquiry, std::move(parts));
  add_own(inquiry, response);
  if (inquiry.kind == Topic::inspect && response.actors.empty())
    return AdminResponse::failed(Fault::not_found,
                                 fmt::format("there is no actor `{}`; `actors` lists them", inquiry.name));
  if (inquiry.kind == Topic::why && response.held.empty() && response.decided.empty()) {
    return AdminResponse::failed(Fault::not_found,
                                 fmt::format("no trigger with the id `{}` is held{}", inquiry.name,
                                             parts_.stopped ? "" : " or among the recent decisions"));
  }
  return response;
}

void Monitor::add_own(const AdminRequest& inquiry, AdminResponse& response) {
  const Plan& plan = parts_.topology.plan;
  const Topic topic = inquiry.kind;
  const bool is_status = topic == Topic::status;
  const RecentOutput* recent = parts_.shared_status.recent_output();
  response.now = parts_.clock.date();
  survey_.look();
  add_health(response);
  if (is_status || topic == Topic::top || inquiry.is_mutating()) response.sources = survey_.sources();
  if (is_status || topic == Topic::alerts) response.alerts = alarms_.log().list();
  if (recent != nullptr && (is_status || topic == Topic::checkpoints)) recent->add_checkpoints(response);
  for (CheckpointInfo& checkpoint : response.checkpoints) checkpoint.task = parts_.topology.options.task;
  if (topic == Topic::checkpoints && parts_.state.empty())
    response.notes.emplace_back("the node runs without --state");
  if (is_status || topic == Topic::watermarks) {
    const bool shows_all = is_status || inquiry.name.empty();
    if (shows_all && parts_.finalizer != nullptr) response.finalized = parts_.finalizer->status();
    for (std::size_t source = 0; source < plan.sources.size(); ++source) {
      const bool is_named = shows_all || plan.sources[source].name == inquiry.name;
      const std::size_t before = response.slices.size();
      for (std::size_t feature = 0; feature < plan.features.size(); ++feature) {
        if (plan.features[feature].source == source &&
            (is_named || plan.features[feature].name == inquiry.name))
          alarms_.add_slices(feature, response.slices);
      }
      if (is_named || response.slices.size() > before) survey_.add_partitions(source, response.partitions);
    }
    if (!shows_all && response.slices.empty()) index_of(inquiry.name, plan.sources, "feature or source");
  }
  for (HeldTrigger& held : response.held) {
    for (HeldNeed& need : held.needs) alarms_.explain(need);
  }
  if (topic == Topic::why && recent != nullptr)
    response.decided = find_decisions(*recent, inquiry.name, std::move(response.decided));
  if (topic != Topic::tap) return;
  if (recent == nullptr) throw UsageError("a stopped node writes nothing: read its output files");
  const bool is_feature = std::ranges::count(plan.features, inquiry.name, &FeaturePlan::name) > 0;
  const std::string name = inquiry.name.empty() ? "decisions" : (is_feature ? "feature-" : "") + inquiry.name;
  response.tapped = tap(*recent, index_of(name, destinations_of(plan), "output"), inquiry,
                        parts_.topology.options.task.value_or(0));
}

void Monitor::add_health(AdminResponse& response) const {
  Health& health = response.health;
  health.why_not = survey_.why_not_ready();
  health.ready = health.why_not.empty();
  health.stopped = parts_.stopped;
  health.pipeline = parts_.topology.plan.file;
  health.uptime = parts_.clock.now() - started_;
  health.held = parts_.feeder.status().held;
  health.held_limit = parts_.topology.plan.limits.held_triggers;
  health.at_held_limit = parts_.feeder.pacer().is_at_limit();
  health.sink_is_behind = parts_.shared_status.sink_is_behind() || parts_.feeder.has_backpressure();
  health.unwritten_bytes =
      parts_.shared_status.unwritten() + (parts_.pipes != nullptr ? parts_.pipes->queued_bytes() : 0);
  health.chunks_under_way = parts_.feeder.chunks_in_flight();
  if (parts_.state.empty()) return;
  std::error_code error;
  const std::uintmax_t size =
      std::filesystem::file_size(std::filesystem::path(parts_.state) / SnapshotStore::data_file, error);
  health.state_bytes = error ? 0 : size;
}

void Monitor::set_paused(const AdminRequest& inquiry) {
  if (!parts_.feeder.is_paced())
    throw UsageError(parts_.stopped ? "the node is not running" : "recorded traffic cannot be paused");
  const std::vector<SourcePlan>& sources = parts_.topology.plan.sources;
  if (!inquiry.name.empty()) index_of(inquiry.name, sources, "source");
  const bool pauses = inquiry.kind == Topic::pause;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    if ((!inquiry.name.empty() && inquiry.name != sources[source].name) ||
        parts_.feeder.is_paused(source) == pauses)
      continue;
    parts_.feeder.set_paused(source, pauses);
    log_info("the source `{}` is {} on request", sources[source].name, pauses ? "paused" : "resumed");
  }
  parts_.wake();
}

}  // namespace tidegate
