#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "messages/snapshot.hpp"
#include "plan/row_columns.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// A checkpoint's metadata: the pipeline that it belongs to, and the positions of its inputs and outputs.
struct Manifest {
  struct Source {
    std::vector<std::string> cursors;  ///< For each partition.

    // The members below are not saved.
    std::string from;  ///< Its trigger, if it is made from one.
    std::map<std::string, std::string> computed;
    EventTime history_until;
    bool has_lost_start = false;  ///< A start has found that a rebuild would lack rows.
  };
  struct Feature {
    std::string source;
    std::string definition;  ///< The fingerprint of all that decides its rows and their meaning.
    std::string matches;     ///< The fingerprint of the fields by which needs `match` it.
    bool published = false;

    // The members below are not saved.
    std::vector<RowColumn> columns;  ///< Those that it needs of a row set.
    bool has_table_stage = false;
  };
  struct Trigger {
    std::string source;
    std::string needs;  ///< The fingerprint of all that decides the answers to its needs.
    std::uint64_t held = 0;
    std::vector<std::string> features;  ///< Those that it needs. They are not saved.
  };
  struct Output {
    std::string path;
    std::uint64_t size = 0;
    std::uint64_t tail_hash = 0;  ///< A hash of the last bytes before `size`, to recognise the file.
  };

  /// A reading of the machine's steady clock.
  struct Uptime {
    std::uint64_t boot = 0;  ///< Differs from one boot to the next; 0 if it is unknown.
    Duration elapsed{0};
  };
  /// How late and out of order a source's records have been, over all the runs of a backfill.
  struct Lateness {
    std::uint64_t records = 0;
    std::uint64_t late = 0;
    Duration greatest_disorder{0};
  };

  static constexpr const char* stream = "manifest";

  /// A source that is made from a trigger has no reader, so its cursors only name its root.
  static std::string derived_cursor(const std::string& root) { return "decided from " + root; }
  static bool is_derived_cursor(const std::string& cursor) { return cursor.starts_with(derived_cursor("")); }

  /// Describes a pipeline. The result has no cursors, outputs or held triggers yet.
  static Manifest describe(const Plan& plan, const GateOptions& options);
  static std::optional<Manifest> read(const SavedState& saved);
  /// All but `row_sets`.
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
  ArrivalTime clock_start;  ///< Where the virtual clock of recorded traffic began.
  ArrivalTime clock;        ///< Where that clock stood at this checkpoint.
  std::map<std::string, Source> sources;
  std::map<std::string, Feature> features;
  std::map<std::string, Trigger> triggers;
  std::map<std::string, Output> outputs;

  // The first version of tidegate saved none of the members below.
  std::string id;             ///< The same in all copies of a state. It stays empty in one of that version.
  bool has_run_live = false;  ///< `run` has used this state.
  bool has_written_live = false;  ///< This state has written to a topic or a store.
  ArrivalTime date;               ///< The date by which `max_ahead` judged records at `uptime`.
  Uptime uptime;
  std::map<std::string, std::string> destinations;  ///< By name, for the outputs that have one.
  std::map<std::string, Lateness> lateness;         ///< By source.

  SavedRowSets row_sets;  ///< From a stream of their own, since only a start changes them.
};

StreamWrite write_row_sets(const SavedRowSets& row_sets);

}  // namespace tidegate
