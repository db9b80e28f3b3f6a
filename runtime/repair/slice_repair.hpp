#pragma once

#include <deque>

#include "runtime/repair/repair_record.hpp"
#include "runtime/repair/replay_job.hpp"

namespace tidegate {

/// The steps of one slice's repair. Each changes memory and then cuts a checkpoint, and only after that is
/// anything published. A step that throws RepairRefused has changed nothing. For the driving thread.
class SliceRepair {
 public:
  /// The host must outlive it. `number` tells its streams from those of the source's other slices.
  SliceRepair(const RepairHost& host, std::size_t source, std::string slice, std::size_t number);

  const RepairScope& scope() const { return scope_; }
  const RepairRecord& record() const { return record_; }
  RepairReport report() const;
  bool is_isolated() const { return isolates(state()); }

  void start(const RepairRequest& request);
  std::vector<KeyComparison> compare(const std::vector<std::string>& key);
  void swap(const RepairAllowance& allow);
  void rollback();
  void discard();

  /// Goes on with the replay and the stores, by a bounded amount.
  void step();
  ArrivalTime next_step() const;
  /// Before the node stops. With `for_good`, no later run will publish what was held back.
  void stop(bool for_good);

  /// Whether a swap or a rollback has been made since the last call.
  bool take_exchanged() { return std::exchange(has_exchanged_, false); }
  /// Adds its views' changes. Returns whether the record may have changed.
  bool save(Snapshot& snapshot);
  /// Before the gate gets its first message. Without `keeps_views`, the features are no longer the same.
  void restore(RepairRecord record, const SavedState& saved, bool keeps_views);

 private:
  RepairState state() const { return record_.report.state; }
  /// Up to where the slice's changes have gone out.
  EventTime published() const { return is_isolated() ? record_.isolated_at : live_.watermark(); }
  void require(bool holds, std::string_view step) const;
  void require_open_feeds() const;

  void launch(SliceReplay::Job job);
  void resume_replay();
  void take_result();
  /// Gives the views beside the live one the rows that have come since.
  void follow();
  void note_held_back(std::size_t index, const PackedRows& rows);
  void reconcile(const RepairAllowance& allow);
  void exchange();
  void set_live_exports(std::shared_ptr<ExportFilter> exports);
  void save_exports(Snapshot& snapshot);
  void restore_exports(const SavedState& saved, bool keeps_beside);
  void drop_views();
  void fail(std::string why);
  void conclude(RepairState outcome);
  void commit();
  void start_store_writes();
  void write_store();

  const RepairHost& host_;
  const RepairScope scope_;
  LiveSlice live_;
  std::size_t number_;
  RepairRecord record_;
  VerifiedSlice verified_;
  std::unique_ptr<SliceReplay> replay_;
  /// Partitions in which the replay found a greater watermark.
  std::vector<std::pair<std::size_t, EventTime>> raised_;
  std::vector<SliceLogPosition> marks_at_start_;
  std::vector<std::vector<std::string>> duplicate_keys_;
  std::vector<AggregateHazards> hazards_;
  /// The staging view, or the one that was replaced; empty if there is none.
  std::vector<SliceView> beside_;
  std::shared_ptr<ExportFilter> live_exports_;
  std::shared_ptr<ExportFilter> beside_exports_;  ///< Set while there is a view beside the live one.
  std::vector<TextSet> held_back_;                ///< Keys that had rows while the publisher was isolated.
  std::deque<std::pair<std::size_t, StoreSync>> syncs_;
  bool lost_track_ = false;  ///< Of what the stores have missed, as after a restart.
  bool store_is_down_ = false;
  ArrivalTime store_due_;
  ArrivalTime follow_due_;

  // What the next checkpoint has to write.
  bool record_unsaved_ = false;
  bool verified_unsaved_ = false;
  bool beside_unsaved_ = false;
  bool exports_unsaved_ = true;
  bool export_records_unsaved_ = false;
  bool has_exchanged_ = false;
  std::vector<Bytes> unsaved_rows_;
  std::size_t rewrite_after_ = 0;  ///< Bytes that may still be appended to the view's stream.
};

/// A block of a view's stream. `is_saved` tells rows that histories saved from rows as a source makes them.
Bytes view_block(std::size_t index, bool is_saved, const Bytes& rows);

/// A view's rows of both kinds, for each of the scope's features.
struct StoredView {
  std::vector<PackedRows> saved;
  std::vector<PackedRows> since;
};
/// Throws a Failure if the stream is damaged.
StoredView read_view(const SavedState& saved, const std::string& stream, const RepairScope& scope);

}  // namespace tidegate
