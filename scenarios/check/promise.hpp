#pragma once

#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <vector>

#include "base/display_text.hpp"
#include "base/json_text.hpp"
#include "scenarios/world/logs.hpp"
#include "scenarios/world/simulated_run.hpp"
#include "scenarios/world/stored_file.hpp"

namespace tidegate {

/// What the comparison with a backfill leaves out: where a repair may have left rows that the backfill lacks,
/// or has only from another time on.
struct RepairedScope {
  struct Slice {
    std::string source;
    std::optional<std::string> name;  ///< Absent for a source without slices.
  };
  std::vector<Slice> slices;
  /// The sources in which `max_ahead` rejected records, so that their late records and rejects differ too.
  std::set<std::string, std::less<>> ahead_of_clock;

  /// `slice_json` is a record's slice, or empty if it has none.
  bool covers(std::string_view source, std::string_view slice_json) const {
    for (const Slice& slice : slices) {
      if (slice.source == source &&
          (!slice.name || (!slice_json.empty() && display_key(key_text(slice_json)) == *slice.name)))
        return true;
    }
    return false;
  }
};

/// What an erasure changes in that comparison.
struct ErasedScope {
  ArrivalTime began = ArrivalTime::max();  ///< The decisions that are written from then on may lack rows.
  /// The decisions of triggers after this time equal those of `backfills`, which never had the rows.
  EventTime until = EventTime::max();
  std::vector<StoredFiles> backfills;
};

/// Checks the promise of docs/concepts.md: runs a fault-free backfill of the logs for each plan, and
/// describes how a finished run's outputs violate the promise, if they do.
std::optional<std::string> find_violation(const Scenario& scenario, const Logs& logs,
                                          const SimulatedRun& run);

/// The comparison that `find_violation` makes. `backfills` has the outputs of each plan.
std::optional<std::string> compare_outputs(const std::vector<Plan>& plans, const StoredFiles& written,
                                           const std::vector<StoredFiles>& backfills,
                                           const RepairedScope& repaired = {},
                                           const ErasedScope& erased = {});

}  // namespace tidegate
