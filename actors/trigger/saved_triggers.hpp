#pragma once

#include <string>
#include <vector>

#include "actors/trigger/held_batch.hpp"
#include "base/pack.hpp"
#include "messages/snapshot.hpp"
#include "storage/history/erased_values.hpp"

namespace tidegate {

/// A held trigger as a snapshot has it.
struct SavedTrigger {
  EventTime time;
  Position position;
  bool expired = false;
  std::string id;
  Bytes event;
  /// For each need that it had then, with its values as JSON.
  std::vector<std::pair<Answer, std::string>> answers;
  TriggerBatch::Marks marks;
};

struct SavedBatch {
  std::size_t partition = 0;
  ArrivalTime read_at;
  std::vector<SavedTrigger> triggers;

  /// How many of them have one of these values in their events.
  std::size_t count_erased(const ErasedValues& erased) const;
};

/// Writes some triggers of a batch, but not how many they are.
void pack_triggers(const Plan& plan, const HeldBatch& held, SelectionView rows, Packer& out);
SavedBatch unpack_batch(Unpacker& in, std::uint64_t count);

/// Adds the marks that do not follow from the events to a batch that was made of them.
void restore_marks(const SavedBatch& saved, TriggerBatch& batch);

/// The same stream without the entries that later ones have replaced.
StreamWrite without_released(const SavedState& saved, const std::string& stream);

/// Reads back what one Ledger saved.
std::vector<SavedBatch> read_held(const SavedState& saved, const std::string& stream);

}  // namespace tidegate
