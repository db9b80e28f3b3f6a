#pragma once

#include <string>
#include <utility>

#include "base/pack.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

/// Buffers the entries that one stream of the state has gained since the last checkpoint. Appending them
/// makes a checkpoint cost only what changed. Once the stream is mostly obsolete entries it is rewritten,
/// which keeps its size near that of the live state, at a cost amortised over those entries.
class StateJournal {
 public:
  explicit StateJournal(std::string stream) : pending_{std::move(stream)} {}

  /// Starts an entry, which counts as `weight` items.
  Packer add(std::size_t weight = 1) {
    // With its last entry, and in LMDB's copy, a block is just under a size that the allocator rounds up to.
    constexpr std::size_t block_bytes = std::size_t{250} << 10U;
    if (pending_.blocks.empty() || pending_.blocks.back().size() >= block_bytes) {
      // A journal that fills one block will fill the next.
      const bool busy = !pending_.blocks.empty();
      pending_.blocks.emplace_back().room(busy ? block_bytes + block_bytes / 64 : 0);
    }
    stored_ += weight;
    return Packer(pending_.blocks.back());
  }

  /// Calls `take_entry(Unpacker&)` for each entry of the saved stream.
  template <class TakeEntry>
  void restore(const SavedState& saved, TakeEntry take_entry) {
    saved.read(pending_.stream, [&](std::string_view block) {
      for (Unpacker in(block); !in.done(); ++stored_) take_entry(in);
    });
  }

  /// The next checkpoint rewrites the stream, whatever it holds.
  void invalidate() {
    pending_.replace = true;
    pending_.blocks.clear();
  }

  /// Adds this checkpoint's change, if any, to `snapshot`. If the stream is to be rewritten, calls `add_all`,
  /// which must add an entry for each of the `live` items.
  template <class AddAll>
  void flush(Snapshot& snapshot, std::size_t live, AddAll add_all) {
    constexpr std::size_t slack = 64;
    if (stored_ > 2 * live + slack) invalidate();
    if (pending_.replace) {
      pending_ = {std::move(pending_.stream), true};
      stored_ = 0;
      add_all();
    }
    if (!pending_.replace && pending_.blocks.empty()) return;
    snapshot.push_back(std::exchange(pending_, {pending_.stream}));
  }

 private:
  StreamWrite pending_;
  std::size_t stored_ = 0;
};

}  // namespace tidegate
