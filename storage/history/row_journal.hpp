#pragma once

#include <functional>
#include <string>
#include <vector>

#include "messages/snapshot.hpp"
#include "storage/history/packed_rows.hpp"

namespace tidegate {

/// Rows by key in the state, as a log-structured merge tree keeps them: sorted runs, in which a key can be
/// found without reading the rest, and a log of what has come since. Appending to the log makes a checkpoint
/// cost what changed. Once most rows are dead, all that are live are written as one new run.
class RowJournal {
 public:
  /// The kinds of its streams.
  struct Streams {
    std::string_view log;
    std::string_view runs;
    std::string_view run;
  };
  static constexpr Streams of_shard{stream::rows_log, stream::rows_runs, stream::rows_run};
  static constexpr Streams of_table_stage{stream::table_log, stream::table_runs, stream::table_run};

  using Visitor = std::function<void(const RowView&)>;

  RowJournal(Streams kinds, std::size_t shard, std::string owner);

  /// Adds a row to the log, unless a rewrite is coming anyway.
  void add(const RowView& row) {
    if (awaits_rewrite_) return;
    log_.add(row);
    ++stored_;
  }
  void add(const RowBatch& rows) {
    if (awaits_rewrite_) return;
    log_.add(rows);
    stored_ += rows.size();
  }
  /// Adds rows that take the place of `fewer` others, and are `more` in number. What they make dead brings no
  /// rewrite nearer, since that would hold up every key.
  void replace(PackedRows rows, std::size_t fewer, std::size_t more) {
    if (awaits_rewrite_) return;
    log_.add_all(std::move(rows));
    stored_ = stored_ - std::min(stored_, fewer) + more;
  }
  /// The next checkpoint rewrites it, whatever it holds.
  void invalidate();
  /// Forgets all rows so far, which are kept elsewhere from now on.
  void start_anew();
  /// How many rows it holds.
  std::size_t size() const { return stored_; }
  /// Invalidates a journal that is mostly dead.
  void review(std::size_t live);

  /// Adds this checkpoint's change, if any, to `snapshot`. If it is to be rewritten, it calls `visit_all`,
  /// which must give the `live` rows: those of keys as `History::save` orders them, and any others anywhere.
  void flush(Snapshot& snapshot, std::size_t live, const std::function<void(const Visitor&)>& visit_all);
  /// The same for a journal that is never rewritten.
  void flush(Snapshot& snapshot);

  /// Visits the rows of the runs, and then those of the log.
  void restore(const SavedState& saved, const Visitor& visit);

 private:
  std::string run_stream(std::uint64_t run) const;

  Streams kinds_;
  std::size_t shard_;
  std::string owner_;
  std::vector<std::uint64_t> runs_;  ///< Their numbers.
  PackedRows log_;
  std::size_t stored_ = 0;
  bool awaits_rewrite_ = false;
  bool is_new_ = false;  ///< What the state has of it is to be dropped.
};

}  // namespace tidegate
