#pragma once

#include <string>
#include <vector>

#include "scenarios/report/axes.hpp"
#include "scenarios/report/groups.hpp"

// Each returns a heading and its chart, or nothing if there is nothing to draw.
namespace tidegate::report {

std::string draw_marks(const Trace& trace, const ClockAxis& clock);
std::string draw_watermarks(const Trace& trace, const ClockAxis& clock);
std::string draw_triggers(const std::vector<Group>& groups, const ClockAxis& clock);
std::string draw_histograms(const std::vector<Group>& groups);

}  // namespace tidegate::report
