#pragma once

#include <string>

#include "admin/console/commands.hpp"
#include "messages/admin_response.hpp"

// Findings in words. Every text here is printable, and ends its last line.
namespace tidegate::console {

std::string response_text(const Command& command, const AdminResponse& response);

std::string why_text(const AdminResponse& response);
std::string status_text(const AdminResponse& response);
std::string top_text(const AdminResponse& response);
std::string nodes_text(const AdminResponse& response);
std::string alerts_text(const AdminResponse& response, bool only_open);

/// Also "nowhere yet" and "ended".
std::string time_label(EventTime time);

}  // namespace tidegate::console
