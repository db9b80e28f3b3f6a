#pragma once

#include <string>
#include <vector>

#include "admin/server/server.hpp"
#include "base/struct_fields.hpp"
#include "connectors/http/node_client.hpp"

// `cluster apply`: any node previews a change against the tasks' state, and writes it to the metadata topic.
namespace tidegate::cluster {

class ClusterInspector;
class Member;

struct ApplyRequest {
  std::string text;
  bool is_dry_run = false;
  bool allow_state_loss = false;

  TIDEGATE_FIELDS(text, is_dry_run, allow_state_loss)
};

struct ApplyReport {
  /// As a `Redeployment::Item`.
  struct Item {
    std::string fate, kind, name, reason;
    bool loses_state = false;
    std::string line;

    TIDEGATE_FIELDS(fate, kind, name, reason, loses_state, line)
  };

  std::string earlier_version, version;
  std::vector<Item> items;
  std::string refusal;  ///< What would be lost, unless that is allowed.
  bool is_applied = false;

  TIDEGATE_FIELDS(earlier_version, version, items, refusal, is_applied)
};

/// The references must outlive `routes`.
void add_apply_route(http::Routes& routes, Member& member, ClusterInspector& inspector);

/// Returns once every task runs the new pipeline. Throws a UsageError if that is invalid, and otherwise a
/// Failure.
ApplyReport request_apply(const http::NodeClient& node, const ApplyRequest& request);

}  // namespace tidegate::cluster
