#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "connectors/source_reader.hpp"
#include "formats/record_decoder.hpp"

namespace tidegate::diff {

/// Reads files of results as a source's files are read, so in any of their formats. An I/O error throws a
/// Failure.
class ResultFile {
 public:
  struct Record {
    std::string_view json;   ///< A valid object, unless there is a fault.
    std::string_view fault;  ///< Why it cannot be decoded.
    std::size_t partition = 0;
    std::int64_t position = 0;
  };

  /// Reads the first records. Throws a Failure if there are some, and none of them can be decoded.
  explicit ResultFile(SourcePlan source);
  ResultFile(const ResultFile&) = delete;
  ResultFile& operator=(const ResultFile&) = delete;

  /// The first record that can be decoded. Empty if there is none, and after `for_each`.
  std::string_view first() const;
  void for_each(const std::function<void(const Record&)>& visit);
  /// Such as `out.csv:17`.
  std::string place_of(const Record& record) const;

 private:
  bool read_batch();
  Record record(std::size_t row) const;

  SourcePlan source_;
  Projection projection_;
  RecordDecoder decoder_{source_, projection_};
  std::unique_ptr<SourceReader> input_;
  std::vector<std::unique_ptr<PartitionReader>> readers_;
  std::size_t partition_ = 0;
  RecordBatch batch_;
};

}  // namespace tidegate::diff
