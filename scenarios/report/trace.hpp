#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "base/time.hpp"
#include "messages/answers.hpp"

namespace tidegate {

/// What happened in one simulated run, as plain data for the report. Lists are in any order unless noted. The
/// report escapes all text.
struct Trace {
  struct Sample {
    ArrivalTime at;
    /// Minus infinity before the first watermark, and plus infinity once the source has ended.
    EventTime watermark;
  };

  /// The watermark of a source, or of one of its slices. Each sample holds until the next.
  struct Watermark {
    std::string source;
    std::string slice;            ///< Empty for a source without slices.
    std::vector<Sample> samples;  ///< In clock order. One for each change is enough.
  };

  struct Need {
    std::string name;
    Wait wait = Wait::none;
    Status status = Status::found;
  };

  struct Trigger {
    std::string name;
    std::string id;
    std::string slice;  ///< Empty if no need has one.
    ArrivalTime arrival;
    ArrivalTime release;
    bool degraded = false;
    std::vector<Need> needs;
  };

  /// A step of the script, or a fault: a stall, a crash, a full disk.
  struct Mark {
    std::string label;
    ArrivalTime at;
    std::optional<ArrivalTime> end;
    bool fault = false;
    /// The process that it ends or starts, by its node; 0 without a cluster.
    std::optional<std::size_t> ends = {}, starts = {};
  };

  struct Expectation {
    std::string text;
    int line = 0;  ///< Its line in the script; 0 for none.
    bool passed = true;
    std::string actual;  ///< What was found instead, if it failed.
  };

  struct Timeout {
    std::string trigger;
    Duration timeout = forever;
  };

  std::string title;
  std::uint64_t seed = 0;
  ArrivalTime start;
  ArrivalTime end;
  std::vector<Watermark> watermarks;
  std::vector<Trigger> triggers;
  std::vector<Mark> marks;
  std::vector<Expectation> expectations;
  std::vector<Timeout> timeouts;
};

/// One self-contained HTML page with a section for each run. Its size does not grow with the traffic.
std::string render_report(std::span<const Trace> traces);

}  // namespace tidegate
