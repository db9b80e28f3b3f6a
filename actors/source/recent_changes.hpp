#pragma once

#include <absl/container/flat_hash_set.h>
#include <array>
#include <string>

#include "messages/snapshot.hpp"
#include "messages/source_batch.hpp"

namespace tidegate {

/// Keeps a Debezium source from landing a change twice, in memory that does not grow with its keys. A
/// connector that restarts sends its last changes again, so the newest ones of a partition are enough.
class RecentChanges {
 public:
  /// It knows at least this many, and at most twice as many.
  static constexpr std::size_t generation_size = 250'000;

  RecentChanges(std::string source, std::size_t partition, bool durable)
      : source_(std::move(source)), partition_(partition), durable_(durable) {}

  /// Whether this change has come before, or is the tombstone of a delete. `key` is its row's, and `revision`
  /// is the JSON that it states. Without one, two equal changes may both be real.
  bool is_repeat(const SourceBatch& batch, std::size_t row, std::string_view key, std::string_view revision);

  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  bool contains(std::uint64_t digest) const {
    return digests_[0].contains(digest) || digests_[1].contains(digest);
  }
  void add(std::uint64_t digest);
  std::string stream_of(std::size_t generation) const;

  std::string source_;
  std::size_t partition_;
  bool durable_;
  std::array<absl::flat_hash_set<std::uint64_t>, 2> digests_;
  std::array<Bytes, 2> unsaved_;
  std::array<bool, 2> was_cleared_{};
  std::size_t newer_ = 0;
};

}  // namespace tidegate
