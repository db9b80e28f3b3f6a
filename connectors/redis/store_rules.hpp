#pragma once

#include "connectors/redis/store_layout.hpp"
#include "messages/store_reads.hpp"
#include "storage/history/view.hpp"

// What a value read from a store means for its need.
namespace tidegate {

/// Whether the write that was notified has not reached the store, or not the replica that was asked.
inline bool is_behind(const StoredValue& stored, EventTime notified, const StorePlan& store) {
  if (!stored.time.finite()) return stored.values.empty() && notified.finite();
  // Feast's times end at the microsecond, as Python's do. `time_in_store` has already allowed for a coarser
  // precision.
  const bool is_feast = store.layout == StoreLayout::feast;
  return stored.time < window_start(notified, is_feast ? std::chrono::microseconds{1} : store.precision);
}

/// Makes the answer from a value that is not behind, and appends the answer's values to `bytes`.
inline Answer answer_from(const StoredValue& stored, const StoreRead& read, const FeaturePlan& feature,
                          const NeedPlan& need, Bytes& bytes) {
  Answer answer{.id = read.answer.id,
                .watermark = read.answer.watermark,
                .status = Status::missing,
                .wait = read.answer.wait,
                .fetched = true};
  const EventTime time = stored.time.finite() ? stored.time : read.answer.as_of;
  const auto older_than = [&](std::optional<Duration> age) {
    return age && time.finite() && time < read.read_time - *age;
  };
  if (stored.values.empty() || older_than(feature.ttl)) return answer;
  answer.as_of = time;
  // A value of unknown age cannot be said to be young enough.
  answer.status =
      older_than(need.max_age) || (need.max_age && !time.finite()) ? Status::stale : Status::found;
  if (answer.status == Status::found) answer.values = bytes.append(stored.values);
  return answer;
}

inline Answer unavailable(const StoreRead& read) {
  return {.id = read.answer.id,
          .watermark = read.answer.watermark,
          .status = Status::unavailable,
          .wait = read.answer.wait,
          .fetched = true};
}

}  // namespace tidegate
