#include "storage/history/log_order.hpp"

#include <algorithm>
#include <cmath>

#include "base/failure.hpp"
#include "storage/history/text_revision.hpp"

namespace tidegate {
namespace {

/// A deleted row is remembered until the watermark is this far past it. A change that is redelivered after
/// that keeps its own time, and so still loses to the delete.
constexpr Duration deletes_kept = std::chrono::hours{24};

/// An insert that waited for another transaction's delete of its key has the lower revision. The row's own
/// revision then no longer tells a redelivery of that delete, so the delete is kept under this name, which no
/// key has.
std::string overtaken_name(std::string_view key, std::string_view slice) {
  return std::string(key).append(1, '\n').append(slice);
}

}  // namespace

LogOrder::Presence LogOrder::presence_of(std::string_view key, EventTime watermark) const {
  const auto found = keys_.find(key);
  if (found == keys_.end()) return Presence::unknown;
  if (std::ranges::any_of(found->second, &Row::exists)) return Presence::exists;
  // An old delete counts as forgotten even before `forget_deleted` drops it, so the result depends on the log
  // alone.
  const auto is_remembered = [&](const Row& row) { return row.time >= watermark - deletes_kept; };
  return std::ranges::any_of(found->second, is_remembered) ? Presence::deleted : Presence::unknown;
}

std::optional<std::string> LogOrder::slice_of_delete(std::string_view key,
                                                     std::optional<std::string_view> named) const {
  const auto found = keys_.find(key);
  if (found == keys_.end() || found->second.empty()) return std::nullopt;
  const Rows& rows = found->second;
  const bool is_filler = named.value_or("").empty() || named == "0";
  // A delete that is redelivered finds its row gone, and must not take another slice's.
  if (std::ranges::any_of(rows,
                          [&](const Row& row) { return row.slice == named && (row.exists || !is_filler); }))
    return std::nullopt;
  return is_filler || rows.back().exists ? std::optional(rows.back().slice) : std::nullopt;
}

void LogOrder::keep_only_slices() {
  truncation_ = {};
  for (auto& [key, rows] : keys_) {
    for (Row& row : rows) row = {.slice = row.slice, .exists = row.exists};
  }
  journal_.invalidate();
}

std::partial_ordering LogOrder::compare(const Stamp& stamp, std::string_view text, const Row& row) {
  if (text.empty() || row.text.empty()) return stamp.revision <=> *row.revision;
  return compare_revisions(text, row.text);
}

void LogOrder::advance(Row& row, Revision revision, Stamp& stamp, std::string_view text) {
  if (revision != Revision::absent && revision != Revision::of_snapshot) {
    row.revision = stamp.revision;
    row.text = row.text.empty() && is_plain_revision(text) ? std::string_view() : text;
  }
  if (stamp.time <= row.time) {
    stamp.time = row.time;
    stamp.revision = std::max(stamp.revision, row.rank);
  }
  row.time = stamp.time;
  row.rank = stamp.revision;
  row.exists = stamp.op == Op::put;
}

LogOrder::Verdict LogOrder::place(std::string_view key, std::string_view slice, Revision revision,
                                  EventTime watermark, Stamp& stamp, std::string_view text) {
  if (stamp.op == Op::truncate) return truncate(revision, stamp, text);
  const EventTime oldest = watermark - deletes_kept;
  if (keys_.size() >= forget_at_) forget_deleted(oldest);
  Rows& rows = keys_[key];
  auto* known = std::ranges::find(rows, slice, &Row::slice);
  // As in `presence_of`, an old delete counts as forgotten even before it is dropped.
  const bool is_remembered = known != rows.end() && (known->exists || known->time >= oldest);
  Row row = is_remembered ? *known : truncation_;
  row.slice = slice;
  const auto find_overtaken = [&]() -> const Row* {
    const auto found = keys_.find(overtaken_name(key, slice));
    if (found == keys_.end() || found->second.empty()) return nullptr;
    const Row& deleted = found->second.front();
    return deleted.revision && deleted.time >= oldest ? &deleted : nullptr;
  };
  if (revision == Revision::of_log && stamp.time < row.time) {
    const Row* const deleted = find_overtaken();
    if (deleted != nullptr && stamp.time <= deleted->time && std::is_lteq(compare(stamp, text, *deleted)))
      return Verdict::redelivered;
  }
  std::optional<Row> overtaken;
  if (revision != Revision::absent && row.revision && std::is_lt(compare(stamp, text, row))) {
    const bool is_later = stamp.time > row.time;
    if (row.exists && is_later) return Verdict::revision_fell;
    const bool is_inserted_anew =
        !row.exists && (is_later || (revision == Revision::of_row && stamp.time == row.time));
    if (!is_inserted_anew) return Verdict::redelivered;
    if (revision == Revision::of_log) overtaken = row;
  }
  advance(row, revision, stamp, text);
  if (row.exists) {
    if (known != rows.end()) rows.erase(known);
    rows.push_back(std::move(row));
  } else if (known != rows.end()) {
    *known = std::move(row);
  } else {
    rows.insert(rows.begin(), std::move(row));
  }
  if (durable_) journal_key(key, rows);
  if (!overtaken) return Verdict::apply;
  if (const Row* const earlier = find_overtaken();
      earlier != nullptr && *earlier->revision > *overtaken->revision) {
    overtaken->revision = earlier->revision;
    overtaken->text = earlier->text;
  }
  const std::string name = overtaken_name(key, slice);
  const Rows& kept = keys_[name] = {std::move(*overtaken)};
  if (durable_) journal_key(name, kept);
  return Verdict::apply;
}

LogOrder::Verdict LogOrder::truncate(Revision revision, Stamp& stamp, std::string_view text) {
  // A second truncation would take the rows that came since, whose own redeliveries are dropped.
  if (revision != Revision::absent && truncation_.revision &&
      std::is_lteq(compare(stamp, text, truncation_)) && stamp.time <= truncation_.time) {
    return Verdict::redelivered;
  }
  for (const auto& [key, rows] : keys_) {
    for (const Row& row : rows) {
      if (std::tie(row.time, row.rank) <= std::tie(truncation_.time, truncation_.rank)) continue;
      truncation_.time = row.time;
      truncation_.rank = row.rank;
    }
  }
  advance(truncation_, revision, stamp, text);
  keys_.clear();
  journal_.invalidate();
  return Verdict::apply;
}

void LogOrder::forget_deleted(EventTime before) {
  absl::erase_if(keys_, [&](const auto& entry) {
    return std::ranges::all_of(entry.second,
                               [&](const Row& row) { return !row.exists && row.time < before; });
  });
  constexpr std::size_t slack = 4096;
  forget_at_ = 2 * keys_.size() + slack;
}

void LogOrder::pack(Packer& out, const Row& row) {
  out.text(row.slice).time(row.time).number(row.rank).flag(row.exists);
  out.integer(!row.revision ? 0 : row.text.empty() ? 1 : 2);
  // The two are equal but for a change without a revision.
  if (row.revision) out.flag(*row.revision == row.rank);
  if (row.revision && *row.revision != row.rank) out.number(*row.revision);
  if (row.revision && !row.text.empty()) out.text(row.text);
}

LogOrder::Row LogOrder::unpack(Unpacker& in) {
  Row row{.slice = std::string(in.text()), .time = in.event_time(), .rank = in.number(), .exists = in.flag()};
  const std::int64_t stated = in.integer();
  if (stated != 0) row.revision = in.flag() ? row.rank : in.number();
  if (stated == 2) row.text = in.text();
  if (std::isnan(row.rank.nearest) || row.time == EventTime::max())
    throw Failure("the state is damaged: a change has a time or a revision that cannot be");
  return row;
}

void LogOrder::erase(const ErasedValues& erased, const std::vector<std::string>& primary_key) {
  absl::erase_if(
      keys_, [&](const auto& entry) { return erased.is_in_key(entry.first, primary_key, EventTime::min()); });
  journal_.invalidate();
}

void LogOrder::journal_key(std::string_view key, const Rows& rows) {
  Packer out = journal_.add();
  out.count(rows.size()).text(key);
  for (const Row& row : rows) pack(out, row);
}

void LogOrder::save(Snapshot& snapshot) {
  journal_.flush(snapshot, keys_.size(), [&] {
    Packer out = journal_.add();
    pack(out.count(0), truncation_);
    for (const auto& [key, rows] : keys_) {
      if (!rows.empty()) journal_key(key, rows);
    }
  });
}

void LogOrder::restore(const SavedState& saved) {
  journal_.restore(saved, [&](Unpacker& in) {
    auto left = in.count();
    if (left == 0) {
      truncation_ = unpack(in);
      return;
    }
    Rows& rows = keys_[in.text()];
    for (rows.clear(); left > 0; --left) rows.push_back(unpack(in));
  });
}

}  // namespace tidegate
