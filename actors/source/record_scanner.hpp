#pragma once

#include <algorithm>
#include <optional>

#include "actors/source/field_computer.hpp"
#include "actors/source/record_reader.hpp"
#include "formats/record_decoder.hpp"

namespace tidegate {

/// Decodes a source's chunks outside the gate, for those who want a few fields of its records and no rows.
/// One thread uses it.
class RecordScanner {
 public:
  /// `source` must outlive it.
  explicit RecordScanner(const SourcePlan& source)
      : source_(source), reader_(source, projection_), decoder_(source, projection_) {}
  RecordScanner(const RecordScanner&) = delete;
  RecordScanner& operator=(const RecordScanner&) = delete;

  /// Ask for fields before the first `read`.
  Projection& projection() { return projection_; }

  /// The chunks must be one partition's, in order.
  SourceBatch read(Chunk chunk, std::size_t partition) {
    if (!computer_) computer_.emplace(source_, projection_);
    SourceBatch batch = computer_->read(reader_, decoder_.decode(std::move(chunk)), partition);
    for (std::size_t row = 0; row < batch.size(); ++row) {
      reader_.settle_repeated_hour(batch, row, newest_, newest_arrival_);
      newest_arrival_ = std::max(newest_arrival_, batch.arrival(row));
      if (!batch.flags[row].is_faulty) newest_ = std::max(newest_, batch.times[row]);
    }
    return batch;
  }

  /// Calls `visit(row)` for each record that the source can use. The batches must be one partition's, in
  /// order.
  template <class Visit>
  void for_each_usable(const SourceBatch& batch, ArrivalTime date, Visit visit) {
    std::string unused;
    for (std::size_t row = 0; row < batch.size(); ++row) {
      last_arrival_ = std::max(last_arrival_, batch.arrival(row));
      if (reader_.admits(batch, row, last_arrival_, date, unused)) visit(row);
    }
  }

 private:
  const SourcePlan& source_;
  Projection projection_;
  RecordReader reader_;
  RecordDecoder decoder_;
  std::optional<FieldComputer> computer_;
  EventTime newest_;  ///< As of the last `read`, as is the next.
  ArrivalTime newest_arrival_;
  ArrivalTime last_arrival_;
};

}  // namespace tidegate
