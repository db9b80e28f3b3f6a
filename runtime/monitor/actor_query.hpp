#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"

namespace tidegate {

/// The rules for one admin request that the actors answer: which actors to probe, how long to wait for them,
/// and how their replies become one response. It does no I/O and reads no clock.
class ActorQuery {
 public:
  /// Whether requests of this kind go to the actors. Reads of one key do too, but through `KeyLookups`.
  static bool handles(AdminRequest::Kind kind);

  ActorQuery(AdminRequest request, ArrivalTime now);

  const AdminRequest& request() const { return request_; }
  /// Whether to probe the actor of this name.
  bool targets(std::string_view actor) const;
  /// Records which actors were probed, so that the response can list those that do not reply.
  void expect(std::vector<ActorInfo> probed);
  /// When to respond without the replies that are still missing. A query for the routers has no deadline.
  ArrivalTime deadline() const { return deadline_; }

  /// `replies` are as `PendingRequest::take` gives them: the last one lists the actors.
  AdminResponse merge_replies(std::vector<AdminResponse> replies, TaskNumber task) const;
  /// The failure to send in place of `response`, if the actor or trigger that was asked for is not in it.
  std::optional<AdminResponse> not_found(const AdminResponse& response, bool is_stopped) const;

 private:
  AdminRequest request_;
  bool is_for_routers_;
  ArrivalTime deadline_;
  std::vector<ActorInfo> expected_;
};

}  // namespace tidegate
