#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "actors/trigger/rate.hpp"
#include "messages/admin_response.hpp"
#include "runtime/feed/feeder.hpp"
#include "runtime/monitor/diagnosis.hpp"

namespace tidegate {

class PipeOutputs;
class Stores;

/// Tracks how far each partition and slice has come, from what the driving thread already knows and without
/// asking an actor. The monitor owns it, and only that thread calls it.
class ProgressTracker {
 public:
  /// The references must outlive it. `sample` must be called at least once in each `interval`. For a node
  /// that was restored only to be inspected, `interval` is `forever`, and `stores` and `pipes` are null.
  ProgressTracker(const Topology& topology, const Clock& clock, const Feeder& feeder,
                  const SharedStatus& shared_status, const Stores* stores, const PipeOutputs* pipes,
                  Duration interval);

  /// Asks each reader how much is unread, and updates how far each feature has been published.
  void sample();
  /// Adds the records read since the last call to the sources' rates.
  void count_records();

  /// The source's slices as key texts, at most `limits.slices` of them. If none is known, the result holds
  /// just the empty text.
  std::set<std::string> slices_of(std::size_t source) const;
  /// Without a `feature` it describes the source itself. `rule` may be null; it names the upstream source.
  SliceProgress of_slice(std::size_t source, std::optional<std::size_t> feature, const std::string& slice,
                         const AlertRule* rule) const;

  /// Empty once the backlog found at start-up has been read, unless an output has stalled.
  std::string why_not_ready() const;
  std::vector<SourceInfo> sources() const;
  void add_partitions(std::size_t source, std::vector<PartitionInfo>& rows) const;

 private:
  /// How far the reader of one of this node's partitions is behind the partition's end.
  struct ReaderLag {
    const InputPartition* input = nullptr;
    std::uint64_t unread = 0;
    /// The oldest sampled end that the reader has not reached.
    InputPartition::EndOffsetSample end;
    /// All that the partition held at this time has been read.
    ArrivalTime read_through;
    /// How many deliveries it took to cover the backlog found at start-up.
    std::optional<std::uint64_t> first_backlog_end;
    EventTime watermark;  ///< That of its slowest slice.
    ArrivalTime watermark_moved;

    bool is_starting() const { return !first_backlog_end || input->first_in_flight < *first_backlog_end; }
  };
  struct RecordsRead {
    std::uint64_t count = 0;
    Rate rate;
  };
  /// How far each feature has been published, by feature and slice.
  using Published = std::map<std::size_t, std::map<std::string, EventTime>>;

  const SourceProgress& progress(std::size_t source) const { return feeder_.sources()[source].progress; }
  const ReaderLag* lag_of(std::size_t source, std::size_t partition) const;
  std::string_view state_of(std::size_t source, const Progress& partition) const;
  /// Whether its watermark has stood still for a minute, or is further behind than an alert allows.
  bool is_stalled(std::size_t source, const ReaderLag& lag) const;
  EventTime seen(std::size_t source, std::string_view slice) const;
  /// Whether a need on the feature, or its publisher, waits for the watermark. For a feature that no trigger
  /// needs, whether its source has a watermark at all.
  bool awaits_watermark(std::size_t feature, EventTime complete) const;
  /// How far the slice is published once the outputs have written all that they have been sent.
  EventTime publishable(std::size_t feature, const std::string& slice) const;
  void sample_reader(const InputPartition& partition, ArrivalTime now);
  void sample_published(ArrivalTime now);
  void find_slowest(std::size_t source, const std::string& slice, SliceProgress& view) const;

  const Topology& topology_;
  const Clock& clock_;
  const Feeder& feeder_;
  const SharedStatus& shared_status_;
  const Stores* stores_;
  const PipeOutputs* pipes_;
  Duration interval_;
  ArrivalTime started_;
  std::map<std::pair<std::size_t, std::size_t>, ReaderLag> lags_;
  std::vector<RecordsRead> records_;  ///< For each source.
  /// `unconfirmed_` becomes `published_` once the outputs have written all that they had been sent at
  /// `unconfirmed_since_`.
  Published published_, unconfirmed_;
  std::optional<ArrivalTime> unconfirmed_since_;
  std::uint64_t bytes_to_confirm_ = 0;
};

}  // namespace tidegate
