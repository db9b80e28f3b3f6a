#include "messages/rows.hpp"

namespace tidegate {

void RowBatch::reserve(std::size_t rows, std::size_t key_bytes, std::size_t payload_bytes) {
  times_.reserve(rows);
  positions_.reserve(rows);
  hashes_.reserve(rows);
  keys_.reserve(rows, key_bytes);
  payloads_.reserve(rows, payload_bytes);
}

void RowBatch::add(const RowView& row) {
  const Stamp& stamp = row.stamp;

  const bool is_plain = stamp.op == Op::put && stamp.visible == stamp.time && stamp.digest == 0 &&
                        stamp.revision == Number{} && !stamp.foreign && !stamp.unfilled && !stamp.degraded &&
                        row.identity.empty() && row.matches.empty();
  if (empty()) partition_ = stamp.partition;
  if (!is_plain || !details_.empty() || stamp.partition != partition_) add_details(row);
  times_.push_back(stamp.time);
  positions_.push_back(stamp.position);
  hashes_.push_back(row.hash);
  keys_.push_back(row.key);
  payloads_.push_back(row.payload);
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
  for (std::size_t earlier = details_.size(); earlier < size(); ++earlier)
    details_.push_back({{times_[earlier], times_[earlier], positions_[earlier], 0, partition_}});
  details_.push_back({row.stamp, detail_bytes_.append(row.identity), detail_bytes_.append(row.matches)});
}

}  // namespace tidegate
