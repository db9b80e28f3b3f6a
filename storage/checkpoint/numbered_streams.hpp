#pragma once

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "base/stored_bytes.hpp"
#include "messages/snapshot.hpp"

namespace tidegate {

/// Keeps in the state a changing set of streams that never change themselves, and a list of them. Each is
/// written once, by the first checkpoint that has it.
class NumberedStreams {
 public:
  /// A stream, and what the list says of it.
  struct Entry {
    std::shared_ptr<StoredStream> stream;
    std::string note;
  };

  NumberedStreams(std::string_view list_kind, std::string_view kind, std::size_t shard, std::string owner);

  /// Visits the name and the note of each stream in the list, in order.
  void restore(const SavedState& saved,
               const std::function<void(const std::string& name, std::string_view note)>& visit);
  /// During that visit: returns the stream, which stays in the state while checkpoints have it. Its blocks
  /// are read there, or else copied to `scratch`.
  std::shared_ptr<StoredStream> adopt(const SavedState& saved, const std::shared_ptr<ScratchFile>& scratch);

  /// In place of `save`: leaves the list as it is, and drops what a crash has left beside it.
  void drop_leftovers(Snapshot& snapshot) const;
  /// Makes the state hold these and no others. One that it drops, and that is still in use, goes to
  /// `scratch`.
  void save(Snapshot& snapshot, const std::vector<Entry>& entries,
            const std::shared_ptr<ScratchFile>& scratch);

 private:
  using Numbers = std::map<std::weak_ptr<StoredStream>, std::uint64_t, std::owner_less<>>;

  std::string name_of(std::uint64_t number) const;

  std::string list_;
  std::string_view kind_;
  std::size_t shard_;
  std::string owner_;
  Numbers numbers_;
  std::vector<std::uint64_t> unused_;  ///< The state has these too.
  std::uint64_t next_ = 0;
  std::uint64_t first_leftover_ = 0;
};

}  // namespace tidegate
