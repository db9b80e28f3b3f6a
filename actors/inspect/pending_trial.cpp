#include "actors/inspect/pending_trial.hpp"

#include "actors/feature/group_shard.hpp"
#include "actors/source/source_partition.hpp"
#include "base/keys.hpp"

namespace tidegate {

std::pair<std::size_t, std::size_t> PendingTrial::place_of(const TrialRead& read) const {
  return {topology_.row_set_of(topology_.needs[read.need].plan->feature).group,
          shard_of(hash_text(read.key), topology_.options.shards)};
}

void PendingTrial::answer(GroupShard& shard) {
  for (const TrialRead& read : round_.reads) {
    if (place_of(read) != std::pair(shard.group(), shard.shard())) continue;
    const std::size_t feature = topology_.needs[read.need].plan->feature;
    std::optional<RowView> own;
    if (const auto rows = own_rows.find(topology_.features[feature].row_set); rows != own_rows.end())
      rows->second.for_each([&](const RowView& row) { own = row; });
    std::optional<TrialAnswer> found =
        shard.feature(feature).try_read(round_, read, own ? &*own : nullptr, read_at_);
    const std::lock_guard lock(mutex_);
    if (found) response_.trial_answers.push_back(std::move(*found));
  }
}

void PendingTrial::answer(const SourcePartition& partition) {
  const std::lock_guard lock(mutex_);
  if (partition.has_seen(record)) ++response_.total;
}

}  // namespace tidegate
