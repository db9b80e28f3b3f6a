#include "cli/diff/result_file.hpp"

#include <fmt/core.h>

#include <chrono>
#include <utility>

#include "base/failure.hpp"
#include "base/terminal_text.hpp"
#include "runtime/feed/open_source.hpp"
#include "runtime/node/waker.hpp"

namespace tidegate::diff {

ResultFile::ResultFile(SourcePlan source) : source_(std::move(source)) {
  projection_.wants_events = true;
  // A decision holds its record and those that it has looked up.
  input_ = open_source(source_, {.record_bytes = 16 * Limits{}.record_bytes});
  readers_ = input_->discover();
  if (!read_batch() || !first().empty()) return;
  throw Failure(printable(fmt::format("{}: {}", place_of(record(0)), record(0).fault)));
}

/// Returns false at the end of the last file.
bool ResultFile::read_batch() {
  constexpr std::size_t chunk_bytes = std::size_t{1} << 20U;
  batch_ = {};
  for (; partition_ < readers_.size(); ++partition_) {
    PartitionReader& reader = *readers_[partition_];
    while (!reader.ended()) {
      // Only a pipe has a descriptor, and may have nothing to read yet.
      if (reader.descriptor() >= 0) Waker(false).wait({reader.descriptor()}, std::chrono::milliseconds{50});
      batch_ = decoder_.decode(reader.read(chunk_bytes));
      if (batch_.size() > 0) return true;
    }
  }
  return false;
}

ResultFile::Record ResultFile::record(std::size_t row) const {
  const Frame& frame = batch_.frames[row];
  return {batch_.event(row), batch_.bytes[frame.reject_reason], partition_, frame.position.value};
}

std::string_view ResultFile::first() const {
  for (std::size_t row = 0; row < batch_.size(); ++row) {
    if (record(row).fault.empty()) return batch_.event(row);
  }
  return {};
}

void ResultFile::for_each(const std::function<void(const Record&)>& visit) {
  do {
    for (std::size_t row = 0; row < batch_.size(); ++row) visit(record(row));
  } while (read_batch());
}

std::string ResultFile::place_of(const Record& record) const {
  return fmt::format("{}:{}", readers_[record.partition]->name(), record.position);
}

}  // namespace tidegate::diff
