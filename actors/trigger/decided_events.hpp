#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "formats/decision_encoder.hpp"
#include "messages/chunk.hpp"
#include "messages/progress.hpp"
#include "messages/triggers.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Collects what one router has to tell the sources that are made from its triggers.
class DecidedEvents {
 public:
  /// Of triggers that were read together.
  struct Part {
    std::size_t trigger = 0;
    std::size_t partition = 0;
    ArrivalTime read_at;
    Chunk records;  ///< Each decided event with its derived values, as JSON.
    WeakRows weak;
    std::vector<Position> timed;  ///< Those whose timeouts have started.
  };

  /// The topology must outlive it.
  explicit DecidedEvents(const Topology& topology);

  /// None for most triggers. The next two are only for the others.
  const std::vector<std::size_t>& sources_of(std::size_t trigger) const { return sources_[trigger]; }
  void add(const DecisionBatch& decisions);
  void start_timeout(const TriggerBatch& batch, std::size_t row) {
    part_for(batch).timed.push_back(batch.positions[row]);
  }

  /// Call again when the triggers' derived values have changed.
  void name_derived_values();

  std::vector<Part> take() { return std::exchange(parts_, {}); }

 private:
  Part& part_for(const TriggerBatch& batch);
  void append_record(const DecisionBatch& decisions, std::size_t at, Bytes& out) const;

  const Topology& topology_;
  std::vector<std::vector<std::size_t>> sources_;  ///< For each trigger.
  std::vector<std::vector<std::string>> names_;    ///< Those of each trigger's derived values, as JSON.
  std::vector<Part> parts_;
};

}  // namespace tidegate
