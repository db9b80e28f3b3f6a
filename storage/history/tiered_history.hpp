#pragma once

#include <absl/container/flat_hash_map.h>
#include <absl/container/flat_hash_set.h>
#include <array>
#include <memory>

#include "base/memory_budget.hpp"
#include "storage/history/cold_ranges.hpp"
#include "storage/history/cold_reader.hpp"
#include "storage/history/history.hpp"
#include "storage/history/history_size.hpp"

namespace tidegate {

/// A history that has outgrown memory. A new row never waits for the disk: it joins the fresh rows, which go
/// there together. A ColdReader answers most reads. A key for which it cannot, or has often had to, is copied
/// into an ordinary history, which answers, and which takes the key's further rows too. Those copies are
/// dropped when their memory is needed.
///
/// `save` may run on another thread beside reads, but not beside changes.
class TieredHistory final : public History {
 public:
  /// The topology must have a budget. It writes the rows of `from` to disk.
  TieredHistory(const Topology& topology, const RowSet& rows, const History& from);

  const ColdRanges& ranges() const { return ranges_; }
  void attach(std::uint32_t first_order, ColdRanges::Run run);
  void write_fresh_rows();
  /// As `ColdRanges::merge`.
  void merge(const Horizon& horizon, std::uint64_t& allowance);

  void prefetch(std::span<const std::uint64_t> hashes) const override;
  bool fetch(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view) override;
  void add(const RowView& row, const View& horizon) override;
  void add_all(const RowBatch& rows, const View& horizon) override;
  void finish_adding() override;
  /// It prunes only the copies. Rows on disk are pruned when they are merged.
  void prune(const Horizon& horizon) override;
  void prune_all(const Horizon& horizon) override;

  ReadResult read(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                  ReadTarget target) override;
  std::size_t read_all(std::size_t feature, const ReadBatch& reads) override;
  ReadResult read_with(std::size_t feature, const RowView& row, const View& view,
                       ReadTarget target) override {
    return holder_of(row.hash).read_with(feature, row, view, target);
  }
  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    return holder_of(hash).newest(hash, key);
  }
  EventTime superseded_at(std::uint64_t hash, std::string_view key, EventTime time) const override {
    return holder_of(hash).superseded_at(hash, key, time);
  }
  void save(const RowVisitor& visit) const override;
  void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const override {
    holder_of(hash).visit_key(hash, key, visit);
  }
  void visit_truncations(const RowVisitor& visit) const override;
  std::size_t keys() const override { return std::max<std::size_t>(ranges_.totals().keys, fresh_.keys()); }

 private:
  /// Whole copies of keys. All keys of one hash are copied together.
  struct Copies {
    std::unique_ptr<History> history;
    absl::flat_hash_set<std::uint64_t> hashes;
  };

  /// Nothing only if it would have to wait for the disk, and may not.
  std::optional<ReadResult> try_read(std::size_t feature, std::uint64_t hash, std::string_view key,
                                     const View& view, ReadTarget target, bool may_wait);
  /// The history that has all rows of the keys with this hash, until the next call.
  History& holder_of(std::uint64_t hash) const { return *copy(hash, true); }
  /// Null if it would have to wait for the disk, and may not.
  History* copy(std::uint64_t hash, bool may_wait) const;
  History* find_copy(std::uint64_t hash) const;
  /// Notes what the reader's last read has cost, and returns whether a copy of the key would pay.
  bool is_worth_copying(std::uint64_t hash);
  /// Notes a read, and returns whether the key has had another lately.
  bool was_read(std::uint64_t hash) const;
  void fetch_ahead(bool is_read) const;
  Copies& copies_for(std::uint64_t hash, std::size_t rows) const;
  std::array<Copies*, 3> all_copies() const { return {&passing_, &small_, &large_}; }
  History& history_of(Copies& copies) const;
  std::uint64_t bytes_of(const Copies& copies) const;
  void drop_copies_if_over() const;
  template <class Change>
  void change_copies(Copies& copies, Change change);
  void count_anew();

  ColdRanges ranges_;
  FreshRows fresh_;
  ColdReader reader_;
  absl::flat_hash_map<std::uint64_t, std::size_t> costs_;  ///< Of the reads of keys that have summaries.
  std::vector<Stamp> truncations_;
  View horizon_;  ///< One that holds for all keys, if it has been told of any. Copies are pruned up to it.

  mutable Copies passing_;              ///< A few keys at their first read. Most are not read again soon.
  mutable std::vector<bool> was_read_;  ///< By some bits of a hash. It is cleared now and then.
  mutable std::size_t first_reads_ = 0;
  mutable Copies small_;
  mutable Copies large_;  ///< These cost more to copy again, and have indexes, so they stay longer.
  mutable HistorySize size_;
  mutable MemoryAccount cache_;
  mutable Bytes pages_;
  mutable std::vector<RowView> found_;
  mutable std::vector<std::uint64_t> expected_;
  mutable std::size_t next_expected_ = 0;
};

}  // namespace tidegate
