#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "base/struct_fields.hpp"
#include "base/time_span.hpp"

namespace tidegate {

enum class RepairStep : std::uint8_t { start, status, compare, swap, rollback, discard, diff };
inline constexpr std::array<std::string_view, 7> repair_step_names{"start",    "status",  "compare", "swap",
                                                                   "rollback", "discard", "diff"};

inline bool is_query(RepairStep step) {
  return step == RepairStep::status || step == RepairStep::compare || step == RepairStep::diff;
}

/// The `--allow-*` flags: how many violations each check tolerates.
struct RepairAllowance {
  std::uint64_t missing = 0;
  std::uint64_t duplicates = 0;
  std::uint64_t rejects = 0;
  TIDEGATE_FIELDS(missing, duplicates, rejects)

  RepairAllowance joined_with(const RepairAllowance& other) const {
    return {std::max(missing, other.missing), std::max(duplicates, other.duplicates),
            std::max(rejects, other.rejects)};
  }
};

/// Where in the log a replay begins.
struct ReplayStart {
  std::optional<std::uint64_t> partition;  ///< Absent for all partitions.
  std::int64_t position = 0;               ///< The position of the first record to replay.
  TIDEGATE_FIELDS(partition, position)
};

/// One `tidegate repair` command. Its strings are as the user typed them, not escaped as key texts.
struct RepairRequest {
  RepairStep step = RepairStep::status;
  std::string source;
  std::optional<std::string> slice;
  std::vector<std::string> files;  ///< An export, to replay instead of the log.
  bool partial = false;            ///< The export holds only the rows to correct.
  bool from_start = false;
  std::vector<ReplayStart> from;
  RepairAllowance allow;
  std::vector<std::string> key;  ///< The fields of the key that `compare` looks up.
  TIDEGATE_FIELDS(step, source, slice, files, partial, from_start, from, allow, key)
  std::optional<TimeSpan> replace;  ///< In this span the slice is to be exactly the export.
  TIDEGATE_ADDED_FIELDS(replace)
};

/// Thrown for a step that cannot be taken. The views are as they were, and the node keeps running.
class RepairRefused : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// A refusal that the request itself is to blame for, such as the name of an unknown source.
class RepairUsageError : public RepairRefused {
 public:
  using RepairRefused::RepairRefused;
};

/// Parses a `--from` value, which is `start`, `POSITION` or `PARTITION:POSITION`, into the request. Returns
/// false for anything else.
bool read_replay_start(std::string_view text, RepairRequest& request);

/// Parses a `--replace` value, `FROM..TO`. Nothing unless it is two times in that order.
std::optional<TimeSpan> read_replaced_span(std::string_view text);

}  // namespace tidegate
