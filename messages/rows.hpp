#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/column.hpp"
#include "base/failure.hpp"
#include "base/number.hpp"
#include "messages/chunk.hpp"
#include "messages/progress.hpp"

namespace tidegate {

/// What a row does to its feature. The numbers are part of the state format.
enum class Op : std::uint8_t {
  put = 0,           ///< `+I`, `+U`, or any record of an append source.
  retract = 1,       ///< `-U`
  erase = 2,         ///< `-D`
  truncate = 3,      ///< Deletes every older row of the source.
  folded = 4,        ///< In a snapshot only: the aggregate of a key's rows that are no longer kept.
  notification = 5,  ///< In a snapshot only: a notification, whose row may be gone.
  horizon = 6,       ///< In a snapshot only: history before this time has been dropped.
};

/// Everything about a version of a row but its text.
struct Stamp {
  EventTime time;
  EventTime visible;
  Position position;
  std::uint64_t digest = 0;  ///< In a retract source, equal for equal rows.
  std::uint32_t partition = 0;
  Number revision;
  Op op = Op::put;
  bool foreign : 1 = false;   ///< The row is not this key's: it fails `where`, or belongs to another.
  bool unfilled : 1 = false;  ///< Some values are Debezium's placeholder for "unchanged".
  bool degraded : 1 =
      false;  ///< Its producer has reason to doubt it, so an answer that gives it is `partial`.
};

/// A row whose text lives elsewhere.
struct RowView {
  Stamp stamp;
  std::uint64_t hash = 0;  ///< The hash of `key`.
  std::string_view key;
  std::string_view payload;   ///< Its values, as the cells of base/cells.hpp.
  std::string_view identity;  ///< The primary key, where an entity can have several rows.
  std::string_view matches;   ///< A suffix for each `match` that it can satisfy.
};

/// The rows that one chunk has for one shard of one row set. An empty batch is sent too, since it carries
/// the partition's progress, unless that has nothing new to say.
class RowBatch {
 public:
  std::size_t size() const { return entries_.size(); }
  bool empty() const { return entries_.empty(); }
  std::size_t total_bytes() const { return text_.size() + detail_bytes_.size(); }
  std::span<const std::uint64_t> hashes() const { return hashes_; }
  /// Whether its rows are puts of one partition that came in time, and have neither revision, digest, primary
  /// key nor `match`.
  bool is_plain() const { return details_.empty(); }
  /// The greatest of its rows' visible-from times.
  EventTime last_visible() const;

  /// `Bytes::padding` bytes past each text are readable.
  template <class Visit>
  [[gnu::always_inline]] void for_each(Visit visit) const {
    // One view is changed in place, which is several times faster than making each anew.
    RowView view{.stamp = {.partition = partition_}};
    const char* text = text_.data();
    const std::uint64_t* hash = hashes_.data();
    const Details* details = details_.data();
    for (const Entry& entry : entries_) {
      prefetch_line(&entry + 24);
      prefetch_line(text + 8 * cache_line);
      view.hash = *hash++;
      view.key = {text, entry.key_size};
      view.payload = {text + entry.key_size, entry.payload_size};
      text += entry.key_size + entry.payload_size;
      if (details == nullptr) {
        view.stamp.time = view.stamp.visible = entry.time;
        view.stamp.position = entry.position;
      } else {
        view.stamp = details->stamp;
        view.identity = detail_bytes_[details->identity];
        view.matches = detail_bytes_[details++->matches];
      }
      visit(std::as_const(view));
    }
  }
  void erase_if(const std::function<bool(const RowView&)>& is_unwanted);

  void reserve(std::size_t rows, std::size_t text_bytes);
  void add(const RowView& row);
  /// Adds a row that keeps a plain batch so. `key` is a part of a Bytes. `append_payload(Bytes&)` gives its
  /// cells.
  template <class AppendPayload>
  [[gnu::always_inline]] void add_plain(std::uint32_t partition, EventTime time, Position position,
                                        std::uint64_t hash, std::string_view key,
                                        AppendPayload append_payload) {
    partition_ = partition;
    hashes_.push_back(hash);
    text_.commit(copy_padded(text_.room(key.size()), key));
    const std::size_t begin = text_.size();
    append_payload(text_);
    entries_.push_back({time, position, static_cast<std::uint32_t>(key.size()), text_.since(begin).size});
    // The rows of several shards are written in turn, which hides from the processor where each goes on.
    prefetch_line(hashes_.end() + 32);
    prefetch_line(entries_.end() + 16);
    prefetch_line(text_.data() + text_.size() + 4 * cache_line);
  }

  std::size_t row_set = 0;
  std::shared_ptr<const Progress> progress;
  EventTime horizon;  ///< No trigger will read the rows at an earlier time.
  Credit credit;

 private:
  struct Entry {
    EventTime time;
    Position position;
    std::uint32_t key_size;
    std::uint32_t payload_size;
  };
  /// What few rows have. A batch keeps it for all its rows or for none.
  struct Details {
    Stamp stamp;
    Span identity;
    Span matches;
  };

  void add_details(const RowView& row);

  std::uint32_t partition_ = 0;
  Buffer<Entry> entries_;
  Buffer<std::uint64_t> hashes_;
  Bytes text_;  ///< Each row's key, and then its payload.
  Buffer<Details> details_;
  Bytes detail_bytes_;
};

}  // namespace tidegate
