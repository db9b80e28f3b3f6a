#pragma once

#include <cstdint>
#include <vector>

#include "base/bytes.hpp"
#include "base/time.hpp"
#include "messages/chunk.hpp"

namespace tidegate {

/// What one need of one trigger looks up.
struct Lookup {
  std::uint64_t hash = 0;
  Span key;
  Span match;  ///< The suffix of the notification that it waits for.
  bool null_key = false;
  bool unusable_key = false;   ///< A part of the key is an object or a list. `null_key` is then set too.
  bool reads_own_log = false;  ///< Late rows before the trigger in its own partition can matter.
};

/// One record that asks for a decision. Its texts are in its TriggerBatch's bytes.
struct Trigger {
  EventTime time;
  Position position;
  Span id;
  Span key;
  Span event;
  bool expired = false;
};

/// The triggers that one chunk has for one shard of one `[triggers.NAME]` table.
struct TriggerBatch {
  std::size_t trigger = 0;
  std::size_t partition = 0;
  ArrivalTime read_at;
  std::vector<Trigger> triggers;
  std::vector<Lookup> lookups;  ///< For each trigger, one for each need.
  Bytes bytes;
  Credit credit;
};

}  // namespace tidegate
