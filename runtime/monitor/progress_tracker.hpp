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

/// How far each partition and slice has come, from what the node's driving thread already knows.
class ProgressTracker {
 public:
  /// The references must outlive it. `look` must be called at least once an `interval`, which is
  /// `forever` for a node that has stopped. Such a node has no `stores` and no `pipes`.
  ProgressTracker(const Topology& topology, const Clock& clock, const Feeder& feeder,
                  const SharedStatus& shared_status, const Stores* stores, const PipeOutputs* pipes,
                  Duration interval);

  /// Asks the readers how much they hold, and notes what has been published since.
  void sample();
  /// Notes the records read since the last call, for the rates.
  void count_records();

  /// Key texts, at most `limits.slices`. A source that has shown none has the empty one.
  std::set<std::string> slices_of(std::size_t source) const;
  SliceProgress of_slice(std::size_t source, std::optional<std::size_t> feature, const std::string& slice,
                         const AlertRule* rule) const;

  /// Empty once the backlog found at start-up has been read, unless an output has stalled.
  std::string why_not_ready() const;
  std::vector<SourceInfo> sources() const;
  void add_partitions(std::size_t source, std::vector<PartitionInfo>& rows) const;

 private:
  struct ReaderLag {
    const InputPartition* input = nullptr;
    std::uint64_t unread = 0;
    InputPartition::EndOffsetSample end;             ///< The oldest that has not been read.
    ArrivalTime read_through;                        ///< All that it held then has been read.
    std::optional<std::uint64_t> first_backlog_end;  ///< In deliveries.

    bool is_starting() const { return !first_backlog_end || input->first_in_flight < *first_backlog_end; }
  };
  struct RecordsRead {
    std::uint64_t count = 0;
    Rate rate;
  };
  /// For each published feature, by slice.
  using Published = std::map<std::size_t, std::map<std::string, EventTime>>;

  const SourceProgress& progress(std::size_t source) const { return feeder_.sources()[source].progress; }
  const ReaderLag* lag_of(std::size_t source, std::size_t partition) const;
  std::string_view state_of(std::size_t source, const Progress& partition) const;
  EventTime seen(std::size_t source, std::string_view slice) const;
  /// Whether a need on the feature, or its publisher, waits for the watermark. If nothing reads it: whether
  /// it has one.
  bool awaits_watermark(std::size_t feature, EventTime complete) const;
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
  /// `offered_` becomes `published_` once the sink has written all that it had been sent by then.
  Published published_, unconfirmed_;
  std::optional<ArrivalTime> unconfirmed_since_;
  std::uint64_t bytes_to_confirm_ = 0;
};

}  // namespace tidegate
