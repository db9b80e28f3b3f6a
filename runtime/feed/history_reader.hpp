#pragma once

#include <cstdint>
#include <memory>

#include "connectors/source_reader.hpp"

// A source's `history` is read as the start of its first partition, at negative positions. So checkpoints,
// recovery and rebuilds treat its records as they do those of the log, and the cursor stays the log's own.
namespace tidegate {

/// The records of the history's files, one file after another.
class HistoryFiles : public PartitionReader {
 public:
  /// It differs if a record may have got another position.
  virtual std::uint64_t digest() const = 0;
};

/// `options` are those of the source's log. Throws a Failure if a file is missing.
std::unique_ptr<HistoryFiles> open_history(const SourcePlan& source, const ReadOptions& options);

/// `count` readers that each give the records of the history from this time on, and read the files once.
std::vector<std::unique_ptr<PartitionReader>> open_history_tails(const SourcePlan& source,
                                                                 const ReadOptions& options, EventTime from,
                                                                 std::size_t count);

/// Gives the history, then a mark at `history_end`, and then the log.
std::unique_ptr<PartitionReader> with_history(std::unique_ptr<PartitionReader> history,
                                              std::unique_ptr<PartitionReader> log);

/// For a reader that takes the place of another: its progress values go on from those of the old one.
std::unique_ptr<PartitionReader> in_place_of(PartitionReader& old, std::unique_ptr<PartitionReader> log);

}  // namespace tidegate
