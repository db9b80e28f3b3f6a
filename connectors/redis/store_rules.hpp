#pragma once

#include "base/cells.hpp"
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

inline Answer without_values(const StoreRead& read, Status status) {
  return {{.status = status, .wait = read.answer.wait, .fetched = true},
          read.answer.id,
          {},
          read.answer.watermark};
}

/// Makes the answer from a value that is not behind, and appends the answer's values to `bytes`.
inline Answer answer_from(const StoredValue& stored, const StoreRead& read, const FeaturePlan& feature,
                          const NeedPlan& need, Bytes& bytes) {
  Answer answer = without_values(read, Status::missing);
  const EventTime time = stored.time.finite() ? stored.time : read.answer.as_of;
  const auto older_than = [&](std::optional<Duration> age) {
    return age && time.finite() && time < read.read_time - *age;
  };
  if (stored.values.empty() || older_than(feature.ttl)) return answer;
  answer.as_of = time;
  // A value of unknown age cannot be said to be young enough.
  answer.status =
      older_than(need.max_age) || (need.max_age && !time.finite()) ? Status::stale : Status::found;
  answer.has_values = answer.status == Status::found;
  const std::size_t begin = bytes.size();
  if (answer.has_values) append_cell(bytes, Value::of_json(stored.values));
  answer.values = bytes.since(begin);
  return answer;
}

inline Answer unavailable(const StoreRead& read) {
  return without_values(read, Status::unavailable);
}

}  // namespace tidegate
