#include "storage/history/row_journal.hpp"

#include <fmt/core.h>

#include "base/pack.hpp"

namespace tidegate {
namespace {

/// Cuts sorted rows into the blocks of a run. Its first block is its index: the first key of each other
/// block.
class RunWriter {
 public:
  RunWriter() : blocks_(1) {}

  void add(const RowView& row) {
    // With its last row, a block nearly always fits four of LMDB's pages.
    constexpr std::size_t block_bytes = 16'000;
    const bool starts_block = blocks_.size() == 1 || blocks_.back().size() >= block_bytes;
    if (starts_block) {
      Packer(blocks_.front()).text(row.key);
      const bool is_large = blocks_.size() > 1;
      blocks_.emplace_back().room(is_large ? block_bytes + 256 : 0);
      encoder_ = {};
    }
    const bool has_same_key = !starts_block && same_text(row.key, key_.view());
    if (!has_same_key) {
      key_.clear();
      append_short(key_, row.key);
    }
    encoder_.append(blocks_.back(), row, has_same_key);
  }

  bool empty() const { return blocks_.size() == 1; }
  std::vector<Bytes> take_blocks() { return std::move(blocks_); }

 private:
  std::vector<Bytes> blocks_;
  RowEncoder encoder_;
  Bytes key_;
};

bool belongs_to_key(const Stamp& stamp) {
  return stamp.op != Op::truncate && stamp.op != Op::notification && stamp.op != Op::horizon;
}

}  // namespace

RowJournal::RowJournal(Streams kinds, std::size_t shard, std::string owner)
    : kinds_(kinds), shard_(shard), owner_(std::move(owner)) {}

std::string RowJournal::run_stream(std::uint64_t run) const {
  return fmt::format("{}/{}.{}/{}", kinds_.run, shard_, run, owner_);
}

void RowJournal::invalidate() {
  awaits_rewrite_ = true;
  log_ = {};
}

void RowJournal::review(std::size_t live) {
  // The shards of a row set grow alike, and would all be rewritten by one checkpoint, which then takes long
  // and much memory. So each bears its own share of dead rows.
  const std::size_t max_thirds = 5 + (shard_ + 1) % 4;
  // A rewrite holds the shard up, so a busy one bears a few megabytes more before it.
  constexpr std::size_t many_rows = 10'000;
  const std::size_t slack = live < many_rows ? 64 : 50 * many_rows;
  if (stored_ > max_thirds * live / 3 + slack) invalidate();
}

void RowJournal::start_anew() {
  log_ = {};
  stored_ = 0;
  awaits_rewrite_ = false;
  is_new_ = true;
}

void RowJournal::flush(Snapshot& snapshot) {
  const bool is_new = std::exchange(is_new_, false);
  if (is_new) {
    for (const std::uint64_t number : std::exchange(runs_, {}))
      snapshot.push_back({run_stream(number), true});
    snapshot.push_back({stream::name(kinds_.runs, shard_, owner_), true});
  }
  if (is_new || !log_.empty())
    snapshot.push_back({stream::name(kinds_.log, shard_, owner_), is_new, log_.take_blocks()});
}

void RowJournal::flush(Snapshot& snapshot, std::size_t live,
                       const std::function<void(const Visitor&)>& visit_all) {
  review(live);
  if (!awaits_rewrite_) return flush(snapshot);
  start_anew();
  RunWriter run;
  visit_all([&](const RowView& row) {
    if (!belongs_to_key(row.stamp)) return add(row);
    run.add(row);
    ++stored_;
  });
  flush(snapshot);
  if (run.empty()) return;
  Bytes list;
  Packer(list).count(runs_.emplace_back(0));
  snapshot.push_back({run_stream(runs_.back()), true, run.take_blocks()});
  snapshot.push_back(replace_stream(stream::name(kinds_.runs, shard_, owner_), std::move(list)));
}

void RowJournal::restore(const SavedState& saved, const Visitor& visit) {
  const auto read_block = [&](std::string_view block) {
    for_each_row(block, [&](const RowView& row) {
      ++stored_;
      visit(row);
    });
  };
  saved.read(stream::name(kinds_.runs, shard_, owner_), [&](std::string_view block) {
    for (Unpacker in(block); !in.done();) runs_.push_back(in.count());
  });
  for (const std::uint64_t number : runs_) {
    bool is_index = true;
    saved.read(run_stream(number), [&](std::string_view block) {
      if (!std::exchange(is_index, false)) read_block(block);
    });
  }
  saved.read(stream::name(kinds_.log, shard_, owner_), read_block);
}

}  // namespace tidegate
