#pragma once

#include "actors/inspect/recent_output.hpp"
#include "messages/admin_response.hpp"

// Answers from the lines that were written last.
namespace tidegate {

/// `hints` are the routers', the newest first: a trigger that had to wait, and the need that was answered
/// last.
std::vector<RecentDecision> find_decisions(const RecentOutput& recent, const std::string& id,
                                           std::vector<RecentDecision> hints);

}  // namespace tidegate
