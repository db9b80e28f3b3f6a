#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <optional>
#include <string>

#include "base/file_descriptor.hpp"
#include "storage/checkpoint/block_database.hpp"

namespace tidegate {

/// The checkpoints in a state directory, kept in LMDB. One thread uses it at a time. Every error is a Failure
/// that names the directory.
class SnapshotStore final : public SavedState {
 public:
  static constexpr const char* data_file = "data.mdb";

  enum class Access : std::uint8_t {
    read,      ///< Sees one checkpoint, even while a node writes later ones.
    write,     ///< Makes the directory if need be, for its owner alone, and keeps other writers out.
    simulate,  ///< Like `write`, but neither verifies the file nor syncs it.
  };

  static bool exists(const std::filesystem::path& directory);

  /// Verifies every block, except that a writer checks the rows that stay on disk only when it first reads
  /// them. It does so in a forked child, since damaged pages can crash LMDB, so construct it before starting
  /// threads.
  SnapshotStore(std::filesystem::path directory, Access access);

  const std::filesystem::path& directory() const { return directory_; }
  std::map<std::string, blocks::StreamSize> streams() const;
  void read(const std::string& stream, const std::function<void(std::string_view)>& visit) const override;
  std::optional<FilePlace> place_of(std::string_view block) const override;

  /// The format that the file is in, whatever is staged.
  std::uint64_t stored_format() const { return blocks::stored_format(reading()); }

  /// Makes reads see these streams replaced until the next commit, though the file stays as it is.
  void stage(Snapshot replacements) { staged_ = std::move(replacements); }
  bool has_staged() const { return !staged_.empty(); }
  /// Ends that, and returns the replacements for a checkpoint to commit.
  Snapshot take_staged() { return std::exchange(staged_, {}); }

  /// Commits a checkpoint atomically, and returns once it is on the disk.
  void commit(const Snapshot& snapshot);
  /// Takes the `stored` streams out of a checkpoint that is yet to be committed, and writes them. It does so
  /// a few megabytes at a time, since a transaction holds all that it writes in memory.
  void commit_ahead(Snapshot& snapshot);
  /// Replaces the file with a compacted copy, which has none of the bytes that freed pages keep.
  void compact();
  /// Writes a compacted copy into a directory that holds no state yet.
  void copy_to(const std::filesystem::path& target);

 private:
  void lock();
  void create() const;
  void verify_in_child() const;
  void write_live_entries();
  const lmdb::Transaction& reading() const;
  [[noreturn]] void fail(std::string_view what, std::string_view cause) const;

  std::filesystem::path directory_;
  Access access_;
  Snapshot staged_;
  FileDescriptor lock_;
  std::optional<lmdb::Environment> environment_;
  mutable std::optional<lmdb::Transaction> reading_;
  // For `place_of`.
  mutable std::weak_ptr<const FileDescriptor> file_;
  mutable std::string_view visited_key_;
};

/// Syncs a directory, so that the names of new files in it survive a power loss. Throws a Failure if the
/// device fails.
void sync_directory(const std::filesystem::path& directory);

}  // namespace tidegate
