#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "messages/admin_response.hpp"

namespace tidegate::console {

/// Returns one JSON object with `now`, `notes` and the listed members. A duration is in milliseconds, and
/// gets `_ms` after its name. An absent value, an infinite duration and a time at minus infinity are null; a
/// time at plus infinity is "ended".
std::string response_json(const AdminResponse& response, const std::vector<std::string_view>& members);

}  // namespace tidegate::console
