#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "messages/admin_response.hpp"

namespace tidegate::console {

/// One object with `now`, `notes` and these members. A duration gets `_ms` after its name. What is absent,
/// never or nowhere yet is null, and a time at plus infinity is "ended".
std::string response_json(const AdminResponse& response, const std::vector<std::string_view>& members);

}  // namespace tidegate::console
