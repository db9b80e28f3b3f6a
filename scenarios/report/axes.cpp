#include "scenarios/report/axes.hpp"

#include <algorithm>
#include <array>
#include <bitset>
#include <cmath>

#include "base/time_text.hpp"
#include "scenarios/report/markup.hpp"

namespace tidegate::report {
namespace {

using namespace std::chrono_literals;

double ratio(Duration part, Duration whole) {
  return static_cast<double>(part.count()) / static_cast<double>(whole.count());
}

Duration round_up(Duration span) {
  const auto steps = round_durations();
  const auto found = std::ranges::lower_bound(steps, span);
  return found == steps.end() ? span : *found;
}

}  // namespace

std::span<const Duration> round_durations() {
  static constexpr std::array<Duration, 31> steps{
      1ms,  2ms,  5ms,   10ms,  20ms,  50ms, 100ms, 200ms, 500ms, 1s,  2s,  5s,  10s,  20s,  30s,  1min,
      2min, 5min, 10min, 20min, 30min, 1h,   2h,    3h,    6h,    12h, 24h, 48h, 168h, 720h, 8760h};
  return steps;
}

ClockAxis::ClockAxis(const Trace& trace)
    : trace_(trace),
      start_(trace.start.finite() ? trace.start : ArrivalTime{0}),
      length_(trace.end.finite() && trace.end > start_ ? std::max<Duration>(trace.end - start_, 1ms) : 1s) {}

double ClockAxis::x(ArrivalTime at) const {
  return left + (right - left) * std::clamp(ratio(at - start_, length_), 0.0, 1.0);
}

ArrivalTime ClockAxis::time_at(double x) const {
  return start_ + std::chrono::duration_cast<Duration>(length_ * ((x - left) / (right - left)));
}

std::string ClockAxis::label(ArrivalTime at) const {
  return format_duration(std::chrono::floor<std::chrono::milliseconds>(at - start_));
}

std::string ClockAxis::frame(double bottom) const {
  // Faults are drawn by pixel column, so that the page does not grow with their number.
  std::bitset<static_cast<std::size_t>(width)> during;
  std::bitset<static_cast<std::size_t>(width)> begins;
  for (const Trace::Mark& mark : trace_.marks) {
    if (!mark.fault) continue;
    const auto first = static_cast<std::size_t>(x(mark.at));
    begins.set(first);
    const auto last = static_cast<std::size_t>(x(mark.end.value_or(mark.at)));
    for (std::size_t column = first; column < last; ++column) during.set(column);
  }
  std::string out;
  std::string onsets;
  for (std::size_t column = 0, since = 0; column < during.size(); ++column) {
    const auto at = static_cast<double>(column);
    if (begins[column]) onsets += line(at, 0, at, bottom, "onset");
    if (during[column]) continue;
    const auto from = static_cast<double>(since);
    if (since < column) out += box(from, 0, at - from, bottom, "during");
    since = column + 1;
  }

  constexpr int max_ticks = 10;
  const Duration step = round_up(length_ / max_ticks);
  for (std::int64_t tick = 0; tick <= length_ / step; ++tick) {
    const double at = x(start_ + step * tick);
    out += line(at, 0, at, bottom + 4, "grid") +
           text_at(at, bottom + 17, "mid dim", label(start_ + step * tick));
  }
  return out + onsets + line(left, bottom, right, bottom, "axis") +
         text_at(left - 20, bottom + 17, "end dim", "time since the start");
}

DurationAxis::DurationAxis(Duration usual, Duration longest) : top_(round_up(longest)) {
  constexpr int flattened = 20;
  usual = std::max<Duration>(usual, 1ms);
  if (longest / flattened > usual) knee_ = usual / 2;
}

double DurationAxis::share(Duration span) const {
  span = std::clamp(span, Duration::zero(), top_);
  return logarithmic() ? std::log1p(ratio(span, knee_)) / std::log1p(ratio(top_, knee_)) : ratio(span, top_);
}

std::string DurationAxis::grid(double top, double height) const {
  constexpr double label_height = 14;
  std::vector<Duration> ticks{0s, top_};
  if (logarithmic()) {
    ticks.insert(ticks.end(), {1s, 1min, 1h, 10ms, 100ms, 10s, 10min});
  } else if (round_up(top_ / 2) == top_ / 2) {
    ticks.push_back(top_ / 2);
  }
  std::string out;
  std::vector<double> taken;
  for (const Duration tick : ticks) {
    const double y = top + height * (1 - share(tick));
    if (std::ranges::any_of(taken, [&](double other) { return std::abs(other - y) < label_height; }))
      continue;
    taken.push_back(y);
    out += line(ClockAxis::left, y, ClockAxis::right, y, tick == 0s ? "axis" : "grid");
    out += text_at(ClockAxis::left - 6, y + 4, "end dim small", brief(tick));
  }
  return out;
}

std::string row_title(double top, std::string_view name, std::string_view slice, std::string_view note) {
  constexpr std::size_t most = 20;
  if (!slice.empty() && name.size() + slice.size() + 3 <= most)
    return row_title(top, std::string(name).append(" / ").append(slice), {}, note);
  std::string out = text_at(0, top + 12, "name", clipped(name, most));
  if (!slice.empty()) out += text_at(0, top + 27, "name", "/ " + clipped(slice, most - 2));
  return out + text_at(0, top + (slice.empty() ? 27 : 42), "dim small", note);
}

}  // namespace tidegate::report
