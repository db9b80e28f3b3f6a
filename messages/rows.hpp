#pragma once

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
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
};

/// A row whose text lives elsewhere.
struct RowView {
  Stamp stamp;
  std::uint64_t hash = 0;  ///< The hash of `key`.
  std::string_view key;
  std::string_view payload;   ///< The answer's JSON for `values`; cells for aggregates.
  std::string_view identity;  ///< The primary key, where an entity can have several rows.
  std::string_view matches;   ///< A suffix for each `match` that it can satisfy.
};

/// A row whose text is in its RowBatch's bytes. The members are those of RowView.
struct Row {
  Stamp stamp;
  std::uint64_t hash = 0;
  Span key;
  Span payload;
  Span identity;
  Span matches;
};

/// The rows that one chunk has for one shard of one feature. Every shard gets a batch, even an empty one,
/// since it also carries the progress.
struct RowBatch {
  std::vector<Row> rows;
  Bytes bytes;
  std::shared_ptr<const Progress> progress;
  EventTime horizon;  ///< No trigger will read the feature at an earlier time.
  Credit credit;

  RowView view(const Row& row) const {
    return {row.stamp, row.hash, bytes[row.key], bytes[row.payload], bytes[row.identity], bytes[row.matches]};
  }
  void add(const RowView& row) {
    ensure(bytes.size() < Span::max_bytes, "a batch of rows has outgrown its offsets");
    rows.push_back({row.stamp, row.hash, bytes.append(row.key), bytes.append(row.payload),
                    bytes.append(row.identity), bytes.append(row.matches)});
  }
};

}  // namespace tidegate
