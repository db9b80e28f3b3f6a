#include <algorithm>
#include <string>
#include <vector>

#include "base/cells.hpp"
#include "storage/aggregate/row_block.hpp"
#include "storage/history/block_table.hpp"
#include "storage/history/history.hpp"
#include "storage/history/packed_version.hpp"
#include "storage/history/skipped_writes.hpp"
#include "storage/history/unchanged.hpp"
#include "storage/history/versions.hpp"

namespace tidegate {
namespace {

using Mark = RowBlock::Mark;

PackedVersion version_of(const RowBlock& block, const Mark& mark) {
  return {mark.time, block.bytes(mark)};
}

/// The same as the next, for a view that ends among the versions of one time.
[[gnu::noinline]] std::size_t count_through_seen_upto(const RowBlock& block, const View& view) {
  const auto stamp_of = [&](const Mark& mark) { return version_of(block, mark).stamp(); };
  std::size_t count = block.count_up_to(view.last);
  const auto ties = block.between(view.last, view.last);
  // Without revisions between them they are in the log's order, so a hot key's need not all be visited.
  if (!ties.empty() && VersionOrder::tied(stamp_of(ties.front()), stamp_of(ties.back()))) {
    const auto is_reached = [&](const Mark& mark) { return view.reaches(stamp_of(mark)); };
    count -=
        static_cast<std::size_t>(ties.end() - std::partition_point(ties.begin(), ties.end(), is_reached));
  }
  for (; count > 0; --count) {
    const Stamp stamp = stamp_of(block.marks()[count - 1]);
    if (stamp.op != Op::retract && view.sees(stamp)) break;
  }
  return count;
}

/// How many versions there are up to the newest that the view sees, leaving `-U` aside.
[[gnu::always_inline]] inline std::size_t count_through_seen(const RowBlock& block, const View& view) {
  if (view.upto != Upto::instant) [[unlikely]]
    return count_through_seen_upto(block, view);
  std::size_t count = block.count_up_to(view.last);
  for (; count > 0; --count) {
    const PackedVersion version = version_of(block, block.marks()[count - 1]);
    if (version.is_plain() && version.visible() <= view.visible_by) break;
    if (version.op() != Op::retract && (version.visible() <= view.visible_by || view.sees(version.stamp())))
      break;
  }
  return count;
}

/// Whether the view sees a `-U` that is dated after the first `count` versions, which removes the row.
[[gnu::noinline]] bool is_removed(const RowBlock& block, std::size_t count, const View& view) {
  const auto marks = block.marks();
  for (std::size_t at = count; at < marks.size() && marks[at].time <= view.last; ++at) {
    if (marks[at].time > marks[count - 1].time && view.sees(version_of(block, marks[at]).stamp()))
      return true;
  }
  return false;
}

bool are_tied(const RowBlock& block, const Mark& left, const Mark& right) {
  return left.time == right.time &&
         VersionOrder::tied(version_of(block, left).stamp(), version_of(block, right).stamp());
}

/// The first of the versions that have the time and revision of the one at `index`.
std::size_t start_of_tie(const RowBlock& block, std::size_t index) {
  const auto marks = block.marks();
  while (index > 0 && are_tied(block, marks[index - 1], marks[index])) --index;
  return index;
}

void visit_block(std::uint64_t hash, const RowBlock& block, const RowVisitor& visit) {
  for (const Mark& mark : block.marks()) {
    const PackedVersion version = version_of(block, mark);
    visit({version.stamp(), hash, block.key(), version.payload()});
  }
}

/// For `values` where each key has one row. A block holds its versions, in `logged_before` order.
class LatestHistory final : public History {
 public:
  LatestHistory(const Topology& topology, const RowSet& rows)
      : History(topology, rows),
        order_(source()),
        span_(span_of_skipped_writes(topology.first_feature(rows))) {}

  void prefetch(std::span<const std::uint64_t> hashes) const override { table_.expect(hashes); }

  void add_all(const RowBatch& rows, const View& horizon) override {
    if (!rows.is_plain()) return History::add_all(rows, horizon);
    rows.for_each([&](const RowView& row) __attribute__((always_inline)) {
      const Stamp stamp{row.stamp.time, row.stamp.time, row.stamp.position, 0, row.stamp.partition};
      const std::size_t size = PackedVersion::size_of(stamp, row.payload);
      RowBlock& block = block_with_room(row, size, horizon);
      const auto marks = block.marks();
      if (block.notes().unsorted > 0 || (!marks.empty() && marks.back().time >= stamp.time))
        return insert(block, row, size);
      PackedVersion::write(block.insert(marks.size(), stamp.time, size), stamp, row.payload);
      count_added();
      list_if_crowded(row.hash, block);
    });
  }

  void add(const RowView& row, const View& horizon) override {
    if (row.stamp.op == Op::truncate) {
      truncations_.add(row.stamp);
      return count_added();
    }
    if (row.stamp.unfilled) return add_unfilled(row);
    const std::size_t size = PackedVersion::size_of(row.stamp, row.payload);
    insert(block_with_room(row, size, horizon), row, size);
  }

  void finish_adding() override {
    if (unsorted_.empty()) return;
    table_.for_each_of(std::exchange(unsorted_, {}), [](std::uint64_t /*hash*/, RowBlock& block) {
      const auto before = [&](const Mark& left, const Mark& right) {
        if (left.time != right.time) return left.time < right.time;
        return VersionOrder::logged_before(version_of(block, left).stamp(), version_of(block, right).stamp());
      };
      const auto marks = block.marks();
      const auto tail = marks.end() - block.notes().unsorted;
      if (tail == marks.end()) return;
      std::sort(tail, marks.end(), before);
      std::inplace_merge(std::upper_bound(marks.begin(), tail, *tail, before), tail, marks.end(), before);
      block.notes().unsorted = 0;
    });
  }

  void prune(const Horizon& horizon) override {
    // Only a `ttl` can take a key's last version.
    constexpr std::size_t few_keys = 4096;
    if (horizon.by_key || horizon.common.first != EventTime::min() || table_.size() < few_keys)
      return prune_all(horizon);
    table_.for_each_of(std::exchange(crowded_, {}), [&](std::uint64_t hash, RowBlock& block) {
      prune_block(hash, block, horizon.common);
    });
  }

  void prune_all(const Horizon& horizon) override {
    crowded_.clear();
    table_.erase_if([&](std::uint64_t hash, RowBlock& block) {
      prune_block(hash, block, horizon.of(block.key()));
      return block.marks().empty();
    });
  }

  std::size_t read_all(std::size_t /*feature*/, const ReadBatch& reads) override {
    return reads.run([&](auto&&... arguments)
                         __attribute__((always_inline)) { return read_key(arguments...); });
  }

  ReadResult read(std::size_t /*feature*/, std::uint64_t hash, std::string_view key, const View& view,
                  ReadTarget target) override {
    return read_key(hash, key, view, target);
  }

  Stamp newest(std::uint64_t hash, std::string_view key) const override {
    const RowBlock* block = table_.find(hash, key);
    return block == nullptr || block->marks().empty() ? Stamp{}
                                                      : version_of(*block, block->marks().back()).stamp();
  }

  EventTime superseded_at(std::uint64_t hash, std::string_view key, EventTime time) const override {
    const RowBlock* block = table_.find(hash, key);
    if (block == nullptr) return EventTime::max();
    for (const Mark& mark : block->marks().subspan(block->count_up_to(time))) {
      const PackedVersion version = version_of(*block, mark);
      if (version.op() != Op::retract && version.visible() <= mark.time) return mark.time;
    }
    return EventTime::max();
  }

  void visit_truncations(const RowVisitor& visit) const override {
    for (const Stamp& truncation : truncations_.all()) visit({truncation});
  }

  void save(const RowVisitor& visit) const override {
    visit_truncations(visit);
    table_.for_each_in_order(
        [&](std::uint64_t hash, const RowBlock& block) { visit_block(hash, block, visit); });
  }

  void visit_key(std::uint64_t hash, std::string_view key, const RowVisitor& visit) const override {
    if (const RowBlock* block = table_.find(hash, key)) visit_block(hash, *block, visit);
  }

  std::size_t keys() const override { return table_.size(); }

 private:
  [[gnu::always_inline]] ReadResult read_key(std::uint64_t hash, std::string_view key, const View& view,
                                             ReadTarget target) const {
    const RowBlock* block = table_.find(hash, key);
    const std::size_t count = block == nullptr ? 0 : count_through_seen(*block, view);
    if (count == 0 || block->marks()[count - 1].time < view.first) return {};
    const Mark& mark = block->marks()[count - 1];
    ReadResult result{.last_change = mark.time};
    if (order_.retractions_remove && is_removed(*block, count, view)) return result;
    const PackedVersion version = version_of(*block, mark);
    if (!version.is_plain() || order_.has_revision || !truncations_.all().empty()) {
      return read_among_ties(*block, count - 1, view, target);
    }
    set_row(target.values, target.row, version.payload());
    result.newest = mark.time;
    return result;
  }

  [[gnu::always_inline]] RowBlock& block_with_room(const RowView& row, std::size_t size,
                                                   const View& horizon) {
    RowBlock& block = table_.find_or_add(row.hash, row.key, [&] {
      // A key soon has a second row, before its first can go.
      constexpr std::size_t small_row = 64;
      return RowBlock(row.key, size, size <= small_row ? 2 : 1);
    });
    if (!block.has_room(size)) make_room(block, size, horizon);
    return block;
  }

  [[gnu::noinline]] void make_room(RowBlock& block, std::size_t size, const View& horizon) {
    if (block.notes().unsorted == 0) drop_needless(block, horizon);
    block.make_room(size);
  }

  /// How many versions are not logged after this one.
  static std::size_t place_of(const RowBlock& block, const Stamp& stamp) {
    const auto marks = block.marks().first(block.count_up_to(stamp.time));
    const auto is_not_after = [&](const Mark& mark) {
      return mark.time < stamp.time || !VersionOrder::logged_before(stamp, version_of(block, mark).stamp());
    };
    if (marks.empty() || is_not_after(marks.back())) return marks.size();
    return static_cast<std::size_t>(std::partition_point(marks.begin(), marks.end(), is_not_after) -
                                    marks.begin());
  }

  [[gnu::noinline]] void insert(RowBlock& block, const RowView& row, std::size_t size) {
    const auto marks = block.marks();
    RowBlock::Notes& notes = block.notes();
    std::size_t place = marks.size();
    // A hot key that several partitions feed gets thousands of rows that belong deep inside, so those of
    // one batch are merged at once.
    constexpr std::size_t deep = 256;
    const auto is_before = [&](const Mark& mark) {
      return row.stamp.time < mark.time ||
             (row.stamp.time == mark.time &&
              VersionOrder::logged_before(row.stamp, version_of(block, mark).stamp()));
    };
    if (notes.unsorted > 0 || (place > deep && is_before(marks[place - deep]))) {
      if (notes.unsorted++ == 0) unsorted_.push_back(row.hash);
    } else {
      place = place_of(block, row.stamp);
      const bool is_repeat =
          place > 0 && marks[place - 1].time == row.stamp.time &&
          !VersionOrder::logged_before(version_of(block, marks[place - 1]).stamp(), row.stamp);
      if (is_repeat) return;
    }
    PackedVersion::write(block.insert(place, row.stamp.time, size), row.stamp, row.payload);
    count_added();
    list_if_crowded(row.hash, block);
  }

  /// A placeholder needs the version before it, even one that is past its `ttl`.
  void add_unfilled(RowView row) {
    finish_adding();
    std::string_view earlier;
    if (const RowBlock* block = table_.find(row.hash, row.key)) {
      if (const std::size_t place = place_of(*block, row.stamp); place > 0)
        earlier = version_of(*block, block->marks()[place - 1]).payload();
    }
    const std::string filled = fill_unchanged(row.payload, earlier, row_set().layout.is_whole_value);
    row.payload = filled;
    row.stamp.unfilled = false;
    add(row, {});
  }

  /// `index` is the last version that the view sees. One with its time and revision may still be newer.
  [[gnu::noinline]] ReadResult read_among_ties(const RowBlock& block, std::size_t index, const View& view,
                                               ReadTarget target) const {
    const auto marks = block.marks();
    const PackedVersion last = version_of(block, marks[index]);
    const Version alone{last.stamp(), {}};
    const Version* newest = &alone;
    Versions tie;
    if (order_.has_revision || alone.stamp.digest != 0) {
      const std::size_t begin = start_of_tie(block, index);
      std::size_t end = index + 1;
      while (end < marks.size() && are_tied(block, marks[index], marks[end])) ++end;
      for (std::size_t at = begin; end - begin > 1 && at < end; ++at) {
        const PackedVersion version = version_of(block, marks[at]);
        tie.add(version.stamp(), version.payload());
      }
      if (end - begin > 1) newest = tie.newest(view, order_);
    }
    if (!truncations_.stands(newest, view)) return {.last_change = marks[index].time};
    set_row(target.values, target.row, newest == &alone ? last.payload() : newest->payload.view());
    return {newest->stamp.time, newest->stamp.degraded, marks[index].time};
  }

  /// Everything older than the newest version that all future reads see goes, but for those tied with it.
  void drop_needless(RowBlock& block, const View& horizon) {
    const std::size_t seen = count_through_seen(block, horizon);
    std::size_t needless = seen == 0 ? 0 : start_of_tie(block, seen - 1);
    if (span_ > Duration{1} && needless > 0) {
      const std::size_t earlier = block.count_up_to(block.marks()[needless].time - Duration{1});
      if (earlier > 0 && block.marks()[earlier - 1].time >= window_start(block.marks()[needless].time, span_))
        needless = earlier - 1;
    }
    if (horizon.first != EventTime::min())
      needless = std::max(needless, block.count_up_to(horizon.first - Duration{1}));
    block.drop(0, needless);
    count_dropped(needless);
  }

  void prune_block(std::uint64_t hash, RowBlock& block, const View& horizon) {
    drop_needless(block, horizon);
    block.shrink();
    block.notes().listed = false;
    list_if_crowded(hash, block);
  }

  /// A small block is left to be pruned by its next row, since that would free no memory.
  void list_if_crowded(std::uint64_t hash, const RowBlock& block) {
    constexpr std::size_t small_block = 256;
    if (block.capacity() <= small_block || block.marks().size() < 2 || block.notes().listed) return;
    block.notes().listed = true;
    crowded_.push_back(hash);
  }

  VersionOrder order_;
  Duration
      span_;  ///< Pruning spares the version before a key's oldest, if both lie in one span of this length.
  BlockTable<RowBlock> table_;
  std::vector<std::uint64_t> crowded_;
  std::vector<std::uint64_t> unsorted_;
  Truncations truncations_;
};

}  // namespace

std::unique_ptr<History> make_latest_history(const Topology& topology, const RowSet& row_set) {
  return std::make_unique<LatestHistory>(topology, row_set);
}

}  // namespace tidegate
