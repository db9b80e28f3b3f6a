#include "actors/source/recent_changes.hpp"

#include "base/fast_text.hpp"
#include "base/keys.hpp"

namespace tidegate {

std::string RecentChanges::stream_of(std::size_t generation) const {
  return stream::name(stream::landed_changes, 2 * partition_ + generation, source_);
}

void RecentChanges::add(std::uint64_t digest) {
  if (!digests_[newer_].insert(digest).second) return;
  if (durable_) unsaved_[newer_].commit(store(unsaved_[newer_].room(sizeof digest), digest));
  if (digests_[newer_].size() < generation_size) return;
  newer_ = 1 - newer_;
  digests_[newer_].clear();
  unsaved_[newer_].clear();
  was_cleared_[newer_] = true;
}

bool RecentChanges::is_repeat(const SourceBatch& batch, std::size_t row, std::string_view key,
                              std::string_view revision) {
  const Frame& frame = batch.records.frames[row];
  const std::uint64_t of_delete = hash_text(key);
  if (frame.is_tombstone) return contains(of_delete);
  if (batch.flags[row].op == Op::erase) add(of_delete);
  if (revision.empty() || frame.change == ChangeKind::snapshot_put) return false;
  std::uint64_t digest =
      static_cast<std::uint64_t>(frame.time.nanos) + static_cast<std::uint64_t>(frame.change);
  for (const std::string_view part : {revision, batch.records.event(row)})
    digest = XXH3_64bits_withSeed(part.data(), part.size(), digest);
  if (contains(digest)) return true;
  add(digest);
  return false;
}

void RecentChanges::save(Snapshot& snapshot) {
  for (const std::size_t generation : {0U, 1U}) {
    StreamWrite write{stream_of(generation), std::exchange(was_cleared_[generation], false)};
    if (!unsaved_[generation].empty()) write.blocks.push_back(std::exchange(unsaved_[generation], {}));
    if (write.replace || !write.blocks.empty()) snapshot.push_back(std::move(write));
  }
}

void RecentChanges::restore(const SavedState& saved) {
  for (const std::size_t generation : {0U, 1U}) {
    saved.read(stream_of(generation), [&](std::string_view block) {
      for (; block.size() >= sizeof(std::uint64_t); block.remove_prefix(sizeof(std::uint64_t)))
        digests_[generation].insert(load<std::uint64_t>(block.data()));
    });
  }
  // The older generation is always full.
  newer_ = digests_[0].size() >= generation_size ? 1 : 0;
}

}  // namespace tidegate
