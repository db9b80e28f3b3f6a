#pragma once

#include <string_view>

#include "messages/output_batch.hpp"

namespace tidegate {

/// Where the sink puts one output's records.
class RecordWriter {
 public:
  virtual ~RecordWriter() = default;

  /// It may block, and may keep the batch. Throws a Failure that names the output.
  virtual void take(const SharedOutput& records) = 0;
  /// If this is false, the records may come without their labels.
  virtual bool reads_labels() const { return true; }
};

/// For a destination that takes only the records' bytes.
class LineWriter : public RecordWriter {
 public:
  /// Takes whole lines.
  virtual void write(std::string_view lines) = 0;
  void take(const SharedOutput& records) override { write(records->lines()); }
};

}  // namespace tidegate
