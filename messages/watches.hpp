#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/keys.hpp"
#include "messages/answers.hpp"

// What passes between a router, a trigger key and a feature partition while a trigger waits.
namespace tidegate {

/// An ask that was not met, and is to be answered at the moment it is.
struct Watch {
  NeedId id;
  std::uint64_t hash = 0;
  EventTime time;
  ArrivalTime read_at;
  std::string name;             ///< Its key, and then its `match` suffix if it has one.
  std::uint32_t watcher = 0;    ///< Its feature partition's number for whom to wake.
  std::uint32_t partition = 0;  ///< The trigger's.
  Position own_position;        ///< As an Ask's.

  std::string_view key() const { return std::string_view(name).substr(0, name.find(match_separator)); }
  std::string_view match() const { return std::string_view(name).substr(key().size()); }
};

/// Tells a trigger key of a trigger to gather answers for.
struct Hold {
  std::uint64_t ticket = 0;
  std::uint32_t open_needs = 0;
};

/// The watches whose triggers have reached their deadline.
struct TimedOutWatches {
  std::vector<NeedId> needs;
};

/// A watch's answer.
struct Wakeup {
  Answer answer;
  Bytes bytes;
  std::uint32_t watcher = 0;  ///< The watch's.
};

/// The record that a need waited for has been read.
struct IngestionEvent : Wakeup {};
/// The source has come far enough: its watermark passed, or it caught up, fell idle or ended.
struct WatermarkEvent : Wakeup {};
/// The deadline came first.
struct TimeoutEvent : Wakeup {};

}  // namespace tidegate
