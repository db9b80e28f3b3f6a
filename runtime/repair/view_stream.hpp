#pragma once

#include <span>
#include <string>
#include <vector>

#include "messages/snapshot.hpp"
#include "runtime/repair/scope.hpp"

// How a checkpoint stores a view of a slice. docs/architecture.md describes the blocks.
namespace tidegate {

/// Saves a view that keeps gaining rows. A checkpoint appends the new rows to the stream. Once the appended
/// bytes exceed the size of the last full copy by 64 KiB, it wants a full copy again, so the stream stays
/// within about twice the view's size.
class ViewStream {
 public:
  explicit ViewStream(std::string name) : name_(std::move(name)) {}

  const std::string& name() const { return name_; }

  /// Queues rows that the view has gained. `index` is their row set's index in the scope.
  void append(std::size_t index, const PackedRows& rows, bool is_saved = false);
  /// Queues the blocks of a full copy, or none for no view, in place of all that came before.
  void replace(std::vector<Bytes> blocks);
  /// Call after a restart, with the sizes of what `read_view` found.
  void resume(std::size_t copy_bytes, std::size_t appended_bytes);
  bool wants_copy() const { return appended_bytes_ > copy_bytes_ + (std::size_t{64} << 10U); }

  /// Adds the stream's change, if it has one.
  void save(Snapshot& snapshot);

 private:
  std::string name_;
  std::vector<Bytes> unsaved_blocks_;
  bool replaces_ = false;
  std::size_t copy_bytes_ = 0;
  std::size_t appended_bytes_ = 0;
};

/// `is_saved` distinguishes rows that histories saved from rows as a source makes them.
void add_view_blocks(std::vector<Bytes>& blocks, std::size_t index, bool is_saved, const PackedRows& rows);

/// Replaces a stream with a view that is already packed: the saved rows of each row set.
StreamWrite write_view(std::string stream, std::span<const PackedRows> row_sets);

/// The contents of a view's stream. Both vectors have one element for each row set of the scope.
struct StoredView {
  std::vector<PackedRows> saved;  ///< The last full copy, as histories save their rows.
  std::vector<PackedRows> since;  ///< The rows appended after it, as a source makes them.
};

/// Throws a Failure if the stream is damaged.
StoredView read_view(const SavedState& saved, const std::string& stream, const RepairScope& scope);

}  // namespace tidegate
