#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/struct_fields.hpp"
#include "base/time.hpp"
#include "messages/answers.hpp"

// A trial decides an event that is in no log, for `POST /v1/triggers`. It changes nothing.
namespace tidegate {

/// The event as a record of its source, or of one that is made from a trigger.
struct TrialRecord {
  std::uint64_t source = 0;
  std::string json;
  EventTime time;
  bool is_degraded = false;

  TIDEGATE_FIELDS(source, json, time, is_degraded)
};

/// One look-up of one need.
struct TrialRead {
  std::uint64_t number = 0;  ///< Its answer has the same.
  std::uint64_t need = 0;    ///< An index into `Topology::needs`.
  std::string key, match;

  TIDEGATE_FIELDS(number, need, key, match)
};

/// One round of a trial's reads. A node answers those that are met, and keeps nothing of the others.
struct TrialRound {
  std::uint64_t version = 0;  ///< That of a cluster's pipeline, by which the indexes go.
  EventTime time;
  Duration waited{0};  ///< Since the trial began.
  std::optional<Wait>
      otherwise;  ///< If set, a read that is not met is answered all the same, with this wait.
  std::vector<TrialRecord> records;  ///< Each counts as its source's newest.
  /// Without any, the question is whether `dedup` has seen the one record, and `total` counts the partitions
  /// that have.
  std::vector<TrialRead> reads;

  TIDEGATE_FIELDS(version, time, waited, otherwise, records, reads)
};

struct TrialAnswer {
  std::uint64_t number = 0;
  Status status = Status::unmet;
  Wait wait = Wait::none;
  bool has_values = false;
  EventTime as_of, watermark;
  std::string cells;

  TIDEGATE_FIELDS(number, status, wait, has_values, as_of, watermark, cells)
};

}  // namespace tidegate
