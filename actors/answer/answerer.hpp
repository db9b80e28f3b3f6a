#pragma once

#include <optional>
#include <string>

#include "messages/answers.hpp"
#include "messages/released_answers.hpp"
#include "storage/history/row_store.hpp"

namespace tidegate {

/// One need of one trigger, as a feature partition sees it.
struct NeedQuery {
  NeedId id;
  std::uint64_t hash = 0;
  EventTime time;
  ArrivalTime read_at;
  std::string_view key;
  std::string_view match;
  std::uint32_t partition = 0;  ///< The trigger's.
  Position own_position;        ///< See `AskBatch::own_positions`.
};

/// The spec's rules for when a need is met and what it is answered. Every path to an answer goes through
/// here.
class Answerer {
 public:
  /// Everything passed in must outlive it.
  Answerer(const Topology& topology, std::size_t feature, RowStore& store, const SourceProgress& progress);

  const Need& need(const NeedQuery& query) const { return topology_.needs[query.id.need]; }
  std::string_view slice(const NeedQuery& query) const { return slice_of(query.key, sliced_); }
  EventTime read_time(const NeedQuery& query) const { return query.time + need(query).plan->shift; }
  /// The query's answer is complete once the watermark is past this.
  EventTime last_time(const NeedQuery& query) const { return view_at(feature_, read_time(query)).last; }
  /// The rows of its `complete` answer.
  View complete_view(const NeedQuery& query) const { return complete_view(query, read_time(query)); }

  /// For a source that is made from the query's own log: whether a late row before its trigger may still
  /// come.
  bool awaits_late_rows(const NeedQuery& query) const;
  /// For such a source: the moment up to which the triggers of this partition have been decided.
  ArrivalTime decided_through(std::size_t partition) const;

  /// How the wait ends, if it ends now. `watermark` is that of the query's slice.
  std::optional<Wait> met(const NeedQuery& query, EventTime watermark);
  bool is_lagging(const NeedQuery& query, EventTime watermark) const;

  /// Writes the answer into one row of `out`, which must be `unmet` so far.
  void answer(const NeedQuery& query, Wait wait, EventTime watermark, AnswerColumns& out, std::size_t row);
  /// Whether the need's `complete` answers, from this read time on, follow from their rows alone.
  bool is_plain(const Need& need, EventTime earliest) const;
  /// Writes such answers to these asks into the first rows of `out`. Returns how many, which is fewer once
  /// their text has reached `max_bytes`.
  std::size_t answer_all(const Need& need, const AskBatch& asks, SelectionView rows, AnswerColumns& out,
                         std::size_t max_bytes);
  /// One answer by itself. Its values go into `bytes`.
  Answer answer(const NeedQuery& query, Wait wait, EventTime watermark, Bytes& bytes);
  /// The same for a trial's event, which comes after all the records of its own log. `own` is its row for the
  /// query's key, or null.
  Answer answer_trial(const NeedQuery& query, Wait wait, const RowView* own, Bytes& bytes);
  /// The status, `as_of` and values that the rows of this view give, as a decision would have them.
  AnswerValue read(const NeedQuery& query, const View& view);

 private:
  void read(const NeedQuery& query, EventTime at, const View& view, AnswerColumns& out, std::size_t row);
  View complete_view(const NeedQuery& query, EventTime at) const;
  /// One row, which is `unmet`.
  AnswerColumns& single();
  bool has_own_rows(const NeedQuery& query, EventTime watermark) const;
  /// Whether a read at this time, or later, may count a row whose decision was not `complete`.
  bool may_count_weak_rows(EventTime at) const;
  bool may_count_unmet_rows(EventTime at) const;
  bool was_ingested(const NeedQuery& query);
  bool is_dropped(const Need& need, EventTime at) const;
  bool is_log_whole() const;
  /// Whether the rows from this time on may lack something that an edit has asked for.
  bool reaches_into_gap(EventTime first) const;
  bool is_past_the_data(const NeedQuery& query) const;
  bool may_have_lost_records(const NeedQuery& query, const View& view, const ReadResult& result) const;

  const Topology& topology_;
  std::size_t number_;
  const FeaturePlan& feature_;
  const SourcePlan& source_;
  bool sliced_;
  HistoryShape shape_;
  bool has_rows_chosen_by_answers_;
  RowStore& store_;
  const SourceProgress& progress_;
  std::vector<std::size_t> columns_;  ///< Its own, among those of its row set.
  std::string name_;
  AnswerColumns single_;
  /// Set during `answer_trial`.
  std::optional<const RowView*> trial_row_;
};

}  // namespace tidegate
