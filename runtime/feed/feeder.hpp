#pragma once

#include <deque>
#include <functional>
#include <set>
#include <vector>

#include "actors/gate.hpp"
#include "formats/missing_field_detector.hpp"
#include "messages/promise.hpp"
#include "runtime/feed/monotonic_date.hpp"
#include "runtime/feed/pacer.hpp"
#include "runtime/feed/resting_partitions.hpp"

namespace tidegate {

struct FeederOptions {
  std::size_t chunk_bytes = std::size_t{1} << 20U;
  std::size_t chunks_in_flight = 8;
  /// On a virtual clock all that has arrived is read at once, so there is never a backlog.
  bool paced = true;
};

struct PartitionStart {
  Position position;
  EventTime greatest;
  ArrivalTime quiet_since;
  Watermarks watermarks;
  Watermarks first_watermarks;  ///< Those before its first record.
};

/// What a source's receipts add up to.
struct SourceTotals {
  explicit SourceTotals(const SourcePlan& source) : progress(source, true) {}

  SourceProgress progress;
  RecordCounts counts;
  bool has_used_records = false;
  bool paused = false;
  bool has_backpressure = false;
  ArrivalTime resumed_at;  ///< When reading went on after it had last been held up.
};

/// Reads partitions and delivers their chunks to the gate under credit. One thread uses it.
class Feeder {
 public:
  /// The references must outlive it.
  Feeder(const Topology& topology, const Clock& clock, Gate& gate, SharedStatus& shared_status,
         FeederOptions options);

  /// Partitions of a source must be added in the order of their numbers. One that another task reads has no
  /// reader. The sources that are made from its triggers get the partition too.
  void add_partition(std::size_t source, std::unique_ptr<PartitionReader> reader,
                     const PartitionStart& start);

  /// Adds partitions that have appeared while the node runs, to the gate too. Returns whether it took any.
  bool add_new_partitions(std::size_t source, std::vector<std::unique_ptr<PartitionReader>> readers);

  /// Returns when no actor runs and every receipt is counted.
  void drain();
  /// Throws a Failure if `limits.held_triggers_hard` is reached and pausing cannot help.
  void enforce_hard_limit();
  /// Counts the receipts that are back and reads the routers' status. Throws what an actor failed with.
  void collect();
  /// Reads and delivers what the credits and the pacer allow.
  void feed();
  /// Delivers the state of each partition that has changed or was just added, without reading anything.
  void deliver_progress();
  /// Makes the source's partitions repeat their progress, so that its features look at what waits.
  void repeat_progress(std::size_t source);
  /// Ends every partition, whatever its reader says.
  void end_all();
  /// A paused source is not read, and none of its partitions is idle. It is for a paced feeder.
  void set_paused(std::size_t source, bool paused);
  bool is_paused(std::size_t source) const { return sources_[source].paused; }
  /// While an output of the source has no room, the source is not read. It is for a paced feeder.
  void set_backpressure(std::size_t source, bool is_on) { sources_[source].has_backpressure = is_on; }
  /// Stops or resumes reading from every source.
  void set_backpressure(bool is_on) { has_backpressure_ = is_on; }
  bool has_backpressure() const { return is_throttling_; }
  /// Call when this thread has stalled, so that input may have arrived unseen.
  void on_thread_stall();
  /// How long what is read from now on may have lain unseen.
  void set_paused_for(Duration length) { paused_ = length; }
  /// The triggers whose timeouts must wait: they need a source whose reading was stalled, and which has not
  /// caught up since.
  std::set<std::size_t> postponed_triggers() const;
  /// The date for `max_ahead`, which never goes back.
  ArrivalTime date() const { return date_.read(); }
  void advance_date(ArrivalTime date) { date_.advance_to(date); }
  bool is_paced() const { return options_.paced; }
  /// Makes features that no trigger reads keep some history, for look-ups.
  void keep_history() { pacer_.keep_history(); }
  std::size_t chunks_in_flight() const { return chunks_in_flight_; }

  /// Finds out how far the partitions go now, as it does whenever it has read a trigger.
  void request_samples() {
    wants_samples_ = true;
    ++sample_requests_;
  }
  std::uint64_t sample_requests() const { return sample_requests_; }

  /// For new rules that name other fields of a source. The readers must go on where the old ones stand.
  void replace_readers(std::size_t source, std::vector<std::unique_ptr<PartitionReader>> readers);
  void watch_fields_anew();

  /// In a cluster: makes every partition report its progress and its end offset again.
  void resend_all_progress();
  /// In a cluster: takes the progress of a partition that another task reads.
  void advance_remote_partition(std::size_t source, const Progress& progress) {
    sources_[source].progress.advance(progress);
  }
  /// In a cluster: for each feature, the oldest time at which other tasks may read it.
  void set_remote_horizons(std::vector<EventTime> horizons) {
    pacer_.set_remote_horizons(std::move(horizons));
  }

  std::size_t partition_count(std::size_t source) const { return by_source_[source].size(); }
  /// These see each chunk before the gate does.
  std::vector<std::function<void(const InputPartition&, const Chunk&)>> chunk_observers;
  /// If it is set, it sees each watermark that `max_delay` gives.
  std::function<void(const InputPartition&, const Promise&)> on_promise;

  const std::deque<InputPartition>& partitions() const { return partitions_; }
  const std::vector<SourceTotals>& sources() const { return sources_; }
  const RouterStatus& status() const { return status_; }
  const Pacer& pacer() const { return pacer_; }
  /// The partitions of the sources that are made from triggers, where this node reads their roots.
  const std::deque<InputPartition>& derived_partitions() const { return derived_; }
  /// Those that had nothing when they were read in the last round.
  const std::vector<InputPartition*>& exhausted() const { return exhausted_; }
  std::vector<EventTime> read_horizons() const { return pacer_.read_horizons(status_); }
  std::vector<EventTime> horizons() const { return pacer_.horizons(status_); }
  std::uint64_t chunks_delivered() const { return chunks_delivered_; }
  std::uint64_t bytes_read() const { return bytes_read_; }
  bool all_ended() const { return ended_ == partitions_.size(); }
  /// When the next partition without records becomes idle.
  ArrivalTime next_idle() const;
  /// When `max_delay` next moves a watermark.
  ArrivalTime next_promise() const;
  /// How many records have come later than their `max_delay` allows.
  std::uint64_t broken_promises() const { return broken_promises_; }

 private:
  void add_derived_partitions(std::size_t root, bool is_local, const Watermarks& start);
  bool has_credit() const;
  void apply_backpressure();
  bool is_catching_up(const InputPartition& partition) const;
  void mark_changed(InputPartition& partition);
  void mark_ended(InputPartition& partition);
  void on_rest_change(InputPartition& partition);
  void wake_all(std::size_t source);
  /// The partitions that neither rest nor have ended. The result lasts until one wakes or is added.
  const std::vector<InputPartition*>& awake() const;
  void read_paced();
  void read(InputPartition& partition);
  void track_fetches(InputPartition& partition) const;
  void track_live(ArrivalTime now);
  bool may_rest(const InputPartition& partition) const;
  void watch_fields(const InputPartition& partition, const Chunk& chunk);
  void track_backlog(InputPartition& partition, ArrivalTime now, bool take_sample);
  void track_promises(ArrivalTime now);
  void promise_by_recorded_clock();
  void track_quiet(InputPartition& partition, ArrivalTime now);
  void track_idleness(InputPartition& partition, ArrivalTime now);
  void deliver_all(ArrivalTime now);
  void deliver(InputPartition& partition, Chunk chunk, ArrivalTime now,
               const std::vector<EventTime>& horizons, bool is_last);
  void apply_receipt(InputPartition& partition, const InputPartition::InFlight& sent);
  void report_rejects(const InputPartition& partition, const ChunkReceipt& receipt);

  const Topology& topology_;
  const Clock& clock_;
  Gate& gate_;
  SharedStatus& shared_status_;
  FeederOptions options_;
  MonotonicDate date_;
  Pacer pacer_;
  std::deque<InputPartition> partitions_;
  std::deque<InputPartition> derived_;
  std::vector<std::vector<InputPartition*>> by_source_;
  mutable std::vector<InputPartition*> awake_;
  mutable bool is_awake_stale_ = false;
  std::vector<InputPartition*> exhausted_;
  std::vector<InputPartition*> changed_;
  std::size_t ended_ = 0;
  std::deque<RestingPartitions> resting_;  ///< For each source.
  ArrivalTime resting_tracked_at_;
  std::vector<SourceTotals> sources_;
  std::deque<MissingFieldDetector> field_watches_;  ///< For each source.
  RouterStatus status_;
  std::vector<std::pair<InputPartition*, Chunk>> round_;  ///< Read, and not yet delivered.
  std::vector<std::unique_ptr<ChunkReceipt>> receipts_;
  std::size_t chunks_in_flight_ = 0;
  std::uint64_t chunks_delivered_ = 0;
  std::uint64_t bytes_read_ = 0;
  std::uint64_t sample_requests_ = 0;
  /// How often the partitions that have a `max_delay` are looked at; `forever` if there are none.
  Duration promise_period_ = forever;
  ArrivalTime promised_at_;  ///< When they last were.
  std::uint64_t broken_promises_ = 0;
  Duration paused_{0};
  bool has_backlogs_;
  bool has_backpressure_ = false;
  bool is_throttling_ = false;
  bool wants_samples_ = true;
};

}  // namespace tidegate
