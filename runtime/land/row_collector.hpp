#pragma once

#include <atomic>
#include <optional>
#include <vector>

#include "actors/output/record_writer.hpp"
#include "messages/watermarks.hpp"
#include "runtime/finalize/line_times.hpp"

namespace tidegate {

/// Takes the records for one table from the sink actor, and holds them as table rows until the next cut.
class RowCollector final : public RecordWriter {
 public:
  /// The references must outlive it.
  RowCollector(const Plan& plan, const FinalizePlan& table);

  void take(const SharedOutput& records) override;
  /// Any thread may call it.
  std::size_t bytes() const { return bytes_; }

  // These two need the gate drained.
  std::vector<Bytes> take_blocks();
  /// What a published feature's watermark records have said.
  const Watermarks& published() const { return published_; }

 private:
  void add_line(const OutputBatch& records, std::size_t record, Bytes& block);

  const Plan& plan_;
  std::optional<LineTimes> times_;  ///< For an output.
  std::vector<Bytes> blocks_;
  Watermarks published_;
  std::atomic<std::size_t> bytes_ = 0;
};

}  // namespace tidegate
