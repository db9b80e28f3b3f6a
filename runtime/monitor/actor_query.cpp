#include "runtime/monitor/actor_query.hpp"

#include <fmt/core.h>

#include <set>

#include "runtime/monitor/admin_merge.hpp"

namespace tidegate {
namespace {

using Kind = AdminRequest::Kind;

/// A sink that is blocked on its output replies to nothing, which is itself worth showing.
constexpr Duration actor_reply_timeout = std::chrono::seconds{2};

bool is_about_triggers(Kind kind) {
  return kind == Kind::status || kind == Kind::pending || kind == Kind::why || kind == Kind::top;
}

}  // namespace

bool ActorQuery::handles(Kind kind) {
  return is_about_triggers(kind) || kind == Kind::actors || kind == Kind::inspect;
}

ActorQuery::ActorQuery(AdminRequest request, ArrivalTime now)
    : request_(std::move(request)),
      // Only its router can reach a trigger key.
      is_for_routers_(is_about_triggers(request_.kind) || request_.name.starts_with("trigger_key")),
      deadline_(is_for_routers_ ? ArrivalTime::max() : now + actor_reply_timeout) {}

bool ActorQuery::targets(std::string_view actor) const {
  if (is_for_routers_) return actor.starts_with("trigger_router/");
  return request_.kind == Kind::actors ? actor.starts_with(request_.name) : actor == request_.name;
}

void ActorQuery::expect(std::vector<ActorInfo> probed) {
  // Routers that reply for their triggers or keys are not themselves rows of the response.
  if (!is_for_routers_) expected_ = std::move(probed);
}

AdminResponse ActorQuery::merge_replies(std::vector<AdminResponse> replies, TaskNumber task) const {
  AdminResponse& listing = replies.back();
  std::set<std::uint64_t> replied;
  for (const ActorInfo& actor : listing.actors) replied.insert(actor.order);
  for (const ActorInfo& actor : expected_) {
    if (replied.contains(actor.order)) continue;
    listing.actors.push_back(actor);
    listing.notes.push_back(actor.name + " is too busy to answer");
  }
  listing.total = expected_.size();
  for (ActorInfo& actor : listing.actors) actor.task = task;
  return merge(request_, std::move(replies));
}

std::optional<AdminResponse> ActorQuery::not_found(const AdminResponse& response, bool is_stopped) const {
  if (request_.kind == Kind::inspect && response.actors.empty()) {
    return AdminResponse::failed(AdminResponse::Fault::not_found,
                                 fmt::format("there is no actor `{}`; `actors` lists them", request_.name));
  }
  if (request_.kind == Kind::why && response.held.empty() && response.decided.empty()) {
    return AdminResponse::failed(AdminResponse::Fault::not_found,
                                 fmt::format("no trigger with the id `{}` is held{}", request_.name,
                                             is_stopped ? "" : " or among the recent decisions"));
  }
  return std::nullopt;
}

}  // namespace tidegate
