#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>

#include "actors/source/row_tap.hpp"
#include "runtime/repair/kept_export.hpp"
#include "runtime/repair/scope.hpp"
#include "storage/history/packed_rows.hpp"

namespace tidegate {

/// Holds the log's rows to a view's exports. Where the log is read again, it drops the rows that an export
/// replaced. Further on, it drops a row that an export has already given, once for each that it gave.
/// Any thread may `apply`; the rest is for the thread that made it, while none does.
class ExportFilter final : public RowFilter {
 public:
  /// The scope's topology must outlive it. The features at the places `rebuilt` in the scope start without
  /// rows, and get those of the exports with the first chunk.
  ExportFilter(RepairScope scope, SliceExports exports, std::vector<std::size_t> rebuilt = {});
  ExportFilter(const ExportFilter&) = delete;
  ExportFilter& operator=(const ExportFilter&) = delete;
  ~ExportFilter() override;

  void apply(std::size_t partition, const Chunk& chunk, std::vector<RoutedChunk::Rows>& rows) override;
  /// For rows of the feature at this place in the scope, all of them later than the exports.
  PackedRows without_repeats(std::size_t index, PackedRows rows);

  const SliceExports& exports() const { return exports_; }
  /// Whether `exports` has changed since the last call.
  bool take_changed() { return std::exchange(has_changed_, false); }

 private:
  class Replacements;
  /// By digest, how often the log may yet repeat a row.
  using Undelivered = absl::flat_hash_map<std::uint64_t, std::int64_t>;

  std::vector<Undelivered> find_undelivered(const KeptExport& kept) const;
  bool is_repeat(std::size_t index, const RowView& row);
  Replacements& replacements(std::size_t export_index);
  void add_exported_rows(std::vector<RoutedChunk::Rows>& rows);

  const RepairScope scope_;
  SliceExports exports_;
  std::vector<std::size_t> rebuilt_;
  std::vector<std::vector<Undelivered>> undelivered_;        ///< For each export and feature.
  std::vector<std::unique_ptr<Replacements>> replacements_;  ///< For each export, once a rebuild needs them.
  bool has_changed_ = false;
  std::mutex mutex_;
};

}  // namespace tidegate
