#pragma once

#include <set>
#include <string>
#include <vector>

#include "actors/answer/answerer.hpp"
#include "actors/correct/kept_answers.hpp"
#include "actors/correct/late_rows.hpp"
#include "messages/output_batch.hpp"

namespace tidegate {

/// Finds the corrections of one shard of a feature. It keeps each released answer while a record may still
/// change it, and reads it again after each record that might have.
///
/// An answer that saw all records read so far goes on doing so. Any other takes in its key's late rows one
/// by one, whether they were read before its release or after.
class Corrector {
 public:
  /// Everything passed in must outlive it.
  Corrector(const Topology& topology, std::size_t feature, std::size_t shard, RowStore& store,
            const SourceProgress& progress);

  /// Its owner sends them on, and empties it.
  OutputBatch& corrections() { return corrections_; }
  /// The oldest time at which it will read this key.
  EventTime oldest_read(std::string_view key) const { return kept_.oldest(key); }

  /// Call before `keep`, and before each batch of rows.
  void set_clock(ArrivalTime now) { now_ = now; }
  void keep(ReleasedAnswers released);
  /// Call before each row is added to the history.
  void note(const RowView& row, std::size_t partition);
  /// Call once the batch's progress is known, before the history is pruned.
  void finish_batch(EventTime horizon);

  void erase() { kept_.erase(); }
  void save(Snapshot& snapshot) { kept_.save(snapshot); }
  /// Call after the history is restored. `unsaved` were released after the checkpoint.
  void restore(const SavedState& saved, ReleasedAnswers unsaved);

 private:
  NeedQuery question_of(const KeptAnswer& answer) const;
  bool sees_all(const KeptAnswer& answer) const;
  bool comes_in_time(const KeptAnswer& answer, EventTime visible) const;
  bool is_done(const KeptAnswer& answer) const;
  AnswerValue read(const KeptAnswer& answer);

  void add(KeptAnswer answer);
  void catch_up(KeptAnswer& answer);
  bool wake_if_level(KeptAnswer& answer);
  bool look_again(KeptAnswer& answer);
  bool take_in(KeptAnswer& answer, const Stamp& late);
  void take_late(std::string_view key, const Stamp& stamp);
  void finish_record();
  void sweep_if_due();
  AffectedReads affected_by(std::string_view key, const Stamp& stamp);
  template <class Update>
  void update_affected(std::string_view key, const Stamp& stamp, AffectedReads reads, Update update);

  const Topology& topology_;
  const RowSet& row_set_;
  const FeaturePlan& feature_;
  RowStore& store_;
  const SourceProgress& progress_;
  Answerer rules_;
  KeptAnswers kept_;
  LateRows late_;
  std::vector<RowView> record_;  ///< The rows that the record being added has made.
  std::set<std::string> keys_ahead_;
  ArrivalTime now_;
  EventTime horizon_;
  std::size_t sweep_at_ = 0;
  OutputBatch corrections_;
};

}  // namespace tidegate
