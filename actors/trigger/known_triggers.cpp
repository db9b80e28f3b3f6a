#include "actors/trigger/known_triggers.hpp"

#include <algorithm>
#include <utility>
#include <vector>

namespace tidegate {

KnownTriggerMaker::KnownTriggerMaker(const Topology& topology, std::size_t trigger)
    : trigger_(trigger),
      schema_(topology, topology.plan.triggers[trigger].source),
      decoder_(schema_.make_decoder()) {}

std::optional<TriggerBatch> KnownTriggerMaker::make(std::size_t partition,
                                                    std::span<const KnownTrigger> triggers) {
  Chunk events;
  std::vector<TriggerMaker::Fired> fired;
  std::vector<std::string_view> ids;
  for (const KnownTrigger& trigger : triggers) {
    fired.push_back({static_cast<std::uint32_t>(fired.size()), trigger.expired});
    ids.push_back(trigger.id);
    const std::size_t end = std::min(trigger.event.find('\0'), trigger.event.size());
    Frame& frame = events.frames.emplace_back(
        Frame{.position = trigger.position, .text = events.bytes.append(trigger.event.substr(0, end))});
    if (end < trigger.event.size()) frame.envelope = events.bytes.append(trigger.event.substr(end + 1));
  }
  SourceBatch batch = schema_.evaluate(decoder_.decode(std::move(events)), partition);
  for (std::size_t row = 0; row < triggers.size(); ++row) {
    if (batch.records.frames[row].reject_reason.size != 0) return std::nullopt;
    if (std::exchange(batch.times[row], triggers[row].time) != triggers[row].time)
      schema_.follow_time(batch, row);
  }
  return std::ranges::find(schema_.trigger_makers(), trigger_, &TriggerMaker::trigger)
      ->make(batch, fired, ids);
}

}  // namespace tidegate
