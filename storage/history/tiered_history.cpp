#include "storage/history/tiered_history.hpp"

#include <bit>
#include "storage/checkpoint/row_codec.hpp"
#include "storage/history/run_order.hpp"

namespace tidegate {

namespace {

constexpr std::size_t many_rows = 128;

}  // namespace

TieredHistory::TieredHistory(const Topology& topology, const RowSet& rows, const History& from)
    : History(topology, rows),
      ranges_(topology, rows),
      reader_(topology, rows, ranges_, fresh_),
      size_(rows),
      cache_(topology.options.memory, MemoryUse::cache, &rows) {
  from.visit_truncations([&](const RowView& row) { truncations_.push_back(row.stamp); });
  ranges_.write(from);
  count_anew();
}

void TieredHistory::count_anew() {
  const std::size_t count = ranges_.totals().rows + fresh_.size() + truncations_.size();
  count >= rows() ? count_added(count - rows()) : count_dropped(rows() - count);
}

void TieredHistory::attach(std::uint32_t first_order, ColdRanges::Run run) {
  ranges_.attach(first_order, std::move(run));
  count_anew();
}

void TieredHistory::write_fresh_rows() {
  if (!fresh_.empty()) ranges_.write(std::exchange(fresh_, {}));
}

void TieredHistory::merge(const Horizon& horizon, std::uint64_t& allowance) {
  if (ranges_.merge(horizon, allowance)) count_forgotten();
  count_anew();
}

void TieredHistory::prefetch(std::span<const std::uint64_t> hashes) const {
  expected_.assign(hashes.begin(), hashes.end());
  next_expected_ = 0;
}

void TieredHistory::fetch_ahead(bool is_read) const {
  // As in BlockTable, only prefetches that follow each other closely wait for their pages' addresses
  // together.
  constexpr std::size_t group = 16;
  const std::size_t next = next_expected_++;
  if (next % group != 0) return;
  const auto group_from = [&](std::size_t first) {
    const auto rest = std::span(expected_).subspan(std::min(first, expected_.size()));
    return rest.first(std::min(group, rest.size()));
  };
  for (const std::uint64_t hash : group_from(next + 2 * group)) {
    small_.hashes.prefetch(hash);
    fresh_.prefetch(run_order(hash));
    if (!is_read) continue;
    for (const ColdRanges::Run& run : ranges_.runs_of(run_order(hash))) run->prefetch(run_order(hash));
  }
  if (!is_read) return;
  for (const std::uint64_t hash : group_from(next + group)) {
    fresh_.prefetch_entry(run_order(hash));
    for (const ColdRanges::Run& run : ranges_.runs_of(run_order(hash))) run->prefetch_page(run_order(hash));
  }
}

template <class Change>
void TieredHistory::change_copies(Copies& copies, Change change) {
  if (!copies.history) return;
  const std::size_t dropped = copies.history->dropped();
  change(*copies.history);
  if (copies.history->dropped() != dropped) count_forgotten();
}

void TieredHistory::add(const RowView& row, const View& horizon) {
  const bool is_truncation = row.stamp.op == Op::truncate;
  fetch_ahead(/*is_read=*/false);
  is_truncation ? truncations_.push_back(row.stamp) : fresh_.add(row);
  count_added();
  for (Copies* copies : all_copies()) {
    if (is_truncation || (copies->history && copies->hashes.contains(row.hash)))
      change_copies(*copies, [&](History& history) { history.add(row, horizon); });
  }
}

void TieredHistory::add_all(const RowBatch& rows, const View& horizon) {
  horizon_ = horizon;
  if (horizon.last != EventTime::min()) count_forgotten();
  rows.for_each([&](const RowView& row) { add(row, horizon); });
}

void TieredHistory::finish_adding() {
  for (Copies* copies : all_copies())
    change_copies(*copies, [](History& history) { history.finish_adding(); });
  drop_copies_if_over();
}

void TieredHistory::prune(const Horizon& horizon) {
  for (Copies* copies : all_copies())
    change_copies(*copies, [&](History& history) { history.prune(horizon); });
}

void TieredHistory::prune_all(const Horizon& horizon) {
  write_fresh_rows();
  if (ranges_.merge_all(horizon)) count_forgotten();
  count_anew();
  for (Copies* copies : all_copies()) *copies = {};
  cache_.set(0);
}

History& TieredHistory::history_of(Copies& copies) const {
  if (copies.history) return *copies.history;
  copies.history = make_history(topology(), row_set());
  visit_truncations([&](const RowView& row) { copies.history->add(row, {}); });
  return *copies.history;
}

std::uint64_t TieredHistory::bytes_of(const Copies& copies) const {
  if (!copies.history) return 0;
  return size_.of(copies.history->keys(), copies.history->rows()) + copies.hashes.capacity() * 9;
}

void TieredHistory::drop_copies_if_over() const {
  cache_.set(bytes_of(passing_) + bytes_of(small_) + bytes_of(large_));
  if (!cache_.is_over()) return;
  // A key that is larger than the cache would otherwise be copied again for each read.
  constexpr std::size_t few_keys = 8;
  if (large_.hashes.size() > few_keys && bytes_of(large_) > 3 * bytes_of(small_)) large_ = {};
  for (Copies* copies : {&passing_, &small_}) {
    if (!copies->hashes.empty()) *copies = {};
  }
  cache_.set(bytes_of(large_));
}

bool TieredHistory::was_read(std::uint64_t hash) const {
  constexpr std::size_t most_bits = std::size_t{1} << 20U;
  if (8 * first_reads_ >= was_read_.size()) {
    was_read_.assign(std::bit_ceil(std::clamp<std::size_t>(keys(), 64, most_bits)), false);
    first_reads_ = 0;
  }
  auto bit = was_read_[hash >> 12U & (was_read_.size() - 1)];
  if (bit) return true;
  bit = true;
  ++first_reads_;
  return false;
}

TieredHistory::Copies& TieredHistory::copies_for(std::uint64_t hash, std::size_t rows) const {
  if (rows >= many_rows || was_read(hash)) {
    drop_copies_if_over();
    return rows < many_rows ? small_ : large_;
  }
  // These stay in the processor's cache.
  constexpr std::size_t most_passing_rows = 256;
  if (passing_.history && passing_.history->rows() >= most_passing_rows) passing_ = {};
  return passing_;
}

bool TieredHistory::fetch(std::size_t feature, std::uint64_t hash, std::string_view key, const View& view) {
  if (find_copy(hash) != nullptr) return true;
  if (const std::optional<bool> is_ready = reader_.fetch(feature, hash, key, view)) return *is_ready;
  return copy(hash, false) != nullptr;
}

ReadResult TieredHistory::read(std::size_t feature, std::uint64_t hash, std::string_view key,
                               const View& view, ReadTarget target) {
  fetch_ahead(/*is_read=*/true);
  return try_read(feature, hash, key, view, target, /*may_wait=*/true).value_or(ReadResult{});
}

std::optional<ReadResult> TieredHistory::try_read(std::size_t feature, std::uint64_t hash,
                                                  std::string_view key, const View& view, ReadTarget target,
                                                  bool may_wait) {
  if (find_copy(hash) == nullptr && truncations_.empty()) {
    const std::optional<ReadResult> result = reader_.read(feature, hash, key, view, target, may_wait);
    if (result && is_worth_copying(hash)) copy(hash, !topology().options.is_live);
    if (result || reader_.awaits_page()) return result;
  }
  return holder_of(hash).read(feature, hash, key, view, target);
}

std::size_t TieredHistory::read_all(std::size_t feature, const ReadBatch& reads) {
  struct Postponed {
    std::uint64_t hash;
    std::string_view key;
    View view;
    std::size_t row;
  };
  // Reads that would wait come last, so that the disk fetches their pages together and no thread sleeps for
  // each.
  std::vector<Postponed> postponed;
  const std::size_t count =
      reads.run([&](std::uint64_t hash, std::string_view key, const View& view, ReadTarget target) {
        fetch_ahead(/*is_read=*/true);
        const std::optional<ReadResult> result =
            try_read(feature, hash, key, view, target, /*may_wait=*/false);
        if (!result) postponed.push_back({hash, key, view, target.row});
        return result.value_or(ReadResult{});
      });
  for (const auto& [hash, key, view, row] : postponed) {
    if (row > 0 && reads.values.bytes.size() >= reads.max_bytes) return row;
    const ReadResult result = read(feature, hash, key, view, {reads.values, row});
    reads.newest[row] = result.newest;
    reads.partial[row] = result.partial;
  }
  return count;
}

bool TieredHistory::is_worth_copying(std::uint64_t hash) {
  // Keeping a copy costs about as much as reading a page or two.
  constexpr std::size_t cheap = 40;
  if (reader_.rows_spared() == 0) return reader_.cost() > cheap && was_read(hash);
  constexpr std::size_t most_keys = 4096;
  if (costs_.size() >= most_keys) costs_.clear();
  if ((costs_[hash] += reader_.cost()) < 2 * reader_.rows_spared()) return false;
  costs_.erase(hash);
  return true;
}

History* TieredHistory::find_copy(std::uint64_t hash) const {
  for (const Copies* copies : all_copies()) {
    if (copies->history && copies->hashes.contains(hash)) return copies->history.get();
  }
  return nullptr;
}

History* TieredHistory::copy(std::uint64_t hash, bool may_wait) const {
  if (History* const known = find_copy(hash)) return known;
  const std::uint32_t order = run_order(hash);
  pages_.clear();
  if (!ranges_.read(order, may_wait, pages_)) return nullptr;
  fresh_.read(order, pages_);
  found_.clear();
  for (std::string_view rest = pages_.view(); !rest.empty();) {
    const ColdEntry entry = ColdEntry::take(rest);
    if (entry.order != order) continue;
    for_each_row(entry.rows, [&](const RowView& row) {
      if (row.hash == hash) found_.push_back(row);
    });
  }
  // Any history lacks a key that has no rows.
  if (found_.empty()) return &history_of(passing_);
  Copies& copies = copies_for(hash, found_.size());
  History& history = history_of(copies);
  copies.hashes.insert(hash);
  size_.note(1, found_.back().key.size() + found_.back().payload.size());
  for (const RowView& row : found_) history.add(row, horizon_);
  history.finish_adding();
  if (found_.size() >= many_rows) {
    pages_ = {};
    found_ = std::vector<RowView>();
  }
  return &history;
}

void TieredHistory::visit_truncations(const RowVisitor& visit) const {
  for (const Stamp& truncation : truncations_) visit({truncation});
}

void TieredHistory::save(const RowVisitor& visit) const {
  visit_truncations(visit);
  ranges_.save(fresh_, visit);
}

}  // namespace tidegate
