#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "base/time.hpp"

namespace tidegate {

/// The numbers are part of the state format.
enum class RepairState : std::uint8_t {
  none,
  replaying,
  ready,    ///< Staged, and the checks pass.
  refused,  ///< Staged, and they do not.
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

/// One key in the live view and in the one beside it. Values are JSON, and empty if there are none.
struct KeyComparison {
  std::string feature;
  std::vector<std::string> key;
  std::string live;
  EventTime live_time;
  std::string other;
  EventTime other_time;
  bool differs = false;  ///< Also if only earlier values do.
  TIDEGATE_FIELDS(feature, key, live, live_time, other, other_time, differs)
};

/// How one feature's staging view stood against the live one, when they were last compared.
struct FeatureReport {
  std::string name;
  std::uint64_t live_entities = 0;
  std::uint64_t staged_entities = 0;
  std::uint64_t missing = 0;    ///< Live, and not in a replay that should hold them.
  std::uint64_t kept_live = 0;  ///< The live view had something newer, which the staging view took over.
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

struct RepairReport {
  std::string source;
  std::optional<std::string> slice;
  RepairState state = RepairState::none;
  std::string refusal;          ///< Why the step that was asked for was not taken.
  bool is_usage_error = false;  ///< The request itself was at fault.
  std::string failure;          ///< Why the replay failed.
  std::string replayed;         ///< What was read, in words.
  std::uint64_t records_read = 0;
  std::uint64_t records_used = 0;
  std::uint64_t rejects = 0;
  std::string first_reject;
  EventTime watermark;  ///< The slice's, now.
  bool raises_watermark = false;
  std::vector<FeatureReport> features;
  std::vector<std::string> failed_checks;
  bool writing_store = false;
  std::uint64_t store_written = 0;
  std::uint64_t store_kept = 0;  ///< The store holds a newer value, or one of another type.
  std::vector<KeyComparison> keys;
  TIDEGATE_FIELDS(source, slice, state, refusal, is_usage_error, failure, replayed, records_read,
                  records_used, rejects, first_reject, watermark, raises_watermark, features, failed_checks,
                  writing_store, store_written, store_kept, keys)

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

}  // namespace tidegate
