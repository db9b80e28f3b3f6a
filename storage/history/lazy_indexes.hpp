#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "storage/history/view.hpp"

namespace tidegate {

/// Which rows a read takes: those visible by its time, or all that have been read.
enum class ReadScope : std::uint8_t { visible, all };

/// When a read of that kind starts to see the version.
inline EventTime first_seen(const Stamp& stamp, ReadScope scope) {
  return scope == ReadScope::visible ? stamp.visible : stamp.time;
}

/// The `View::last` of the last read whose window and `ttl` hold a row of this time.
inline EventTime last_counted(const FeaturePlan& feature, EventTime time) {
  constexpr Duration tick{1};
  if (feature.tumble) {
    const EventTime end = tumbling_window(feature, time).end;
    return view_at(feature, end).first <= time ? end - tick : EventTime::min();
  }
  return std::min(feature.window ? time + *feature.window - tick : EventTime::max(),
                  feature.ttl ? time + *feature.ttl : EventTime::max());
}

/// One key's index for each feature and kind of read, made once enough reads have visited all its rows to pay
/// for it.
template <class Index>
class LazyIndexes {
 public:
  /// Null if this read has to visit the rows. Calls `fill(index, scope)` for a new index.
  template <class Fill>
  Index* for_read(const FeaturePlan& feature, const View& view, std::size_t rows, Fill fill) {
    constexpr std::size_t few_rows = 64;
    constexpr std::size_t reads_worth_it = 16;
    if (rows <= few_rows || !view.late_through.empty() || !view.last.finite()) return nullptr;
    const bool is_usual = (view.visible_by == view.last || view.visible_by == EventTime::max()) &&
                          view.first == view_at(feature, view.last + Duration{feature.tumble ? 1 : 0}).first;
    if (!is_usual) return nullptr;
    const ReadScope scope = view.visible_by == view.last ? ReadScope::visible : ReadScope::all;
    for (const Entry& entry : entries_) {
      if (entry.feature == &feature && entry.scope == scope) return entry.index.get();
    }
    if (++reads_ <= reads_worth_it) return nullptr;
    Index& index = *entries_.emplace_back(Entry{&feature, scope, std::make_unique<Index>()}).index;
    fill(index, scope);
    return &index;
  }

  /// Calls `visit(index, feature, scope)` for those that exist.
  template <class Visit>
  void for_each(Visit visit) {
    for (const Entry& entry : entries_) visit(*entry.index, *entry.feature, entry.scope);
  }

 private:
  struct Entry {
    const FeaturePlan* feature;
    ReadScope scope;
    std::unique_ptr<Index> index;
  };

  std::vector<Entry> entries_;
  std::size_t reads_ = 0;
};

}  // namespace tidegate
