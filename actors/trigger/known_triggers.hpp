#pragma once

#include <optional>
#include <span>
#include <string_view>

#include "actors/source/source_schema.hpp"

namespace tidegate {

/// A trigger as a state or a decision tells of it.
struct KnownTrigger {
  EventTime time;
  Position position;
  bool expired = false;
  std::string_view id;
  std::string_view event;  ///< From a state, it is as `TriggerBatch::event_with_meanings` gives it.
};

/// Makes batches of triggers that are known, with the keys that today's pipeline gives them.
class KnownTriggerMaker {
 public:
  /// The topology must outlive it.
  KnownTriggerMaker(const Topology& topology, std::size_t trigger);

  /// Returns nothing if an event is not a JSON object.
  std::optional<TriggerBatch> make(std::size_t partition, std::span<const KnownTrigger> triggers);

 private:
  std::size_t trigger_;
  SourceSchema schema_;
  RecordDecoder decoder_;
};

}  // namespace tidegate
