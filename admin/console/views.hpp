#pragma once

#include <string>

#include "admin/console/commands.hpp"
#include "messages/admin_response.hpp"

// Formats admin responses for a terminal. Each view has its control characters escaped, and ends with a
// newline.
namespace tidegate::console {

std::string response_text(const Command& command, const AdminResponse& response);

std::string why_text(const AdminResponse& response);
std::string status_text(const AdminResponse& response);
std::string top_text(const AdminResponse& response);
std::string nodes_text(const AdminResponse& response);
std::string alerts_text(const AdminResponse& response, bool only_open);

/// Formats a time, with "nowhere yet" and "ended" for the infinities.
std::string time_label(EventTime time);

}  // namespace tidegate::console
