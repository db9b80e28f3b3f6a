#include "actors/trigger/parked_triggers.hpp"

#include <algorithm>
#include <bit>

namespace tidegate {

void for_each_parked(std::string_view block, const std::function<void(ParkedBatch&)>& visit) {
  for (Unpacker in(block); !in.done();) {
    ParkedBatch batch{in.arrival_time(), Duration{in.integer()}};
    batch.saved = unpack_batch(in, in.count());
    visit(batch);
  }
}

ParkedTriggers::ParkedTriggers(const Topology& topology, std::size_t trigger, std::size_t shard)
    : topology_(topology),
      streams_(stream::parked, stream::held, shard, topology.plan.triggers[trigger].name),
      index_(topology.options.memory, MemoryUse::index, &topology.lookups[trigger]),
      disk_(topology.options.memory, MemoryUse::disk, &topology.lookups[trigger]) {}

void ParkedTriggers::count() {
  constexpr std::size_t bytes_of_block = 1024;
  index_.set(blocks_.size() * bytes_of_block);
  disk_.set(stored_bytes_);
  is_unsaved_ = true;
}

void ParkedTriggers::add(const HeldBatch& held, SelectionView rows, ArrivalTime deadline, ArrivalTime now,
                         Duration delay) {
  const auto steps = static_cast<std::uint64_t>(delay.count());
  const auto [open, is_new] = open_.try_emplace(static_cast<int>(std::bit_width(steps)), next_number_);
  const std::uint64_t number = open->second;
  Block& block = blocks_[number];
  if (is_new) {
    ++next_number_;
    by_due_.emplace(block.due = now + Duration{static_cast<std::int64_t>(std::bit_floor(steps))}, number);
  }
  by_oldest_.erase({block.oldest, number});
  for (const std::uint32_t row : rows) {
    if (!held.batch().expired[row]) block.oldest = std::min(block.oldest, held.batch().times[row]);
  }
  by_oldest_.emplace(block.oldest, number);
  Packer out(block.open);
  pack_triggers(topology_.plan, held, rows,
                out.time(deadline).integer(held.batch().paused.count()).count(rows.size()));
  block.size += rows.size();
  size_ += rows.size();
  // A block comes back whole, and its triggers then take about ten times its bytes.
  constexpr std::uint64_t most_bytes = std::uint64_t{200} << 10U;
  if (block.open.size() >= std::min(most_bytes, topology_.options.memory->share(MemoryUse::held) / 256)) {
    store(block);
    open_.erase(open);
  }
  count();
}

void ParkedTriggers::store(Block& block) {
  block.stored = std::make_shared<StoredStream>();
  stored_bytes_ +=
      block.stored->blocks.emplace_back(topology_.options.memory->scratch(), block.open.view()).size();
  block.open = {};
}

std::vector<ParkedBatch> ParkedTriggers::take(std::uint64_t number) {
  Block block = std::move(blocks_.extract(number).mapped());
  by_due_.erase({block.due, number});
  by_oldest_.erase({block.oldest, number});
  std::erase_if(open_, [&](const auto& open) { return open.second == number; });
  size_ -= block.size;
  if (block.stored) stored_bytes_ -= (block.open = block.stored->blocks.front().read()).size();
  count();
  // Each shard's reply has parked a part of a batch, and the parts would get smaller with each visit.
  std::map<std::pair<ArrivalTime, std::size_t>, ParkedBatch> joined;
  for_each_parked(block.open.view(), [&](ParkedBatch& part) {
    ParkedBatch& all = joined[{part.saved.read_at, part.saved.partition}];
    all.deadline = std::max(all.deadline, part.deadline);
    all.paused = part.paused;
    all.saved.partition = part.saved.partition;
    all.saved.read_at = part.saved.read_at;
    std::ranges::move(part.saved.triggers, std::back_inserter(all.saved.triggers));
  });
  std::vector<ParkedBatch> batches;
  batches.reserve(joined.size());
  for (auto& [place, batch] : joined) {
    if (!std::ranges::is_sorted(batch.saved.triggers, {}, &SavedTrigger::position))
      std::ranges::sort(batch.saved.triggers, {}, &SavedTrigger::position);
    batches.push_back(std::move(batch));
  }
  return batches;
}

void ParkedTriggers::for_each(const std::function<void(ParkedBatch&)>& visit, std::string_view text) const {
  for (const auto& [number, block] : blocks_) {
    const Bytes bytes = block.read();
    if (text.empty() || ::memmem(bytes.data(), bytes.size(), text.data(), text.size()) != nullptr)
      for_each_parked(bytes.view(), visit);
  }
}

void ParkedTriggers::for_each_oldest(const std::function<void(ParkedBatch&)>& visit) const {
  if (size_ > 0) for_each_parked(blocks_.at(by_oldest_.begin()->second).read().view(), visit);
}

void ParkedTriggers::save(Snapshot& snapshot) {
  if (!is_unsaved_) return;
  for (const auto& [delay, number] : std::exchange(open_, {})) store(blocks_[number]);
  count();
  is_unsaved_ = false;
  std::vector<NumberedStreams::Entry> entries;
  entries.reserve(blocks_.size());
  for (const auto& [number, block] : blocks_) entries.push_back({block.stored});
  const std::shared_ptr<MemoryBudget>& budget = topology_.options.memory;
  streams_.save(snapshot, entries, budget ? budget->scratch() : nullptr);
}

void ParkedTriggers::restore(const SavedState& saved, const std::function<void(ParkedBatch&)>& visit) {
  streams_.restore(saved, [&](const std::string& name, std::string_view /*note*/) {
    saved.read(name, [&](std::string_view block) { for_each_parked(block, visit); });
  });
}

}  // namespace tidegate
