#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/count_text.hpp"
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

/// The points of a line with a height for each pixel from `left` on, less those that would not show.
std::string polyline(double left, const std::vector<double>& ys) {
  constexpr double unseen = 0.15;
  const auto is_straight = [&](std::size_t from, std::size_t to) {
    const double slope = (ys[to] - ys[from]) / static_cast<double>(to - from);
    for (std::size_t at = from + 1; at < to; ++at) {
      if (std::abs(ys[from] + slope * static_cast<double>(at - from) - ys[at]) > unseen) return false;
    }
    return true;
  };
  std::string points;
  for (std::size_t at = 0, drawn = 0; at < ys.size(); ++at) {
    if (at > 0 && at + 1 < ys.size() && is_straight(drawn, at + 1)) continue;
    points += fmt::format(" {:.0f} {:.1f}", left + static_cast<double>(at), ys[at]);
    drawn = at;
  }
  return points;
}

std::string draw_row(const Lags& lags, const DurationAxis& axis, double top, double height) {
  const std::vector<Duration>& values = lags.by_column;
  const auto kind = [](Duration lag) { return std::min(lag, Duration::zero()); };
  std::string out;
  for (std::size_t first = 0, last = 0; first < columns; first = last) {
    while (last < columns && kind(values[last]) == kind(values[first])) ++last;
    const double width = x_of(last) - x_of(first);
    if (values[first] < Duration::zero()) {
      const std::string_view state = values[first] == nowhere ? "no watermark yet" : "ended";
      out += box(x_of(first), top, width, height, "blank", state);
      if (width > 7 * static_cast<double>(state.size()))
        out += text_at(x_of(first) + width / 2, top + height / 2 + 4, "mid dim", state);
      continue;
    }
    std::vector<double> ys;
    for (std::size_t column = first; column < last; ++column)
      ys.push_back(top + height * (1 - axis.share(values[column])));
    const std::string points = polyline(x_of(first), ys);
    out += fmt::format(R"(<path d="M{0:.0f} {1:.0f}{2} {3:.0f} {1:.0f}" class="lag"/>)", x_of(first),
                       top + height, points, x_of(last - 1));
  }
  const bool has_lag = lags.peak >= Duration::zero();
  const std::string note = has_lag ? "at most " + brief(lags.peak) + " behind" : "";
  return (has_lag ? axis.grid(top, height) : "") + out +
         row_title(top, lags.watermark->source, lags.watermark->slice, note);
}

}  // namespace

std::string draw_watermarks(const Trace& trace, const ClockAxis& clock) {
  constexpr std::size_t max_rows = 10;
  constexpr double height = 50;
  constexpr double gap = 16;
  if (trace.watermarks.empty()) return {};
  std::vector<Lags> all;
  all.reserve(trace.watermarks.size());
  for (const Trace::Watermark& watermark : trace.watermarks) all.push_back(measure(watermark, clock));
  std::string note;
  if (all.size() > max_rows) {
    // A watermark that never moved is the furthest behind of all.
    std::ranges::stable_sort(all, std::greater(),
                             [](const Lags& lags) { return lags.peak == nowhere ? forever : lags.peak; });
    note = fmt::format("; the {} slowest of {}", max_rows, with_commas(all.size()));
    all.resize(max_rows);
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
