#pragma once

#include <span>
#include <string>
#include <vector>

#include "messages/admin_response.hpp"

namespace tidegate {

/// Groups lines of the `rejects` output, which come oldest first, by source and cause.
std::vector<RejectGroup> group_rejects(std::span<const std::string> lines);

}  // namespace tidegate
