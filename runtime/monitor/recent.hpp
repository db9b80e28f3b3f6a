#pragma once

#include "actors/inspect/lookout.hpp"
#include "messages/findings.hpp"
#include "messages/inquiry.hpp"
#include "plan/topology.hpp"

// Answers from the lines that were written last.
namespace tidegate {

/// `hints` are the routers', the newest first: a trigger that had to wait, and the need that was answered
/// last.
std::vector<RecentDecision> find_decisions(const RecentOutput& recent, const std::string& id,
                                           std::vector<RecentDecision> hints);

TapPage tap(const RecentOutput& recent, std::size_t output, const AdminRequest& inquiry, std::size_t task);

}  // namespace tidegate
