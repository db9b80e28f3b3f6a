#pragma once

#include <absl/container/flat_hash_map.h>

#include <mutex>

#include "actors/source/row_tap.hpp"
#include "runtime/repair/kept_export.hpp"
#include "runtime/repair/scope.hpp"
#include "storage/history/packed_rows.hpp"

namespace tidegate {

/// Keeps the log from undoing or repeating the exports that a view was built from. Where the log is read
/// again, it drops the rows that an export replaced. Later in the log, it drops a row that an export has
/// already given, as many times as the export gave it.
///
/// Any thread may call `apply`. The other methods are for the thread that created the filter, while no
/// `apply` is running. An `index` is a row set's index in the scope.
class ExportFilter final : public RowFilter {
 public:
  /// The scope's topology must outlive this object. `rebuilt` lists the indexes of the row sets that start
  /// without rows. They get the exports' rows with the first chunk.
  ExportFilter(RepairScope scope, SliceExports exports, std::vector<std::size_t> rebuilt = {});
  ExportFilter(const ExportFilter&) = delete;
  ExportFilter& operator=(const ExportFilter&) = delete;
  ~ExportFilter() override;

  void apply(std::size_t partition, const SourceBatch& records,
             std::vector<RoutedChunk::Rows>& rows) override;
  void apply_at_source(std::size_t partition, const SourceBatch& records,
                       std::vector<RoutedChunk::Rows>& rows) override;
  void apply_on_arrival(RowBatch& batch) override;
  /// Returns `rows` without those that an export has already given. All of them must be later in the log than
  /// the exports.
  PackedRows without_repeats(std::size_t index, PackedRows rows);

  const SliceExports& exports() const { return exports_; }
  /// The same exports, with nothing but their records. Any thread may call it.
  SliceExports records() const;
  /// Whether `exports` has changed since the last call.
  bool take_changed() { return std::exchange(has_changed_, false); }

 private:
  class Replacements;
  /// How many more times the log may repeat a row, by the row's digest.
  using Undelivered = absl::flat_hash_map<std::uint64_t, std::int64_t>;

  std::vector<Undelivered> find_undelivered(const KeptExport& kept) const;
  bool is_repeat(std::size_t index, const RowView& row);
  Replacements& replacements(std::size_t export_index);
  void drop_repeats(std::size_t index, RowBatch& batch);
  void for_each_exported_row(const std::vector<std::size_t>& rebuilt, const RowSetVisitor& visit);

  const RepairScope scope_;
  SliceExports exports_;
  std::vector<std::size_t> rebuilt_;
  std::vector<std::vector<Undelivered>> undelivered_;  ///< For each export and row set.
  /// For each export; null until a rebuild needs it.
  std::vector<std::unique_ptr<Replacements>> replacements_;
  bool has_changed_ = false;
  std::mutex mutex_;
};

}  // namespace tidegate
