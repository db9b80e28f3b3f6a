#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "messages/snapshot.hpp"
#include "plan/topology.hpp"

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

  /// A reading of the machine's steady clock.
  struct Uptime {
    std::uint64_t boot = 0;  ///< Differs from one boot to the next; 0 if it is unknown.
    Duration elapsed{0};
  };
  /// How orderly a source has been, over all the runs of a backfill.
  struct Lateness {
    std::uint64_t records = 0;
    std::uint64_t late = 0;
    Duration greatest_disorder{0};
  };

  static constexpr const char* stream = "manifest";

  /// With no cursors, outputs or held triggers yet.
  static Manifest describe(const Plan& plan, const GateOptions& options);
  static std::optional<Manifest> read(const SavedState& saved);
  StreamWrite write() const;
  /// Whether one of its features is published to a store.
  bool writes_stores() const;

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

  // The first version saved none of the rest.
  std::string id;             ///< The same in all copies of a state. It stays empty in one of that version.
  bool has_run_live = false;  ///< `run` has used it.
  bool has_written_live = false;  ///< To a topic or a store.
  ArrivalTime date;               ///< The one for `max_ahead`, at `uptime`.
  Uptime uptime;
  std::map<std::string, std::string> destinations;  ///< Of the outputs that go anywhere.
  std::map<std::string, Lateness> lateness;         ///< By source.
};

}  // namespace tidegate
