#pragma once

#include <memory>
#include <vector>

#include "base/clock.hpp"
#include "connectors/source_reader.hpp"

namespace tidegate {

/// Recorded traffic: it makes sources give each record only once the clock has reached its `arrival`.
/// Their partitions never end by themselves, since the end of a recording is silence.
class Recording {
 public:
  /// The clock must outlive the recording, and the recording must outlive the sources that it opens.
  explicit Recording(const Clock& clock) : clock_(clock) {}

  std::unique_ptr<SourceReader> open(const SourcePlan& source, ReadOptions options);

  /// The least of the partitions' first arrivals; infinite if no record has one.
  ArrivalTime first_arrival();
  /// When the next record arrives; infinite once all have.
  ArrivalTime next_arrival();

 private:
  class Source;
  class Partition;

  const Clock& clock_;
  std::vector<Partition*> partitions_;
};

}  // namespace tidegate
