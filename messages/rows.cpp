#include "messages/rows.hpp"

namespace tidegate {

EventTime RowBatch::last_visible() const {
  std::int64_t last = EventTime::min().nanos;
  if (is_plain()) {
    for (const Entry& entry : entries_) last = std::max(last, entry.time.nanos);
  }
  for (const Details& details : details_) last = std::max(last, details.stamp.visible.nanos);
  return {last};
}

void RowBatch::reserve(std::size_t rows, std::size_t text_bytes) {
  entries_.reserve(rows);
  hashes_.reserve(rows);
  text_.room(text_bytes);
}

void RowBatch::add(const RowView& row) {
  const Stamp& stamp = row.stamp;

  const bool is_plain = stamp.op == Op::put && stamp.visible == stamp.time && stamp.digest == 0 &&
                        stamp.revision == Number{} && !stamp.foreign && !stamp.unfilled && !stamp.degraded &&
                        row.identity.empty() && row.matches.empty();
  if (empty()) partition_ = stamp.partition;
  if (!is_plain || !details_.empty() || stamp.partition != partition_) add_details(row);
  ensure(text_.size() < Span::max_bytes, "a batch of rows has outgrown its offsets");
  hashes_.push_back(row.hash);
  entries_.push_back(
      {stamp.time, stamp.position, append_short(text_, row.key).size, append_short(text_, row.payload).size});
}

void RowBatch::erase_if(const std::function<bool(const RowView&)>& is_unwanted) {
  RowBatch rest;
  for_each([&](const RowView& row) {
    if (!is_unwanted(row)) rest.add(row);
  });
  std::tie(rest.row_set, rest.progress, rest.horizon, rest.credit) =
      std::tie(row_set, progress, horizon, credit);
  *this = std::move(rest);
}

void RowBatch::add_details(const RowView& row) {
  ensure(detail_bytes_.size() < Span::max_bytes, "a batch of rows has outgrown its offsets");
  for (const Entry& earlier : std::span(entries_).subspan(details_.size()))
    details_.push_back({{earlier.time, earlier.time, earlier.position, 0, partition_}});
  details_.push_back({row.stamp, detail_bytes_.append(row.identity), detail_bytes_.append(row.matches)});
}

}  // namespace tidegate
