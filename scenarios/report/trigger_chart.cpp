#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "scenarios/report/charts.hpp"
#include "scenarios/report/markup.hpp"

namespace tidegate::report {
namespace {

std::string chart(std::string_view note, const ClockAxis& clock, double bottom, const std::string& content) {
  return fmt::format("<h3>Triggers <small>{}</small></h3>", note) +
         svg(ClockAxis::width, bottom + ClockAxis::footer, "Triggers and their waits against the clock",
             clock.frame(bottom) + content);
}

std::string draw_each(const std::vector<Group>& groups, const ClockAxis& clock) {
  constexpr double row_height = 20;
  constexpr double character_width = 6;
  std::vector<Group::Member> members;
  for (const Group& group : groups) members.insert(members.end(), group.members.begin(), group.members.end());
  std::ranges::sort(members, {},
                    [](const Group::Member& one) { return std::pair(one.trigger->arrival, one.trigger); });
  std::string content;
  double top = 2;
  for (const auto& [trigger, wait, outcome] : members) {
    const std::string name = trigger->name + (trigger->slice.empty() ? "" : "/" + trigger->slice);
    const std::string answers = describe_answers(*trigger);
    const double from = clock.x(trigger->arrival);
    const double to = std::max(from + 4, clock.x(trigger->arrival + wait));
    content += text_at(0, top + 12, "",
                       fmt::format(R"(<tspan class="name">{}</tspan> <tspan class="dim">{}</tspan>)",
                                   clipped(trigger->id, 14), clipped(name, 14)));
    content += box(from, top + 1, to - from, row_height - 6, look_of(outcome).style,
                   fmt::format("{} arrived at {} and waited {}. {}", clipped(trigger->id, 200),
                               clock.label(trigger->arrival), brief(wait), answers));
    // Shows as much of the note as fits: after the bar, before it, or else on it.
    const double after = ClockAxis::width - to;
    const double before = from - ClockAxis::left;
    std::string note = brief(wait) + (answers.empty() ? "" : " · " + answers);
    const auto fits = [&](double room) {
      return character_width * static_cast<double>(note.size()) + 6 < room;
    };
    if (!fits(std::max({after, before, to - from}))) note = brief(wait);
    if (fits(after)) {
      content += text_at(to + 5, top + 12, "small", note);
    } else {
      content += fits(before) ? text_at(from - 5, top + 12, "small end", note)
                              : text_at(from + 5, top + 12, "small inverse", note);
    }
    top += row_height;
  }
  return chart("each from its arrival to its release", clock, top, content);
}

/// One group as a grid of arrival against wait. A cell shows its worst outcome, however rare.
std::string draw_cells(const Group& group, const ClockAxis& clock, const DurationAxis& axis, double top,
                       double height) {
  constexpr double cell = 4;
  constexpr auto columns = static_cast<std::size_t>((ClockAxis::right - ClockAxis::left) / cell) + 1;
  const auto levels = static_cast<std::size_t>(height / cell) + 1;
  std::vector<std::optional<Outcome>> cells(columns * levels);
  for (const Group::Member& member : group.members) {
    const auto column = static_cast<std::size_t>((clock.x(member.trigger->arrival) - ClockAxis::left) / cell);
    const auto level = static_cast<std::size_t>(std::lround(axis.share(member.wait) * height / cell));
    auto& worst = cells[level * columns + column];
    worst = std::max(worst.value_or(member.outcome), member.outcome);
  }

  std::array<std::string, outcome_looks.size()> paths;
  for (std::size_t level = 0; level < levels; ++level) {
    const auto* row = &cells[level * columns];
    for (std::size_t first = 0, last = 0; first < columns; first = last) {
      while (last < columns && row[last] == row[first]) ++last;
      const std::optional<Outcome> outcome = row[first];
      if (!outcome) continue;
      paths[static_cast<std::size_t>(*outcome)] += fmt::format(
          "M{0:.0f} {1:.0f}h{2:.0f}v{3:.0f}h-{2:.0f}z", ClockAxis::left + cell * static_cast<double>(first),
          top + height - cell * (static_cast<double>(level) + 0.5), cell * static_cast<double>(last - first),
          cell);
    }
  }
  std::string out;
  for (std::size_t outcome = 0; outcome < paths.size(); ++outcome) {
    if (paths[outcome].empty()) continue;
    out += fmt::format(R"(<path d="{}" class="cells {}"/>)", paths[outcome], outcome_looks[outcome].style);
  }
  return out;
}

std::string draw_binned(const std::vector<Group>& groups, const ClockAxis& clock) {
  constexpr double height = 60;
  constexpr double gap = 18;
  Duration usual = forever;
  Duration longest{0};
  for (const Group& group : groups) {
    const auto waiters = group.waiters();
    if (!waiters.empty()) usual = std::min(usual, waiters[waiters.size() / 2].wait);
    longest = std::max(longest, group.members.back().wait);
  }
  const DurationAxis axis(usual, longest);
  std::string content;
  double bottom = -gap / 2;
  for (const Group& group : groups) {
    const double top = bottom + gap;
    bottom = top + height;
    content += axis.grid(top, height);
    if (group.timeout <= longest) {
      const double y = bottom - height * axis.share(group.timeout);
      content += line(ClockAxis::left, y, ClockAxis::right, y, "limit");
      content += text_at(ClockAxis::right, y - 5, "end dim small", "timeout " + brief(group.timeout));
    }
    content += draw_cells(group, clock, axis, top, height);
    content +=
        row_title(top, group.name, group.slice, percent(group.degraded, group.members.size()) + " degraded");
  }
  return chart(fmt::format("the wait from arrival to release{}, by arrival; a spot shows its worst outcome",
                           axis.logarithmic() ? ", on a log scale" : ""),
               clock, bottom, content);
}

}  // namespace

std::string draw_triggers(const std::vector<Group>& groups, const ClockAxis& clock) {
  constexpr std::size_t max_bars = 40;
  std::size_t count = 0;
  for (const Group& group : groups) count += group.members.size();
  if (count == 0) return {};
  return count <= max_bars ? draw_each(groups, clock) : draw_binned(groups, clock);
}

}  // namespace tidegate::report
