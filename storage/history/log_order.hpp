#pragma once

#include <absl/container/inlined_vector.h>

#include <compare>
#include <optional>
#include <string>

#include "base/text_map.hpp"
#include "messages/rows.hpp"
#include "storage/checkpoint/state_journal.hpp"
#include "storage/history/erased_values.hpp"

namespace tidegate {

/// Makes the order of a database's log the order of versions, within one partition. A connector's times do
/// not give it: MySQL dates a change at the start of its statement, and a snapshot row has the connector's
/// clock. So it remembers each row's greatest time and revision, and the slices that the row is in.
class LogOrder {
 public:
  /// What a change's revision is worth.
  enum class Revision : std::uint8_t {
    absent,
    of_log,  ///< It comes from the envelope, and never starts again.
    of_row,  ///< It is a column, and starts again when a deleted row is inserted anew.
    /// It is the log's position at a snapshot. A transaction that was open then follows with lower ones.
    of_snapshot,
  };
  enum class Verdict : std::uint8_t {
    apply,
    redelivered,
    revision_fell,  ///< It is below the row's greatest, yet later than any change that it could repeat.
  };

  enum class Presence : std::uint8_t { unknown, exists, deleted };

  LogOrder(std::string stream, bool durable) : durable_(durable), journal_(std::move(stream)) {}

  /// What the log so far says of a key, in any slice. `watermark` is as for `place`.
  Presence presence_of(std::string_view key, EventTime watermark) const;

  /// The slice in which to delete a row that is not in `named`: where it was last put.
  std::optional<std::string> slice_of_delete(std::string_view key,
                                             std::optional<std::string_view> named) const;

  /// Raises the stamp's time and revision so that it is newer than its row's earlier changes.
  /// `watermark` is the partition's. `text` is that of the revision, if it may say more than the stamp's.
  Verdict place(std::string_view key, std::string_view slice, Revision revision, EventTime watermark,
                Stamp& stamp, std::string_view text = {});

  /// For a partition that is read again: old changes must not pass for redeliveries. Where each row is, a log
  /// that has lost its start no longer tells.
  void keep_only_slices();
  void erase(const ErasedValues& erased, const std::vector<std::string>& primary_key);

  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  /// What a row's changes in one slice have come to.
  struct Row {
    std::string slice;
    EventTime time;
    Number rank;                     ///< The revision of its newest version, as histories compare it.
    std::optional<Number> revision;  ///< The greatest that a change has stated.
    bool exists = false;
    std::string text;  ///< Of `revision`, unless the number says as much.
  };
  using Rows = absl::InlinedVector<Row, 1>;  ///< The one that was put last is last.

  /// How a change's revision compares with the row's, which it must have.
  static std::partial_ordering compare(const Stamp& stamp, std::string_view text, const Row& row);
  static void advance(Row& row, Revision revision, Stamp& stamp, std::string_view text);
  static void pack(Packer& out, const Row& row);
  static Row unpack(Unpacker& in);
  Verdict truncate(Revision revision, Stamp& stamp, std::string_view text);
  void forget_deleted(EventTime before);
  void journal_key(std::string_view key, const Rows& rows);

  bool durable_;
  TextMap<Rows> keys_;
  Row truncation_;  ///< The last one, which is every row's earlier change.
  std::size_t forget_at_ = 0;
  StateJournal journal_;
};

}  // namespace tidegate
