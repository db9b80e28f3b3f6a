#pragma once

#include <memory>
#include <string>

#include "actors/source/record_reader.hpp"
#include "storage/history/dedup_memory.hpp"
#include "storage/history/log_order.hpp"

namespace tidegate {

/// The rules of a source that depend on a partition's earlier records: its own `dedup`, and the order of a
/// Debezium log. One thread uses it.
class LogRules {
 public:
  enum class Verdict : std::uint8_t { use, drop, reject };

  /// `reader` must outlive it, as must `source`.
  LogRules(const SourcePlan& source, std::size_t partition, RecordReader& reader, bool durable);

  /// Takes the record that the reader has just read, unless it is a watermark. It may change the record's
  /// time, revision and slice. `watermark` is the partition's greatest. After `reject` there is a `fault`.
  Verdict apply(const Frame& frame, EventTime watermark, Record& record) {
    if (order_) return place_change(frame, watermark, record);
    return ids_ && is_resent(watermark, record) ? Verdict::drop : Verdict::use;
  }
  const std::string& fault() const { return fault_; }

  void save(Snapshot& snapshot);
  /// A partition that is read from its start again finds the same records resent, unless it has lost some.
  void restore(const SavedState& saved, bool is_rewound, bool has_gap);

 private:
  bool is_resent(EventTime watermark, const Record& record);
  Verdict place_change(const Frame& frame, EventTime watermark, Record& record);

  const SourcePlan& source_;
  RecordReader& reader_;
  FieldId id_ = FieldId::none;
  std::unique_ptr<DedupMemory> ids_;
  std::unique_ptr<LogOrder> order_;
  Bytes key_;
  std::string fault_;
};

}  // namespace tidegate
