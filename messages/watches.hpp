#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/keys.hpp"
#include "messages/answers.hpp"

// What passes between a router, a trigger key and a feature partition while a trigger waits.
namespace tidegate {

/// A subscription for an ask that was unmet. The feature partition answers it as soon as it is met.
struct Watch {
  NeedId id;
  std::uint64_t hash = 0;
  EventTime time;
  ArrivalTime read_at;
  std::string name;             ///< Its key, and then its `match` suffix if it has one.
  std::uint32_t watcher = 0;    ///< The feature partition's handle for the trigger key to wake.
  std::uint32_t partition = 0;  ///< The trigger's partition.
  Position own_position;        ///< See `AskBatch::own_positions`.

  std::string_view key() const { return std::string_view(name).substr(0, name.find(match_separator)); }
  std::string_view match() const { return std::string_view(name).substr(key().size()); }
};

/// Tells a trigger key that a trigger waits, and how many answers to gather for it.
struct Hold {
  std::uint64_t ticket = 0;
  std::uint32_t open_needs = 0;
};

/// The watches whose triggers have reached their deadline.
struct TimedOutWatches {
  std::vector<NeedId> needs;
};

/// The answer to a watch, which wakes its trigger key.
struct Wakeup {
  Answer answer;
  Bytes bytes;
  std::uint32_t watcher = 0;  ///< Copied from `Watch::watcher`.
};

/// The record that a need waited for has been read.
struct IngestionEvent : Wakeup {};
/// The source has advanced far enough: its watermark passed the read time, or it caught up, became idle or
/// ended.
struct WatermarkEvent : Wakeup {};
/// The trigger's deadline passed before the need was met.
struct TimeoutEvent : Wakeup {};

}  // namespace tidegate
