#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "base/time.hpp"

namespace tidegate {

/// A question to a node. Each topic names the members that it reads, and those of `AdminResponse` that it
/// fills.
struct AdminRequest {
  enum class Kind : std::uint8_t {
    ready,    ///< `health`
    status,   ///< `health`, `sources`, `partitions`, `slices`, `triggers`, `needs`, `checkpoints`, `alerts`
    actors,   ///< `name` (a kind; empty for all), page: `actors`, `total`
    inspect,  ///< `name` (an actor's): `actors` with its `details`
    watermarks,   ///< `name` (a feature or source; empty for all): `slices`, `partitions`
    pending,      ///< `name` (a trigger; empty for all), page: `held`, `total`, `triggers`, `needs`
    why,          ///< `name` (a trigger's id): `held`, `decided`
    get,          ///< `name` (a feature), `key`, `at` (absent: the newest time seen): `value` with versions
    look_up,      ///< `name`, `key`, `at` (absent: now), `wait`, `max_age`: `value`
    checkpoints,  ///< `checkpoints`, `health`
    alerts,       ///< `alerts`
    tap,          ///< `name` (an output, as `decisions` or `feature-NAME`), `cursors`, `limit`: `tapped`
    top,          ///< `limit`: `sources`, `triggers`, `needs`, `hot_keys`, `health`
    pause,        ///< `name` (a source; empty for all): `sources`
    resume,       ///< As `pause`.
  };
  /// A page ends here at the latest.
  static constexpr std::uint64_t max_rows = 50'000;

  Kind kind = Kind::status;
  std::string name;
  /// The slice first, if there is one, then each key field: plain characters, not JSON. With too few parts,
  /// a single one is split at `/`, or else at `,`.
  std::vector<std::string> key;
  std::optional<EventTime> at;
  Duration wait{0};
  std::optional<Duration> max_age;
  std::uint64_t offset = 0;  ///< With `limit`, the page.
  std::uint64_t limit = 50;
  /// `Tapped::cursors` of the answer before, to get what followed. Empty: the last `limit` lines.
  std::vector<std::uint64_t> cursors;

  bool is_mutating() const { return kind == Kind::pause || kind == Kind::resume; }

  TIDEGATE_FIELDS(kind, name, key, at, wait, max_age, offset, limit, cursors)
};

}  // namespace tidegate
