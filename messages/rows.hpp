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

/// The rows that one chunk has for one shard of one row set, by column. Every shard gets a batch, even an
/// empty one, since it carries the partition's progress.
class RowBatch {
 public:
  RowBatch() = default;
  /// Of puts that came in time, and have neither revision, digest, primary key nor `match`.
  RowBatch(std::uint32_t partition, Buffer<EventTime> times, Buffer<Position> positions,
           Buffer<std::uint64_t> hashes, TextColumn keys, TextColumn payloads)
      : partition_(partition),
        times_(std::move(times)),
        positions_(std::move(positions)),
        hashes_(std::move(hashes)),
        keys_(std::move(keys)),
        payloads_(std::move(payloads)) {}

  std::size_t size() const { return times_.size(); }
  bool empty() const { return times_.empty(); }
  std::size_t total_bytes() const {
    return keys_.total_bytes() + payloads_.total_bytes() + detail_bytes_.size();
  }
  std::span<const std::uint64_t> hashes() const { return hashes_; }

  template <class Visit>
  void for_each(Visit visit) const {
    prefetch_all(times_, positions_, hashes_);
    keys_.prefetch();
    payloads_.prefetch();
    // One view is changed in place, which is several times faster than making each anew.
    RowView view{.stamp = {.partition = partition_}};
    for (std::size_t row = 0; row < size(); ++row) {
      view.hash = hashes_[row];
      view.key = keys_[row];
      view.payload = payloads_[row];
      if (details_.empty()) {
        view.stamp.time = view.stamp.visible = times_[row];
        view.stamp.position = positions_[row];
      } else {
        view.stamp = details_[row].stamp;
        view.identity = detail_bytes_[details_[row].identity];
        view.matches = detail_bytes_[details_[row].matches];
      }
      visit(std::as_const(view));
    }
  }
  void erase_if(const std::function<bool(const RowView&)>& is_unwanted);

  void reserve(std::size_t rows, std::size_t key_bytes, std::size_t payload_bytes);
  void add(const RowView& row);

  std::size_t row_set = 0;
  std::shared_ptr<const Progress> progress;
  EventTime horizon;  ///< No trigger will read the rows at an earlier time.
  Credit credit;

 private:
  /// What few rows have. A batch keeps it for all its rows or for none.
  struct Details {
    Stamp stamp;
    Span identity;
    Span matches;
  };

  void add_details(const RowView& row);

  std::uint32_t partition_ = 0;
  Buffer<EventTime> times_;
  Buffer<Position> positions_;
  Buffer<std::uint64_t> hashes_;
  TextColumn keys_;
  TextColumn payloads_;
  Buffer<Details> details_;
  Bytes detail_bytes_;
};

}  // namespace tidegate
