#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "base/text_map.hpp"
#include "storage/history/history.hpp"

namespace tidegate {

/// Keeps a history for each slice that has rows, so that one slice can be visited or replaced without
/// touching the keys of the others.
class SlicedHistory final : public History {
 public:
  SlicedHistory(const Topology& topology, const RowSet& rows)
      : History(topology, rows), vacant_(make_history(topology, rows)) {}

  const History& slice(std::string_view name) const;
  /// `with` must hold every truncation. Null empties the slice. Returns what it had, which is never null.
  std::unique_ptr<History> replace(std::string_view name, std::unique_ptr<History> with);

  /// `change` may put another history in a slice's place.
  void change_each(const std::function<void(std::string_view name, std::unique_ptr<History>&)>& change);
  /// From now on, a new slice keeps its rows on disk.
  void tier_new_slices() { tiers_new_slices_ = true; }

  bool fetch(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view) override;
  void prefetch(std::span<const std::uint64_t> hashes) const override;
  void add(const RowView& row, const View& horizon) override;
  void finish_adding() override;
  void prune(const Horizon& horizon) override { prune_each(&History::prune, horizon); }
  void prune_all(const Horizon& horizon) override { prune_each(&History::prune_all, horizon); }
  ReadResult read(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                  ReadTarget target) override;
  ReadResult read_with(std::size_t feature, const RowView& row, const View& view, ReadTarget target) override;
  Stamp newest(std::uint64_t hash, std::string_view key) const override;
  EventTime superseded_at(std::uint64_t hash, std::string_view key, EventTime time) const override {
    return slice(slice_of(key, true)).superseded_at(hash, key, time);
  }
  void save(const RowVisitor& visit) const override;
  void visit_truncations(const RowVisitor& visit) const override { vacant_->visit_truncations(visit); }
  void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const override {
    slice(slice_of(key, true)).visit_key(hash, key, visit);
  }
  std::size_t keys() const override { return keys_; }

 private:
  struct Slice {
    std::unique_ptr<History> history;
    bool unfinished = false;
  };

  /// Carries what `change` does to a slice's counts over to the totals.
  template <class Change>
  void counting(const History& history, Change change);
  void prune_each(void (History::*pass)(const Horizon&), const Horizon& horizon);
  std::unique_ptr<History> make_slice(const View& horizon) const;
  void count_rows(std::size_t before, std::size_t after);

  std::unique_ptr<History> vacant_;  ///< Stands for every slice without rows, and holds the truncations.
  TextMap<Slice> slices_;
  std::vector<std::string> unfinished_;
  std::size_t keys_ = 0;
  bool tiers_new_slices_ = false;
};

}  // namespace tidegate
