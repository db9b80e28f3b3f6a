#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "base/time.hpp"
#include "messages/erasure.hpp"
#include "messages/trial.hpp"

namespace tidegate {

/// A request from the console, the HTTP server or another node of the cluster. The comment on each kind lists
/// the members of the request that it reads and, after the colon, the members of `AdminResponse` that it
/// fills. "Page" stands for `offset` and `limit`.
struct AdminRequest {
  enum class Kind : std::uint8_t {
    ready,        ///< `health`
    status,       ///< `health`, `sources`, `partitions`, `slices`, `triggers`, `needs`, `alerts`, `outline`
    actors,       ///< `name` (a kind; empty for all), page: `actors`, `total`
    inspect,      ///< `name` (an actor's): `actors` with its `details`
    watermarks,   ///< `name` (a feature or source; empty for all): `slices`, `partitions`
    pending,      ///< `name` (a trigger; empty for all), page: `held`, `total`, `triggers`, `needs`
    why,          ///< `name` (a trigger's id): `held`, `decided`
    get,          ///< `name` (a feature), `key`, `at` (absent: the newest time seen): `value` with versions
    look_up,      ///< `name`, `key`, `at` (absent: now), `wait`, `max_age`: `value`
    checkpoints,  ///< `checkpoints`, `health`
    alerts,       ///< `alerts`
    tap,          ///< `name` (an output, as `decisions` or `feature-NAME`), `cursors`, `limit`: `tapped`
    top,          ///< `limit`: `sources`, `triggers`, `needs`, `hot_keys`, `health`
    rejects,      ///< `rejects`, and `total`, the number of recent ones that they stand for
    pause,        ///< `name` (a source; empty for all): `sources`
    resume,       ///< As `pause`.
    // A node makes the rest itself, and takes none of them over HTTP.
    trial,     ///< `trial`: `trial_answers`, `total`
    erase,     ///< `erasure`: `erased`
    repair,    ///< `name` (a packed `RepairRequest`): `repairs`, and `total` if its step is still under way
    finalize,  ///< `name` (a packed `FinalizeCommand`): `total`, which is 1 where the table runs
    manifest,  ///< `name` (the text of a pipeline that a cluster's nodes must be able to load): `manifests`
  };
  /// `offset + limit` may not exceed this.
  static constexpr std::uint64_t max_rows = 50'000;

  Kind kind = Kind::status;
  std::string name;
  /// The slice, if the source has slices, and then each key field, as plain text and not JSON. If the key has
  /// several fields and only one part is given, that part is split at `/`, or else at `,`.
  std::vector<std::string> key;
  std::optional<EventTime> at;
  Duration wait{0};
  std::optional<Duration> max_age;
  std::uint64_t offset = 0;  ///< How many rows come before the page.
  std::uint64_t limit = 50;
  /// For `tap`: the previous response's `TapPage::cursors`, to get the lines written since. If it is empty,
  /// the response has the last `limit` lines.
  std::vector<std::uint64_t> cursors;
  TrialRound trial;
  ErasureRequest erasure;

  bool is_mutating() const { return kind == Kind::pause || kind == Kind::resume; }

  TIDEGATE_FIELDS(kind, name, key, at, wait, max_age, offset, limit, cursors, trial, erasure)
};

}  // namespace tidegate
