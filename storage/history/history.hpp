#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>

#include "plan/topology.hpp"
#include "storage/history/partial_mark.hpp"
#include "storage/history/skipped_writes.hpp"
#include "storage/history/view.hpp"

namespace tidegate {

using RowVisitor = std::function<void(const RowView&)>;

struct ReadResult {
  EventTime newest;      ///< The time of the newest row that the values rest on, or minus infinity.
  bool partial = false;  ///< An aggregate has left out a value that it should have counted.
  /// Where a key has one row: the time of its newest version in the view, a delete too.
  EventTime last_change;
};

/// One shard of a feature over time. What a read gives does not depend on the order in which rows were
/// added, nor on when it was pruned. One thread uses it at a time.
class History {
 public:
  virtual ~History() = default;

  /// Starts to fetch from memory the keys that the next calls of `add` or `read` will name, in that order.
  virtual void prefetch(std::span<const std::uint64_t> hashes) const = 0;

  /// `horizon` is the oldest view that will still be read; what it makes needless may be dropped.
  virtual void add(const RowView& row, const View& horizon) = 0;
  /// Call after adding a batch of rows, before anything but `add`.
  virtual void finish_adding() {}
  /// May leave what would cost more to find than to keep.
  virtual void prune(const Horizon& horizon) = 0;
  virtual void prune_all(const Horizon& horizon) { prune(horizon); }

  /// Appends the key's values as JSON, or nothing if `values` finds no row.
  virtual ReadResult look_up(std::uint64_t hash, std::string_view key, const View& view, Bytes& out) = 0;
  /// The same for values that are published. Partial ones get their mark.
  EventTime read(std::uint64_t hash, std::string_view key, const View& view, Bytes& out) {
    const ReadResult result = look_up(hash, key, view, out);
    if (result.partial) {
      out.truncate(out.size() - 1);
      out.append(partial_mark);
    }
    return result.newest;
  }

  /// The greatest time and revision among all that the key has had, deletes too.
  virtual Stamp newest(std::uint64_t hash, std::string_view key) const = 0;

  /// Visits rows that, added to an empty history, give this one.
  virtual void save(const RowVisitor& visit) const = 0;
  /// The same for one key, without truncations. A folded row's payload lasts only for the visit.
  virtual void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const = 0;
  virtual std::size_t keys() const = 0;

  /// How many rows `save` would visit.
  std::size_t rows() const { return rows_; }
  /// Grows whenever pruning takes something that a read before the horizon would need.
  std::size_t dropped() const { return dropped_; }

 protected:
  void count_added() { ++rows_; }
  void count_forgotten() { ++dropped_; }
  void count_dropped(std::size_t count) {
    rows_ -= count;
    dropped_ += count;
  }

 private:
  std::size_t rows_ = 0;
  std::size_t dropped_ = 0;
};

/// The plans must outlive the history.
/// Pruning spares the version before a key's oldest, if both lie in one `span` of time.
std::unique_ptr<History> make_latest_history(const SourcePlan& source, Duration span = Duration{1});
std::unique_ptr<History> make_window_history(const FeaturePlan& feature);
std::unique_ptr<History> make_table_history(const SourcePlan& source, const FeaturePlan& feature,
                                            bool can_move);

inline std::unique_ptr<History> make_history(const SourcePlan& source, const FeaturePlan& feature,
                                             const FeatureLayout& layout) {
  if (layout.shape == HistoryShape::latest)
    return make_latest_history(source, span_of_skipped_writes(feature));
  if (layout.shape == HistoryShape::window) return make_window_history(feature);
  // A store is guarded by a key's newest time, so a row that has left must not be forgotten.
  const bool feeds_store = feature.publish && feature.publish->store;
  return make_table_history(source, feature, layout.has_table_stage && !feeds_store);
}

}  // namespace tidegate
