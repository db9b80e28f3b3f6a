#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "base/time.hpp"

namespace tidegate {

/// `RepairLifecycle` has the transitions. The numbers are part of the state format.
enum class RepairState : std::uint8_t {
  none,
  replaying,
  ready,    ///< The staging view is built, and the checks pass.
  refused,  ///< The staging view is built, and a check fails.
  swapped,
  rolled_back,
  discarded,
  nothing_newer,
  failed,
};

/// Whether the slice's publisher is isolated in this state.
inline bool isolates(RepairState state) {
  return state >= RepairState::replaying && state <= RepairState::refused;
}

/// Whether the view that a swap or a rollback replaced is still kept in this state.
inline bool keeps_replaced_view(RepairState state) {
  return state == RepairState::swapped || state == RepairState::rolled_back;
}

/// How many records a replay has read so far.
struct ReplayCounts {
  std::uint64_t read = 0;
  std::uint64_t used = 0;  ///< Those that belong to the slice and were accepted.
  std::uint64_t rejects = 0;
  std::string first_reject;
};

/// One key's values in the live view and in the standby view (`other`). Values are JSON, or empty if there
/// are none.
struct KeyComparison {
  std::string feature;
  std::vector<std::string> key;
  std::string live;
  EventTime live_time;
  std::string other;
  EventTime other_time;
  bool differs = false;  ///< Also true if only earlier values differ.
  TIDEGATE_FIELDS(feature, key, live, live_time, other, other_time, differs)
  bool is_window = false;  ///< It is of a published window, and both times are the end of that.
  TIDEGATE_ADDED_FIELDS(is_window)
};

/// The result of the last comparison of one feature's staging view with its live view.
struct FeatureReport {
  static constexpr std::size_t most_examples = 10;

  std::string name;
  std::uint64_t live_entities = 0;
  std::uint64_t staged_entities = 0;
  std::uint64_t missing = 0;    ///< Live entities that the replay should have and lacks.
  std::uint64_t kept_live = 0;  ///< Entities whose newer live value the staging view took over.
  std::uint64_t duplicates = 0;
  std::uint64_t older = 0;  ///< Keys that a swap would take back in time.
  std::uint64_t differing = 0;
  EventTime live_newest;
  EventTime replayed_newest;
  EventTime staged_newest;
  std::optional<std::uint64_t> store_differing;  ///< Absent without a store.
  std::vector<KeyComparison> examples;
  TIDEGATE_FIELDS(name, live_entities, staged_entities, missing, kept_live, duplicates, older, differing,
                  live_newest, replayed_newest, staged_newest, store_differing, examples)
};

/// The answer to every repair request. A checkpoint saves it too.
struct RepairReport {
  std::string source;
  std::optional<std::string> slice;
  RepairState state = RepairState::none;
  std::string refusal;          ///< Why the step that was asked for was not taken.
  bool is_usage_error = false;  ///< The refusal is a RepairUsageError.
  std::string failure;          ///< Why the replay failed.
  std::string replayed;         ///< What was read, in words.
  std::uint64_t records_read = 0;
  std::uint64_t records_used = 0;
  std::uint64_t rejects = 0;
  std::string first_reject;
  EventTime watermark;  ///< The slice's present watermark.
  bool raises_watermark = false;
  std::vector<FeatureReport> features;
  std::vector<std::string> failed_checks;
  bool writing_store = false;  ///< Stores, windows or partitions are still being written.
  std::uint64_t store_written = 0;
  /// Keys that were not written, because the store holds a newer value or one of another type.
  std::uint64_t store_kept = 0;
  std::vector<KeyComparison> keys;
  TIDEGATE_FIELDS(source, slice, state, refusal, is_usage_error, failure, replayed, records_read,
                  records_used, rejects, first_reject, watermark, raises_watermark, features, failed_checks,
                  writing_store, store_written, store_kept, keys)
  // The remaining members are set only with `--replace`.
  std::uint64_t revised_windows = 0;  ///< The published windows that a swap writes again.
  /// The partitions of `[finalize]` tables that a swap rewrites, each as TABLE/PARTITION.
  std::vector<std::string> partitions;
  std::uint64_t landed_ahead = 0;  ///< The export's rows for a landed table that the log may yet deliver.
  TIDEGATE_ADDED_FIELDS(revised_windows, partitions, landed_ahead)

  bool is_busy() const { return state == RepairState::replaying || writing_store; }
  void set_counts(const ReplayCounts& counts) {
    records_read = counts.read;
    records_used = counts.used;
    rejects = counts.rejects;
    first_reject = counts.first_reject;
  }
};

std::string_view name_of(RepairState state);
std::string as_json(const RepairReport& report);
std::string as_text(const RepairReport& report);
/// For `repair diff`.
std::string differences_text(const RepairReport& report);

}  // namespace tidegate
