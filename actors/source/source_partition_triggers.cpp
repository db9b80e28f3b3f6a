// How the records of a partition become triggers.
#include <algorithm>

#include "actors/source/source_partition.hpp"

namespace tidegate {
namespace {

void mark_silent(TriggerBatch& batch, const std::vector<Position>& silent) {
  for (std::size_t row = 0; row < batch.size(); ++row)
    batch.marks_to_set(row).is_silent = std::ranges::binary_search(silent, batch.positions[row]);
}

}  // namespace

[[gnu::always_inline]] inline void SourcePartition::add_fired(TriggerState& trigger, const SourceBatch& batch,
                                                              std::size_t row, bool is_expired) {
  const GateOptions& options = topology_.options;
  // In a cluster, a trigger is held by the task that read it.
  auto& fired =
      trigger.fired[options.task ? *options.task
                                 : shard_of(trigger.maker->key_hash(batch, row, spare_), options.shards)];
  if (fired.empty()) fired.reserve(batch.size() * 9 / 8 / options.shards);
  fired.push_back({static_cast<std::uint32_t>(row), is_expired, late_until_});
}

void SourcePartition::fire_ordinary(std::size_t begin, std::size_t end, Work& work) {
  const SourceBatch& batch = work.batch;
  for (TriggerState& trigger : triggers_) {
    if (trigger.feeds) note_firings(trigger, begin, end, work);
    for (std::size_t row = begin; row < end; ++row) {
      if (!trigger.maker->matches(batch, row)) continue;
      trigger.has_matched = true;
      add_fired(trigger, batch, row, /*is_expired=*/false);
    }
  }
}

void SourcePartition::note_firings(const TriggerState& trigger, std::size_t begin, std::size_t end,
                                   Work& work) const {
  const SourceBatch& batch = work.batch;
  EventTime greatest = state_.greatest;
  for (std::size_t row = begin; row < end; greatest = std::max(greatest, batch.times[row++])) {
    if (!trigger.maker->matches(batch, row)) continue;
    work.routed.firings.push_back(
        {trigger.maker->trigger(), batch.positions[row], {}, {batch.times[row], greatest, late_until_}});
  }
}

bool SourcePartition::fire_all(std::size_t row, const Placement& placement, Work& work) {
  const SourceBatch& batch = work.batch;
  const SourceBatch::Flags flags = batch.flags[row];
  const bool is_row = placement.is_row;
  const std::string* unusable_key = nullptr;
  std::string trigger_flaw;
  for (TriggerState& trigger : triggers_) {
    const bool has_fired = trigger.matches && fire(trigger, row, placement, work);
    if (!flags.may_be_flawed || !flags.can_trigger || has_fired != trigger.matches) continue;
    if (trigger_flaw.empty()) trigger_flaw = trigger.maker->flaws().describe(batch, row);
    if (const std::string* name = has_fired ? trigger.maker->find_unusable_key(batch, row) : nullptr)
      unusable_key = name;
  }
  if (!flags.may_be_flawed || !placement.is_new) return true;
  const std::string flaw = unusable_key != nullptr ? KeyShape::describe(*unusable_key)
                           : !trigger_flaw.empty() ? trigger_flaw
                           : is_row                ? find_row_flaw(batch, row)
                                                   : std::string();
  return flaw.empty() || reject(row, "it is used, but " + flaw, work, /*is_used=*/true);
}

bool SourcePartition::fire(TriggerState& trigger, std::size_t row, const Placement& placement, Work& work) {
  const SourceBatch& batch = work.batch;
  const Position position = batch.positions[row];
  const bool has_output = is_wanted(trigger, row, placement, work);
  const bool feeds = trigger.feeds && trigger.repeat == DedupMemory::Repeat::none &&
                     (placement.is_new || source_.from || position > trigger.fed_through);
  if (!has_output && !feeds) return false;
  add_fired(trigger, batch, row, batch.times[row] < placement.greatest - trigger.plan.expire_after);
  if (!has_output) trigger.silent.push_back(position);
  if (feeds)
    work.routed.firings.push_back(
        {trigger.maker->trigger(), position, std::string(batch.slice(row)), placement});
  return has_output;
}

bool SourcePartition::is_wanted(const TriggerState& trigger, std::size_t row, const Placement& placement,
                                Work& work) {
  const EventTime time = work.batch.times[row];
  const GateOptions& options = topology_.options;
  if (!placement.is_new || time < options.from || time >= options.to) return false;
  const Position position = work.batch.positions[row];
  if (time < trigger.plan.start || position <= trigger.started_after ||
      (options.is_live && position <= history_end))
    return false;
  if (trigger.repeat != DedupMemory::Repeat::none) {
    ++work.counts().duplicates;
    counters_.duplicates.add(trigger.maker->trigger(), 1);
    return false;
  }
  return trigger.released == nullptr || !std::ranges::binary_search(*trigger.released, position);
}

bool SourcePartition::is_resent(const SourceBatch& batch, std::size_t row, bool is_new) {
  bool resent = false;
  for (TriggerState& trigger : triggers_) {
    if (!trigger.matches || !trigger.dedup) continue;
    trigger.repeat = trigger.dedup->add(trigger.maker->id(batch, row, spare_), batch.times[row],
                                        is_new ? state_.greatest : state_.greatest_read, is_new);
    resent |= trigger.repeat == DedupMemory::Repeat::same_time;
  }
  return resent && source_.changelog == Changelog::append;
}

void SourcePartition::fire_again_after(std::size_t trigger, Position position) {
  for (TriggerState& state : triggers_) {
    if (state.maker->trigger() == trigger) state.fed_through = std::min(state.fed_through, position);
  }
}

void SourcePartition::route_triggers(Work& work) {
  for (TriggerState& trigger : triggers_) {
    for (std::size_t shard = 0; shard < trigger.fired.size(); ++shard) {
      if (trigger.fired[shard].empty()) continue;
      TriggerBatch made = trigger.maker->make(work.batch, std::exchange(trigger.fired[shard], {}));
      made.read_at = work.context.read_at;
      made.paused = work.context.paused;
      made.credit = work.context.receipt;
      if (!trigger.silent.empty()) mark_silent(made, trigger.silent);
      work.routed.triggers.push_back({shard, std::move(made)});
    }
    trigger.silent.clear();
  }
}

}  // namespace tidegate
