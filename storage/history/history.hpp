#pragma once

#include <functional>
#include <memory>
#include <span>

#include "base/column.hpp"
#include "messages/answers.hpp"
#include "messages/rows.hpp"
#include "storage/history/view.hpp"

namespace tidegate {

using RowVisitor = std::function<void(const RowView&)>;

struct ReadResult {
  EventTime newest;  ///< The time of the newest row that the values rest on, or minus infinity.
  bool partial =
      false;  ///< An aggregate has left out a value that it should have counted, or the row is degraded.
  /// Where a key has one row: the time of its newest version in the view, a delete too.
  EventTime last_change;
};

/// Where a read puts its values: one row of a batch that has a column for each of the feature's.
struct ReadTarget {
  ColumnBatch& values;
  std::size_t row;
};

/// The reads for the `complete` answers to some asks, of a feature that has no `tumble`.
struct ReadBatch {
  /// Calls `read(hash, key, view, target)` for each, and keeps its result. Returns how many it has read,
  /// which is fewer once their text has filled `values`.
  template <class Read>
  [[gnu::always_inline]] std::size_t run(Read read) const {
    View view{.own_partition = static_cast<std::uint32_t>(asks.partition), .upto = upto};
    std::size_t count = 0;
    for (; count < rows.size() && values.bytes.size() < max_bytes; ++count) {
      const std::size_t ask = rows[count];
      view.last = view.visible_by = shift == Duration{0} ? asks.times[ask] : asks.times[ask] + shift;
      if (reach != forever) view.first = view.last - reach;
      if (!own_positions.empty()) view.own_position = own_positions[ask];
      const ReadResult result =
          read(asks.hashes[ask], asks.keys[ask], std::as_const(view), ReadTarget{values, count});
      newest[count] = result.newest;
      partial[count] = result.partial;
    }
    return count;
  }

  const AskBatch& asks;
  SelectionView rows;
  Duration shift;
  Duration reach;                           ///< As `reach_of` gives it.
  std::span<const Position> own_positions;  ///< Empty unless the triggers see their own log.
  ColumnBatch& values;
  std::size_t max_bytes;
  EventTime* newest;  ///< This and the next take those members of each result.
  bool* partial;
  Upto upto = Upto::instant;
};

/// One shard of a row set over time. What a read gives does not depend on the order in which rows were
/// added, nor on when it was pruned. One thread uses it at a time.
class History {
 public:
  /// The topology must outlive it.
  History(const Topology& topology, const RowSet& row_set) : topology_(topology), row_set_(row_set) {}
  History(const History&) = delete;
  History& operator=(const History&) = delete;
  virtual ~History() = default;

  /// Starts to fetch from memory the keys that the next calls of `add` or `read` will name, in that order.
  virtual void prefetch(std::span<const std::uint64_t> hashes) const = 0;
  /// Whether such a `read` would not wait for the disk. If it would, its rows are on their way from there.
  virtual bool fetch(std::size_t /*feature*/, std::uint64_t /*hash*/, std::string_view /*key*/,
                     const View& /*view*/) {
    return true;
  }

  /// `horizon` is the oldest view that will still be read; what it makes needless may be dropped.
  virtual void add(const RowView& row, const View& horizon) = 0;
  virtual void add_all(const RowBatch& rows, const View& horizon) {
    rows.for_each([&](const RowView& row) { add(row, horizon); });
  }
  /// Call after adding a batch of rows, before anything but `add`.
  virtual void finish_adding() {}
  /// May leave what would cost more to find than to keep.
  virtual void prune(const Horizon& horizon) = 0;
  virtual void prune_all(const Horizon& horizon) { prune(horizon); }

  /// Reads a key for one of the row set's features. Aggregates always have values; `values` have none if the
  /// result's `newest` is infinite.
  virtual ReadResult read(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                          ReadTarget target) = 0;
  /// The same as if the key also had this row, which it does not keep.
  virtual ReadResult read_with(std::size_t feature, const RowView& row, const View& view, ReadTarget target);

  /// As `ReadBatch::run`.
  virtual std::size_t read_all(std::size_t feature, const ReadBatch& reads) {
    return reads.run([&](auto&&... arguments) { return read(feature, arguments...); });
  }
  /// One read as JSON, for values that are published. Partial ones get their mark. Returns `newest`.
  EventTime read_json(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                      Bytes& out);
  /// The greatest time and revision among all that the key has had, deletes too.
  virtual Stamp newest(std::uint64_t hash, std::string_view key) const = 0;
  /// A time after which no read depends on what the key had at `time`. It may be later than it need be.
  virtual EventTime superseded_at(std::uint64_t /*hash*/, std::string_view /*key*/,
                                  EventTime /*time*/) const {
    return EventTime::max();
  }

  /// Visits rows that, added to an empty history, give this one: truncations first, and then the rows of each
  /// key together, by slice and by `run_order`. A row's texts last only for the visit.
  virtual void save(const RowVisitor& visit) const = 0;
  /// The same for one key, without truncations.
  virtual void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const = 0;

  virtual void visit_truncations(const RowVisitor& /*visit*/) const {}

  virtual std::size_t keys() const = 0;
  /// How many rows `save` would visit.
  std::size_t rows() const { return rows_; }
  /// Grows whenever pruning takes something that a read before the horizon would need.
  std::size_t dropped() const { return dropped_; }

 protected:
  const Topology& topology() const { return topology_; }
  const RowSet& row_set() const { return row_set_; }
  const SourcePlan& source() const { return topology_.plan.sources[row_set_.source]; }

  void count_added(std::size_t count = 1) { rows_ += count; }
  void count_forgotten() { ++dropped_; }
  void count_dropped(std::size_t count) {
    rows_ -= count;
    dropped_ += count;
  }

 private:
  const Topology& topology_;
  const RowSet& row_set_;
  std::size_t rows_ = 0;
  std::size_t dropped_ = 0;
};

/// The history that the row set's shape calls for, with no regard to slices.
std::unique_ptr<History> make_history(const Topology& topology, const RowSet& row_set);

// What `make_history` chooses from.
std::unique_ptr<History> make_latest_history(const Topology& topology, const RowSet& row_set);
std::unique_ptr<History> make_window_history(const Topology& topology, const RowSet& row_set);
std::unique_ptr<History> make_table_history(const Topology& topology, const RowSet& row_set);

}  // namespace tidegate
