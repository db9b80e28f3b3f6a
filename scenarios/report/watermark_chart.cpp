#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "scenarios/report/charts.hpp"
#include "scenarios/report/markup.hpp"

namespace tidegate::report {
namespace {

constexpr auto columns = static_cast<std::size_t>(ClockAxis::right - ClockAxis::left);
constexpr Duration nowhere = Duration::min();
constexpr Duration ended = nowhere + Duration{1};

/// A watermark's greatest lag in each column of pixels, so that no peak is lost.
struct Lags {
  const Trace::Watermark* watermark;
  std::vector<Duration> by_column;
  Duration peak = nowhere;
};

double x_of(std::size_t column) {
  return ClockAxis::left + static_cast<double>(column);
}

Lags measure(const Trace::Watermark& watermark, const ClockAxis& clock) {
  Lags lags{&watermark};
  EventTime current;
  const auto lag_at = [&](ArrivalTime at) {
    if (!current.finite()) return current == EventTime::min() ? nowhere : ended;
    return std::max(EventTime{at.nanos} - current, Duration::zero());
  };
  auto next = watermark.samples.begin();
  for (std::size_t column = 0; column < columns; ++column) {
    const ArrivalTime until = clock.time_at(x_of(column + 1));
    Duration most = nowhere;
    for (; next != watermark.samples.end() && next->at < until; ++next) {
      most = std::max(most, lag_at(next->at));
      current = next->watermark;
    }
    lags.by_column.push_back(std::max(most, lag_at(until)));
    lags.peak = std::max(lags.peak, lags.by_column.back());
  }
  return lags;
}

DurationAxis fit_axis(const std::vector<Lags>& all) {
  Duration usual = forever;
  Duration longest{0};
  for (const Lags& lags : all) {
    std::vector<Duration> known;
    std::ranges::copy_if(lags.by_column, std::back_inserter(known),
                         [](Duration lag) { return lag.count() > 0; });
    if (known.empty()) continue;
    std::ranges::sort(known);
    usual = std::min(usual, known[known.size() / 4]);
    longest = std::max(longest, lags.peak);
  }
  return {usual, longest};
}

std::string draw_row(const Lags& lags, const DurationAxis& axis, double top, double height) {
  const std::vector<Duration>& values = lags.by_column;
  const auto kind = [](Duration lag) { return std::min(lag, Duration::zero()); };
  std::string out;
  for (std::size_t first = 0, last = 0; first < columns; first = last) {
    while (last < columns && kind(values[last]) == kind(values[first])) ++last;
    const double width = x_of(last) - x_of(first);
    if (values[first] < Duration::zero()) {
      const char* state = values[first] == nowhere ? "no watermark yet" : "ended";
      out += box(x_of(first), top, width, height, "blank", state);
      if (width > 100) out += text_at(x_of(first) + width / 2, top + height / 2 + 4, "mid dim", state);
      continue;
    }
    const auto y_of = [&](std::size_t column) {
      return std::lround(top + height * (1 - axis.share(values[column])));
    };
    std::string points;
    for (std::size_t column = first; column < last; ++column) {
      const bool is_inner = column > first && column + 1 < last;
      if (is_inner && y_of(column - 1) == y_of(column) && y_of(column) == y_of(column + 1)) continue;
      points += fmt::format(" {:.0f} {}", x_of(column), y_of(column));
    }
    out += fmt::format(R"(<path d="M{0:.0f} {1:.0f}{2} {3:.0f} {1:.0f}" class="lag"/>)", x_of(first),
                       top + height, points, x_of(last - 1));
  }
  const std::string note = lags.peak < Duration::zero() ? "" : "at most " + brief(lags.peak) + " behind";
  return axis.grid(top, height) + out + row_title(top, lags.watermark->source, lags.watermark->slice, note);
}

}  // namespace

std::string draw_watermarks(const Trace& trace, const ClockAxis& clock) {
  constexpr std::size_t most_rows = 10;
  constexpr double height = 50;
  constexpr double gap = 16;
  if (trace.watermarks.empty()) return {};
  std::vector<Lags> all;
  for (const Trace::Watermark& watermark : trace.watermarks) all.push_back(measure(watermark, clock));
  std::string note;
  if (all.size() > most_rows) {
    // One that never moved is the furthest behind of all.
    std::ranges::stable_sort(all, std::greater(),
                             [](const Lags& lags) { return lags.peak == nowhere ? forever : lags.peak; });
    note = fmt::format("; the {} slowest of {}", most_rows, grouped(all.size()));
    all.resize(most_rows);
  }
  const DurationAxis axis = fit_axis(all);
  std::string content;
  double bottom = -gap / 2;
  for (const Lags& lags : all) {
    content += draw_row(lags, axis, bottom + gap, height);
    bottom += gap + height;
  }
  return fmt::format("<h3>Watermarks <small>how far each is behind the clock{}{}</small></h3>",
                     axis.logarithmic() ? ", on a log scale" : "", note) +
         svg(ClockAxis::width, bottom + ClockAxis::footer, "Each watermark's lag against the clock",
             clock.frame(bottom) + content);
}

}  // namespace tidegate::report
