#include <fmt/core.h>

#include <algorithm>

#include "base/count_text.hpp"
#include "scenarios/report/charts.hpp"
#include "scenarios/report/markup.hpp"

namespace tidegate::report {

std::string draw_marks(const Trace& trace, const ClockAxis& clock) {
  constexpr std::size_t max_rows = 8;
  constexpr std::size_t max_characters = 56;
  constexpr double row_height = 22;
  constexpr double character_width = 6.4;
  if (trace.marks.empty()) return {};

  // Faults are placed first, so that they get a label if room runs out.
  std::vector<const Trace::Mark*> marks;
  marks.reserve(trace.marks.size());
  for (const Trace::Mark& mark : trace.marks) marks.push_back(&mark);
  std::ranges::stable_sort(marks, {},
                           [](const Trace::Mark* mark) { return std::pair(!mark->fault, mark->at); });

  using Extent = std::pair<double, double>;
  std::vector<std::vector<Extent>> rows;
  std::string content;
  std::size_t left_out = 0;
  for (const Trace::Mark* mark : marks) {
    const double from = clock.x(mark->at);
    const double to = std::max(from + 4, clock.x(mark->end.value_or(mark->at)));
    const std::string times =
        clock.label(mark->at) + (mark->end ? " to " + clock.label(*mark->end) : "") + ": ";
    const double length =
        character_width * static_cast<double>(times.size() + std::min(mark->label.size(), max_characters)) +
        12;
    double label = to;
    if (to + length > ClockAxis::width) label = std::max(0.0, from - length);
    const bool inside = length <= to - from || (label < from && label + length > from + 1);
    if (inside) label = from;
    const Extent extent{std::min(from, label), std::max(to, label + length)};
    const auto is_clear = [&](const Extent& other) {
      return other.second <= extent.first || extent.second <= other.first;
    };
    auto row =
        std::ranges::find_if(rows, [&](const auto& used) { return std::ranges::all_of(used, is_clear); });
    if (row == rows.end() && rows.size() == max_rows) {
      ++left_out;
      continue;
    }
    if (row == rows.end()) row = rows.emplace(rows.end());
    row->push_back(extent);
    const double top = row_height * static_cast<double>(row - rows.begin()) + 2;
    const std::string tip = times + clipped(mark->label, 200);
    content += box(from, top, to - from, row_height - 5, mark->fault ? "fault" : "step", tip);
    const std::string text = times + clipped(mark->label, max_characters);
    content +=
        label < from ? text_at(from - 5, top + 13, "end", text) : text_at(label + 5, top + 13, "", text);
  }
  const double bottom = row_height * static_cast<double>(rows.size()) + 2;
  return fmt::format(
             "<h3>Faults and steps <small>faults are shaded in every chart{}</small></h3>",
             left_out == 0 ? "" : fmt::format("; {} more have no room for a label", with_commas(left_out))) +
         svg(ClockAxis::width, bottom + ClockAxis::footer, "Faults and steps against the clock",
             clock.frame(bottom) + content);
}

}  // namespace tidegate::report
