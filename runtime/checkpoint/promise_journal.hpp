#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "base/file_descriptor.hpp"
#include "messages/promise.hpp"
#include "runtime/checkpoint/participant.hpp"

namespace tidegate {

/// A write-ahead log of the watermarks that `max_delay` has given since the last checkpoints. Decisions reach
/// their files before a checkpoint does, so after a crash the records that follow have to meet the same
/// watermarks again. It takes turns between two files of the state directory, and does not sync them.
class PromiseJournal final : public CheckpointParticipant {
 public:
  /// By the name of the source, and the partition.
  using Promises = std::map<std::pair<std::string, std::size_t>, std::vector<Promise>>;

  static Promises read(const std::filesystem::path& directory);
  /// A power loss or a full disk may have cut the last entry short.
  static void read_whole_entries(std::string_view bytes, Promises& promises) noexcept;

  explicit PromiseJournal(std::filesystem::path directory);

  /// Throws a Failure if it cannot be written.
  void add(const std::string& source, std::size_t partition, const Promise& promise);

  /// A checkpoint keeps it short even while no record comes.
  bool is_unsaved() const override { return bytes_ > std::size_t{64} << 10U; }
  void save(Snapshot& snapshot) override;

 private:
  void open();

  std::filesystem::path directory_;
  std::size_t turn_ = 0;
  FileDescriptor file_;
  std::size_t bytes_ = 0;
};

}  // namespace tidegate
