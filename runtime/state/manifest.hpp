#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "messages/snapshot.hpp"
#include "messages/topology.hpp"

namespace tidegate {

/// What a checkpoint says about itself: the pipeline that it belongs to, and where inputs and outputs stood.
struct Manifest {
  struct Source {
    std::vector<std::string> cursors;  ///< For each partition.
  };
  struct Feature {
    std::string source;
    std::string definition;  ///< All that decides which rows it holds and what they mean.
    std::string matches;     ///< The fields that its notifications are known by.
    bool published = false;
  };
  struct Trigger {
    std::string source;
    std::string needs;  ///< All that decides their answers.
    std::uint64_t held = 0;
  };
  struct Output {
    std::string path;
    std::uint64_t size = 0;
    std::uint64_t tail_hash = 0;  ///< Of the bytes before `size`, to know the file again.
  };

  static constexpr const char* stream = "manifest";

  /// With no cursors, outputs or held triggers yet.
  static Manifest describe(const Plan& plan, const GateOptions& options);
  static std::optional<Manifest> read(const SavedState& saved);
  StreamWrite write() const;

  std::uint64_t number = 0;
  ArrivalTime taken_at;
  bool stopped = false;  ///< The node stopped here, so the outputs hold nothing later.
  std::uint64_t shards = 0;
  EventTime from;
  EventTime to;
  bool recorded = false;
  ArrivalTime clock_start;  ///< With `clock`, the virtual clock of recorded traffic.
  ArrivalTime clock;
  std::map<std::string, Source> sources;
  std::map<std::string, Feature> features;
  std::map<std::string, Trigger> triggers;
  std::map<std::string, Output> outputs;
};

}  // namespace tidegate
