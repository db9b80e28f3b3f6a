#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "storage/history/view.hpp"

namespace tidegate {

/// Which rows a read takes: those visible by its time, or all that have been read.
enum class ReadScope : std::uint8_t { visible, all };
inline constexpr std::array read_scopes{ReadScope::visible, ReadScope::all};

/// When a read of that kind starts to see the version.
inline EventTime first_seen(const Stamp& stamp, ReadScope scope) {
  return scope == ReadScope::visible ? stamp.visible : stamp.time;
}

/// The `View::last` of the last read whose window and `ttl` hold a row of this time.
inline EventTime last_counted(const FeaturePlan& feature, EventTime time) {
  constexpr Duration tick{1};
  if (feature.tumble) {
    const EventTime end = window_start(time, *feature.tumble) + *feature.tumble;
    return view_at(feature, end).first <= time ? end - tick : EventTime::min();
  }
  return std::min(feature.window ? time + *feature.window - tick : EventTime::max(),
                  feature.ttl ? time + *feature.ttl : EventTime::max());
}

/// One key's index for each kind of read, made once enough reads have visited all its rows to pay for it.
template <class Index>
class LazyIndexes {
 public:
  /// Null if this read has to visit the rows. Calls `fill(index, scope)` for a new index.
  template <class Fill>
  Index* for_read(const FeaturePlan& feature, const View& view, std::size_t rows, Fill fill) {
    constexpr std::size_t few_rows = 64;
    constexpr std::size_t reads_worth_it = 16;
    const bool is_usual = (view.visible_by == view.last || view.visible_by == EventTime::max()) &&
                          view.first == view_at(feature, view.last + Duration{feature.tumble ? 1 : 0}).first;
    if (!is_usual || !view.late_through.empty() || !view.last.finite() || rows <= few_rows) return nullptr;
    const ReadScope scope = view.visible_by == view.last ? ReadScope::visible : ReadScope::all;
    std::unique_ptr<Index>& index = indexes_[static_cast<std::size_t>(scope)];
    if (!index && ++reads_ > reads_worth_it) fill(*(index = std::make_unique<Index>()), scope);
    return index.get();
  }

  /// Calls `visit(index, scope)` for those that exist.
  template <class Visit>
  void for_each(Visit visit) {
    for (const ReadScope scope : read_scopes) {
      if (const auto& index = indexes_[static_cast<std::size_t>(scope)]) visit(*index, scope);
    }
  }

 private:
  std::array<std::unique_ptr<Index>, read_scopes.size()> indexes_;
  std::size_t reads_ = 0;
};

}  // namespace tidegate
