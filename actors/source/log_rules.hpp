#pragma once

#include <memory>
#include <string>

#include "actors/source/source_schema.hpp"
#include "storage/history/dedup_memory.hpp"
#include "storage/history/log_order.hpp"
#include "storage/history/text_revision.hpp"

namespace tidegate {

/// The rules of a source that depend on a partition's earlier records: its own `dedup`, the order of
/// revisions that are texts, and the order of a Debezium log. One thread uses it.
class LogRules {
 public:
  enum class Verdict : std::uint8_t { use, drop, reject };

  /// The schema must outlive it.
  LogRules(const SourceSchema& schema, std::size_t partition, bool durable);

  /// Takes the next record of the log, unless it is a watermark. It may change the record's time, revision
  /// and slice. `watermark` is the partition's greatest. After `reject` there is a `fault`.
  Verdict apply(SourceBatch& batch, std::size_t row, EventTime watermark) {
    if (order_) return place_change(batch, row, watermark);
    if (ties_) rank_revision(batch, row, watermark);
    return ids_ && is_resent(batch, row, watermark) ? Verdict::drop : Verdict::use;
  }
  const std::string& fault() const { return fault_; }

  /// Whether the source's `dedup` would drop this record.
  bool has_seen(const SourceBatch& batch, std::size_t row) const;
  void erase(const ErasedValues& erased);

  void save(Snapshot& snapshot);
  /// A partition that is read from its start again finds the same records resent, unless it has lost some.
  void restore(const SavedState& saved, bool is_rewound, bool has_gap);

 private:
  bool is_resent(const SourceBatch& batch, std::size_t row, EventTime watermark);
  void rank_revision(SourceBatch& batch, std::size_t row, EventTime watermark);
  Verdict place_change(SourceBatch& batch, std::size_t row, EventTime watermark);

  const SourceSchema& schema_;
  const SourcePlan& source_;
  std::unique_ptr<DedupMemory> ids_;
  std::unique_ptr<LogOrder> order_;
  std::unique_ptr<RevisionTies> ties_;
  std::string fault_;
};

}  // namespace tidegate
