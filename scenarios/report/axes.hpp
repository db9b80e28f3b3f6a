#pragma once

#include <span>
#include <string>
#include <vector>

#include "scenarios/report/trace.hpp"

namespace tidegate::report {

/// The horizontal time axis. All of a run's charts share one, so that they line up.
class ClockAxis {
 public:
  static constexpr double width = 1000;
  static constexpr double left = 200;
  static constexpr double right = 976;
  /// The height that `frame` needs below the rows.
  static constexpr double footer = 24;

  /// The trace must outlive it.
  explicit ClockAxis(const Trace& trace);

  /// A time outside the run is at its edge.
  double x(ArrivalTime at) const;
  ArrivalTime time_at(double x) const;
  Duration length() const { return length_; }
  /// The time since the start, in full.
  std::string label(ArrivalTime at) const;

  /// The background of rows that end at `bottom`: the faults, a grid, and the axis below them.
  std::string frame(double bottom) const;

 private:
  const Trace& trace_;
  ArrivalTime start_;
  Duration length_;
};

/// A vertical axis of durations from zero. It is logarithmic if a linear scale would flatten the usual
/// values.
class DurationAxis {
 public:
  DurationAxis(Duration usual, Duration longest);

  /// Where `span` lies on the axis, from 0 at the bottom to 1 at the top.
  double share(Duration span) const;
  bool logarithmic() const { return knee_ > Duration::zero(); }
  /// The labelled grid lines of one row.
  std::string grid(double top, double height) const;

 private:
  Duration knee_{0};  ///< Below it a logarithmic scale is nearly linear, so that zero has a place.
  Duration top_;
};

/// Round durations for ticks and bins, from 1 ms upwards.
std::span<const Duration> round_durations();

/// A row's name, and a smaller line under it, in the left margin.
std::string row_title(double top, std::string_view name, std::string_view slice, std::string_view note);

}  // namespace tidegate::report
