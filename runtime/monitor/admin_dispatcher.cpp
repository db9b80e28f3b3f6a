#include "runtime/monitor/admin_dispatcher.hpp"

#include <fmt/format.h>
#include "base/failure.hpp"
#include "base/log.hpp"
#include "plan/derived_sources.hpp"
#include "runtime/monitor/admin_merge.hpp"
#include "runtime/monitor/request_rules.hpp"

namespace tidegate {

AdminDispatcher::AdminDispatcher(const MonitoredNode& node, ProgressTracker& progress,
                                 const AlertEvaluator& alerts, ArrivalTime started)
    : node_(node),
      prober_(node, started),
      reporter_(node, progress, alerts, started),
      lookups_(node, progress, prober_) {}

void AdminDispatcher::step(ArrivalTime now) {
  for (const LiveInspector::Call& call : node_.inspector->take()) dispatch(call);
  lookups_.step();
  open_.remove_if([&](const OpenQuery& open) {
    if (!open.pending->done && now < open.query.deadline()) return false;
    respond(open);
    return true;
  });
}

ArrivalTime AdminDispatcher::next_step() const {
  ArrivalTime next = lookups_.next_step();
  for (const OpenQuery& open : open_) next = std::min(next, open.query.deadline());
  return next;
}

void AdminDispatcher::flush() {
  for (const OpenQuery& open : std::exchange(open_, {})) respond(open);
}

void AdminDispatcher::abort() {
  for (const OpenQuery& open : std::exchange(open_, {}))
    open.reply(AdminResponse::failed(AdminResponse::Fault::unavailable, "the node is stopping"));
  // A probe that is still under way refers to the topology that `lookups_` owns.
  node_.gate.drain();
}

void AdminDispatcher::dispatch(const LiveInspector::Call& call) {
  const AdminRequest& request = call.request;
  const Plan& plan = node_.topology.plan;
  if (request.kind == AdminRequest::Kind::trial) return trials_.start(call);
  if (request.kind >= AdminRequest::Kind::erase && request.kind <= AdminRequest::Kind::manifest)
    return call.reply(node_.handle_for_node(request));
  try {
    check_request(request, plan);
    if (request.kind == AdminRequest::Kind::get || request.kind == AdminRequest::Kind::look_up)
      return lookups_.start(call, index_by_name(request.name, plan.features, "feature"));
    if (ActorQuery::handles(request.kind)) return query_actors(call);
    if (request.is_mutating()) set_paused(request);
    AdminResponse response;
    reporter_.complete(request, response);
    call.reply(std::move(response));
  } catch (const UnknownNameError& error) {
    call.reply(AdminResponse::failed(AdminResponse::Fault::not_found, error.what()));
  } catch (const UsageError& error) {
    call.reply(AdminResponse::failed(AdminResponse::Fault::invalid, error.what()));
  }
}

void AdminDispatcher::query_actors(const LiveInspector::Call& call) {
  const ArrivalTime now = node_.clock.now();
  ActorQuery query(call.request, now);
  auto pending = std::make_shared<PendingRequest>(request_for_parts(call.request), now);
  query.expect(prober_.send(pending, [&](std::string_view actor) { return query.targets(actor); }));
  open_.push_back({std::move(query), std::move(pending), call.reply});
}

void AdminDispatcher::respond(const OpenQuery& open) {
  AdminResponse response = open.query.merge_replies(open.pending->take(), node_.topology.options.task);
  reporter_.complete(open.query.request(), response);
  if (auto failure = open.query.not_found(response, node_.stopped)) response = std::move(*failure);
  open.reply(std::move(response));
}

void AdminDispatcher::set_paused(const AdminRequest& request) {
  if (!node_.feeder.is_paced())
    throw UsageError(node_.stopped ? "the node is not running" : "recorded traffic cannot be paused");
  const std::vector<SourcePlan>& sources = node_.topology.plan.sources;
  if (!request.name.empty()) {
    const std::size_t named = index_by_name(request.name, sources, "source");
    if (sources[named].from)
      throw UsageError(fmt::format("`{}` is made from a trigger, and has no reader; name `{}`", request.name,
                                   sources[root_source(node_.topology.plan, named)].name));
  }
  const bool pauses = request.kind == AdminRequest::Kind::pause;
  for (std::size_t source = 0; source < sources.size(); ++source) {
    const bool is_meant = request.name.empty() || request.name == sources[source].name;
    if (!is_meant || sources[source].from || node_.feeder.is_paused(source) == pauses) continue;
    node_.feeder.set_paused(source, pauses);
    log_info("the source `{}` is {} on request", sources[source].name, pauses ? "paused" : "resumed");
  }
  node_.wake();
}

}  // namespace tidegate
