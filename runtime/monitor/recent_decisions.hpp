#pragma once

#include "actors/inspect/recent_output.hpp"
#include "messages/admin_response.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Finds the decisions for the trigger id `id` among the recent output lines, and says what released each.
/// `hints` come from the routers, the newest first. Each names a trigger that had to wait and the need that
/// was answered last.
std::vector<RecentDecision> find_decisions(const Topology& topology, const RecentOutput& recent,
                                           const std::string& id, std::vector<RecentDecision> hints);

}  // namespace tidegate
