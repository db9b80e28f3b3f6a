#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/tune/duration_distribution.hpp"
#include "cli/tune/table_tuning.hpp"
#include "plan/plan.hpp"

// What `tidegate tune` finds. Every figure on triggers and late records is counted in a replay.
namespace tidegate {

struct TuneOptions {
  double allowed = 0.01;  ///< The share of triggers that may time out, and of records that may be late.
  std::vector<Duration> timeouts;  ///< Those to try. If empty, they are chosen from the waits.
  /// Called before each long step, with a line of progress for the user.
  std::function<void(const std::string&)> on_step = [](const std::string& /*step*/) {};
};

/// The harm that a timeout does: counts of answers, or of decisions with at least one such answer.
struct Effects {
  std::size_t timed_out = 0;
  std::size_t differ = 0;  ///< Their values differ from the complete answer's.
  std::size_t degraded = 0;
};

/// The measurements and recommendations for one pipeline, from which both reports are written.
struct Tuning {
  struct Slice {
    std::optional<std::string> name;  ///< Key text. Absent without slices, and for a null one.
    DurationDistribution waits;
    std::vector<Effects> trials;  ///< One for each of `candidates`.
    Effects recommended;
  };

  struct Need {
    std::vector<Slice> slices;  ///< Sorted by name.
  };

  struct Trigger {
    std::vector<Need> needs;
    std::size_t decisions = 0;
    Duration timeout{0};        ///< The recommended one. The fields below are measured with it.
    std::size_t never_met = 0;  ///< These time out whatever the timeout.
    Effects effects;
    bool meets_target = true;
  };

  struct Source {
    std::size_t records = 0;  ///< Usable ones, without watermark records.
    std::size_t watermark_records = 0;
    DurationDistribution
        disorder;  ///< How far each record is behind the newest before it in its partition and slice.
    std::uint64_t late_now = 0;
    std::optional<Duration> out_of_order;  ///< Recommended; absent to leave it unset.
    std::uint64_t late = 0;                ///< Late records with the recommended `out_of_order`.
    bool meets_target = true;
  };

  Plan plan;  ///< The pipeline as written. Sources, triggers and needs here are in its order.
  double allowed = 0;
  /// The timeouts that were tried, in ascending order, after a first empty one for not waiting at all.
  std::vector<std::optional<Duration>> candidates;
  std::vector<Source> sources;
  std::vector<Trigger> triggers;
  std::size_t replays = 0;  ///< Zero if only tables were tuned.
  std::vector<TableTuning> tables;
};

/// Replays the pipeline's recorded traffic many times, and writes nothing. Throws a UsageError if the
/// pipeline is invalid, has neither `arrival` nor a table to tune, or reads a pipe; a Failure if a replay
/// fails.
Tuning tune(const std::string& pipeline, const TuneOptions& options);

std::string tuning_text(const Tuning& tuning);
std::string tuning_json(const Tuning& tuning);

}  // namespace tidegate
