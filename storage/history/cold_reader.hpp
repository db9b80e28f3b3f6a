#pragma once

#include <optional>
#include <vector>

#include "storage/history/cold_ranges.hpp"

namespace tidegate {

/// Answers the usual reads of a history on disk from as few of its rows as will do, and keeps none. Each must
/// agree with an ordinary history that has all rows of the key, and it declines whatever it is not sure of.
class ColdReader {
 public:
  /// The references must outlive it.
  ColdReader(const Topology& topology, const RowSet& rows, const ColdRanges& ranges, const FreshRows& fresh);

  /// The source must have had no truncation. Without `may_wait`, a read of a key's newest row gives up at a
  /// page that is not in memory, which is then on its way.
  std::optional<ReadResult> read(std::size_t feature, std::uint64_t hash, std::string_view key,
                                 const View& view, ReadTarget target, bool may_wait);
  /// Whether the last read has done that.
  bool awaits_page() const { return awaits_page_; }
  /// Whether that would not wait for the disk. If it would, the rows are on their way. Nothing unless the
  /// feature is read by the key's summaries.
  std::optional<bool> fetch(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view);

  /// What the last read took, in rows or what costs as much.
  std::size_t cost() const { return cost_; }
  /// About how many rows its summaries stood for, and the spans that it passed over.
  std::size_t rows_spared() const { return rows_spared_; }

 private:
  std::optional<ReadResult> read_latest(std::uint32_t order, std::string_view key, const View& view,
                                        ReadTarget target, bool may_wait);
  /// Finds what the aggregators need of a key. Returns false if some of it is not in memory yet.
  bool gather(std::span<Aggregator> aggregators, std::uint32_t order, std::string_view key, const View& view,
              bool may_wait);
  ReadResult aggregate(Aggregator& aggregator, const View& view, ReadTarget target);
  /// Null if the feature's aggregates need their rows.
  std::vector<Aggregator>* aggregators_of(std::size_t feature);

  const Topology& topology_;
  const RowSet& row_set_;
  const ColdRanges& ranges_;
  const FreshRows& fresh_;
  std::vector<std::vector<Aggregator>> aggregators_;  ///< For each feature, once it has been read.
  std::size_t cost_ = 0;
  std::size_t rows_spared_ = 0;
  bool awaits_page_ = false;

  Bytes pages_;
  Bytes payload_;
  std::vector<RowView> rows_;
  std::vector<std::pair<const ColdSpan*, Summary>> summaries_;
  std::vector<Summary> folded_;
};

}  // namespace tidegate
