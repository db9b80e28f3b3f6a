#include "actors/trigger/ledger.hpp"

#include <algorithm>

#include "actors/trigger/saved_triggers.hpp"

namespace tidegate {

Ledger::Ledger(const Topology& topology, std::size_t trigger, std::size_t shard)
    : topology_(topology),
      needs_(NeedRange::of_trigger(topology, trigger)),
      durable_(topology.options.durable),
      keeps_oldest_exact_(!topology.plan.finalize.empty()),
      journal_(stream::name(stream::held, shard, topology.plan.triggers[trigger].name)) {
  // Tickets start again in every run, so an earlier run's entries cannot be amended.
  journal_.invalidate();
}

Ledger::Ledger(const Topology& topology, const Need& deferred)
    : topology_(topology),
      needs_{static_cast<std::size_t>(&deferred - topology.needs.data()), 1},
      durable_(false),
      keeps_oldest_exact_(false),
      journal_("") {}

HeldBatch& Ledger::add(TriggerBatch batch, Buffer<HeldBatch::Parent> parents) {
  auto held =
      std::make_unique<HeldBatch>(topology_, needs_, std::move(batch), next_ticket_, std::move(parents));
  last_touched_ = held.get();
  touched_.push_back(next_ticket_);
  oldest_.insert(held->oldest());
  batches_.emplace_hint(batches_.end(), next_ticket_, std::move(held));
  next_ticket_ += last_touched_->size();
  held_ += last_touched_->size();
  return *last_touched_;
}

Ledger::Entry Ledger::search(std::uint64_t ticket, bool to_change) {
  auto found = batches_.upper_bound(ticket);
  if (found == batches_.begin()) return {};
  HeldBatch* batch = (--found)->second.get();
  const std::size_t index = batch->index_of(ticket);
  if (index == batch->size()) return {};
  if (to_change) {
    last_touched_ = batch;
    touched_.push_back(found->first);
  }
  return {batch, index};
}

void Ledger::tidy() {
  for (const std::uint64_t first_ticket : touched_) {
    const auto found = batches_.find(first_ticket);
    if (found == batches_.end()) continue;
    if (durable_ && first_ticket < saved_before_) unsaved_.insert(first_ticket);
    HeldBatch& batch = *found->second;
    if (batch.held() > 0 && !batch.is_sparse() && !keeps_oldest_exact_) continue;
    oldest_.erase(oldest_.find(batch.oldest()));
    if (batch.held() == 0) {
      batches_.erase(found);
    } else {
      if (batch.is_sparse()) batch.compact();
      if (keeps_oldest_exact_) batch.find_oldest();
      oldest_.insert(batch.oldest());
    }
  }
  touched_.clear();
  last_touched_ = nullptr;
}

void Ledger::pack_batch(std::uint64_t first_ticket, const HeldBatch* batch) {
  const std::size_t count = batch == nullptr ? 0 : batch->held();
  Packer out = journal_.add(std::max<std::size_t>(count, 1));
  out.count(first_ticket).count(count);
  if (count == 0) return;
  Selection rows;
  for (std::uint32_t index = 0; index < batch->size(); ++index) {
    if (!batch->slot(index).released) rows.push_back(index);
  }
  pack_triggers(topology_.plan, *batch, rows, out);
}

void Ledger::save(Snapshot& snapshot) {
  const auto pack_from = [&](std::uint64_t ticket) {
    std::for_each(batches_.lower_bound(ticket), batches_.end(),
                  [&](const auto& entry) { pack_batch(entry.first, entry.second.get()); });
  };
  for (const std::uint64_t first_ticket : std::exchange(unsaved_, {})) {
    const auto found = batches_.find(first_ticket);
    pack_batch(first_ticket, found == batches_.end() ? nullptr : found->second.get());
  }
  pack_from(std::exchange(saved_before_, next_ticket_));
  journal_.flush(snapshot, held_, [&] { pack_from(0); });
}

}  // namespace tidegate
