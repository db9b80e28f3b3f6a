#pragma once

#include <compare>
#include <string>
#include <string_view>

#include "base/number.hpp"
#include "base/text_map.hpp"
#include "base/time.hpp"
#include "storage/checkpoint/state_journal.hpp"
#include "storage/history/erased_values.hpp"

// Histories compare revisions as Numbers, which hold only the start of a text. So a partition compares the
// texts themselves, and gives its rows Numbers that are in the same order.
namespace tidegate {

/// A Number that orders texts by their first seven bytes, above all times and 64-bit integers.
Number revision_of_text(std::string_view text);

/// Whether the Number of this revision says all that its text does: it is a plain integer of up to 19 digits.
bool is_plain_revision(std::string_view text);

/// Digits compare as numbers, and other texts by their bytes. At a fixed width the two agree, so hexadecimal
/// counters are in order whether or not a value has letters.
std::strong_ordering compare_revisions(std::string_view left, std::string_view right);

/// Remembers the greatest text among the revisions that one row has had at one time, in one partition of a
/// source that is not Debezium's. One thread uses it.
class RevisionTies {
 public:
  RevisionTies(std::string stream, bool durable) : durable_(durable), journal_(std::move(stream)) {}

  /// `own`, or the nearest Number that compares with the row's greatest at this time as the texts do.
  /// `watermark` is the partition's.
  Number rank(std::string_view key, EventTime time, std::string_view text, Number own, EventTime watermark);

  void start_anew() { journal_.invalidate(); }
  void erase(const ErasedValues& erased);
  void save(Snapshot& snapshot);
  void restore(const SavedState& saved);

 private:
  struct Greatest {
    EventTime time;
    std::string text;
    Number rank;
  };

  void journal(std::string_view name, const Greatest& greatest);

  bool durable_;
  TextMap<Greatest> versions_;  ///< By the key and the time.
  std::size_t forget_at_ = 0;
  std::string name_;
  StateJournal journal_;
};

}  // namespace tidegate
