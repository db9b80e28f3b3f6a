#include <fmt/format.h>

#include <filesystem>

#include "actors/inspect/lookout.hpp"
#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/output/pipe_outputs.hpp"
#include "plan/destinations.hpp"
#include "runtime/finalize/finalizer.hpp"
#include "runtime/monitor/inquiries.hpp"
#include "runtime/monitor/look_ups.hpp"
#include "runtime/monitor/monitor.hpp"
#include "runtime/monitor/recent.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {
namespace {

using Topic = Inquiry::Topic;
using Fault = Findings::Fault;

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

void Monitor::start(const LiveInspector::Request& request) {
  const Inquiry& inquiry = request.inquiry;
  const Topic topic = inquiry.topic;
  const Plan& plan = parts_.topology.plan;
  try {
    if (for_each_part(inquiry).limit > Inquiry::most_rows)
      throw UsageError(fmt::format("a page must end within the first {} rows", Inquiry::most_rows));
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
    if (inquiry.changes_things()) set_paused(inquiry);
    Findings findings;
    add_own(inquiry, findings);
    request.reply(std::move(findings));
  } catch (const NotFound& error) {
    request.reply(Findings::failed(Fault::not_found, error.what()));
  } catch (const UsageError& error) {
    request.reply(Findings::failed(Fault::invalid, error.what()));
  }
}

void Monitor::ask_actors(const LiveInspector::Request& request) {
  const Inquiry& inquiry = request.inquiry;
  const ArrivalTime now = parts_.clock.now();
  const bool lists = inquiry.topic == Topic::actors;
  const bool needs_routers = is_for_routers(inquiry.topic) || inquiry.name.starts_with("trigger_key");
  Open open{request, std::make_shared<Inquest>(for_each_part(inquiry), now)};
  open.asked = probe(open.inquest, [&](std::string_view actor) {
    if (needs_routers) return actor.starts_with("trigger_router/");
    return lists ? actor.starts_with(inquiry.name) : actor == inquiry.name;
  });
  if (needs_routers) open.asked.clear();
  // A sink that waits for its output answers nothing, which is itself worth showing.
  if (!needs_routers) open.give_up_at = now + std::chrono::seconds{2};
  open_.push_back(std::move(open));
}

Findings Monitor::gather(Open& open) {
  const Inquiry& inquiry = open.request.inquiry;
  std::vector<Findings> parts = open.inquest->take();
  std::vector<ActorFacts>& actors = parts.back().actors;
  std::set<std::uint64_t> answered;
  for (const ActorFacts& actor : actors) answered.insert(actor.order);
  for (const ActorFacts& actor : open.asked) {
    if (answered.contains(actor.order)) continue;
    actors.push_back(actor);
    parts.back().notes.push_back(actor.name + " is too busy to answer");
  }
  parts.back().total = open.asked.size();
  for (ActorFacts& actor : actors) actor.task = parts_.topology.options.task;

  Findings findings = merge(inquiry, std::move(parts));
  add_own(inquiry, findings);
  if (inquiry.topic == Topic::inspect && findings.actors.empty())
    return Findings::failed(Fault::not_found,
                            fmt::format("there is no actor `{}`; `actors` lists them", inquiry.name));
  if (inquiry.topic == Topic::why && findings.held.empty() && findings.decided.empty()) {
    return Findings::failed(Fault::not_found,
                            fmt::format("no trigger with the id `{}` is held{}", inquiry.name,
                                        parts_.stopped ? "" : " or among the recent decisions"));
  }
  return findings;
}

void Monitor::add_own(const Inquiry& inquiry, Findings& findings) {
  const Plan& plan = parts_.topology.plan;
  const Topic topic = inquiry.topic;
  const bool is_status = topic == Topic::status;
  const Lookout* lookout = parts_.board.lookout();
  findings.now = parts_.clock.date();
  survey_.look();
  add_health(findings);
  if (is_status || topic == Topic::top || inquiry.changes_things()) findings.sources = survey_.sources();
  if (is_status || topic == Topic::alerts) findings.alerts = alarms_.book().list();
  if (lookout != nullptr && (is_status || topic == Topic::checkpoints)) lookout->add_checkpoints(findings);
  for (CheckpointFacts& checkpoint : findings.checkpoints) checkpoint.task = parts_.topology.options.task;
  if (topic == Topic::checkpoints && parts_.state.empty())
    findings.notes.emplace_back("the node runs without --state");
  if (is_status || topic == Topic::watermarks) {
    const bool shows_all = is_status || inquiry.name.empty();
    if (shows_all && parts_.finalizer != nullptr) findings.finalized = parts_.finalizer->status();
    for (std::size_t source = 0; source < plan.sources.size(); ++source) {
      const bool is_named = shows_all || plan.sources[source].name == inquiry.name;
      const std::size_t before = findings.slices.size();
      for (std::size_t feature = 0; feature < plan.features.size(); ++feature) {
        if (plan.features[feature].source == source &&
            (is_named || plan.features[feature].name == inquiry.name))
          alarms_.add_slices(feature, findings.slices);
      }
      if (is_named || findings.slices.size() > before) survey_.add_partitions(source, findings.partitions);
    }
    if (!shows_all && findings.slices.empty()) index_of(inquiry.name, plan.sources, "feature or source");
  }
  for (HeldTrigger& held : findings.held) {
    for (HeldNeed& need : held.needs) alarms_.explain(need);
  }
  if (topic == Topic::why && lookout != nullptr)
    findings.decided = find_decisions(*lookout, inquiry.name, std::move(findings.decided));
  if (topic != Topic::tap) return;
  if (lookout == nullptr) throw UsageError("a stopped node writes nothing: read its output files");
  const bool is_feature = std::ranges::count(plan.features, inquiry.name, &FeaturePlan::name) > 0;
  const std::string name = inquiry.name.empty() ? "decisions" : (is_feature ? "feature-" : "") + inquiry.name;
  findings.tapped = tap(*lookout, index_of(name, destinations_of(plan), "output"), inquiry,
                        parts_.topology.options.task.value_or(0));
}

void Monitor::add_health(Findings& findings) const {
  Health& health = findings.health;
  health.why_not = survey_.why_not_ready();
  health.ready = health.why_not.empty();
  health.stopped = parts_.stopped;
  health.pipeline = parts_.topology.plan.file;
  health.uptime = parts_.clock.now() - started_;
  health.held = parts_.feeder.status().held;
  health.held_limit = parts_.topology.plan.limits.held_triggers;
  health.at_held_limit = parts_.feeder.pacer().is_at_limit();
  health.sink_is_behind = parts_.board.sink_is_behind() || parts_.feeder.has_backpressure();
  health.unwritten_bytes =
      parts_.board.unwritten() + (parts_.pipes != nullptr ? parts_.pipes->queued_bytes() : 0);
  health.chunks_under_way = parts_.feeder.chunks_under_way();
  if (parts_.state.empty()) return;
  std::error_code error;
  const std::uintmax_t size =
      std::filesystem::file_size(std::filesystem::path(parts_.state) / SnapshotStore::data_file, error);
  health.state_bytes = error ? 0 : size;
}

void Monitor::set_paused(const Inquiry& inquiry) {
  if (!parts_.feeder.is_paced())
    throw UsageError(parts_.stopped ? "the node is not running" : "recorded traffic cannot be paused");
  const std::vector<SourcePlan>& sources = parts_.topology.plan.sources;
  if (!inquiry.name.empty()) index_of(inquiry.name, sources, "source");
  const bool pauses = inquiry.topic == Topic::pause;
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
