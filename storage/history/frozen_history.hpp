#pragma once

#include <memory>

#include "base/text_map.hpp"
#include "storage/history/history.hpp"
#include "storage/history/packed_rows.hpp"

namespace tidegate {

/// Stands in for a history that another thread is saving, and leaves that as it is. A key that is used is
/// copied, and the copy takes its new rows. Nothing is pruned meanwhile.
class FrozenHistory final : public History {
 public:
  FrozenHistory(const Topology& topology, const RowSet& rows, std::unique_ptr<History> base);

  /// Another thread may call `save` on it, and nothing else.
  const History& base() const { return *base_; }
  /// Gives the history back, with the rows that have come since. Those are added to `later` too.
  std::unique_ptr<History> thaw(PackedRows& later);

  void prefetch(std::span<const std::uint64_t> /*hashes*/) const override {}
  void add(const RowView& row, const View& horizon) override;
  void finish_adding() override { copies_->finish_adding(); }
  void prune(const Horizon& /*horizon*/) override {}
  ReadResult read(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view,
                  ReadTarget target) override;
  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    return holder_of(key).newest(hash, key);
  }
  void save(const RowVisitor& visit) const override;
  void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const override {
    holder_of(key).visit_key(hash, key, visit);
  }
  void visit_truncations(const RowVisitor& visit) const override { copies_->visit_truncations(visit); }
  /// Never zero, since a slice without keys would be dropped.
  std::size_t keys() const override { return base_keys_ + 1; }

 private:
  const History& holder_of(std::string_view key) const { return copied_.contains(key) ? *copies_ : *base_; }
  void copy(std::uint64_t hash, std::string_view key);

  std::unique_ptr<History> base_;
  std::size_t base_keys_;
  std::unique_ptr<History> copies_;
  TextSet copied_;
  PackedRows later_;
};

}  // namespace tidegate
