#pragma once

#include <string>

#include "admin/console/commands.hpp"
#include "messages/findings.hpp"

// Findings in words. Every text here is printable, and ends its last line.
namespace tidegate::console {

std::string findings_text(const Command& command, const Findings& found);

std::string why_text(const Findings& found);
std::string status_text(const Findings& found);
std::string top_text(const Findings& found);
std::string nodes_text(const Findings& found);
std::string alerts_text(const Findings& found, bool only_open);

/// Also "nowhere yet" and "ended".
std::string moment(EventTime time);

}  // namespace tidegate::console
