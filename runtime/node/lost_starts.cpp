#include "runtime/node/lost_starts.hpp"

#include <algorithm>
#include <thread>

#include "actors/source/record_scanner.hpp"
#include "base/stop_request.hpp"
#include "connectors/source_reader.hpp"
#include "runtime/feed/open_source.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {
namespace {

bool reaches_back_to_history(const SourcePlan& source, PartitionReader& reader) {
  constexpr std::size_t chunk_bytes = 4096;
  RecordScanner scanner(source);
  while (!reader.ended() && !is_stop_requested()) {
    const SourceBatch batch = scanner.read(reader.read(chunk_bytes), 0);
    for (std::size_t row = 0; row < batch.size(); ++row) {
      if (!batch.flags[row].is_faulty && !batch.flags[row].is_watermark)
        return batch.times[row] + source.out_of_order.value_or(Duration{0}) <= source.history.until;
    }
    if (batch.size() == 0) std::this_thread::sleep_for(std::chrono::milliseconds{2});
  }
  return false;
}

bool has_lost_start(const Plan& plan, const SourcePlan& source, const std::vector<std::string>& cursors) {
  if (source.kafka.empty()) return !std::ranges::all_of(cursors, can_rewind_fully);
  ReadOptions reading{.durable = true,
                      .record_bytes = plan.limits.record_bytes,
                      .kafka = plan.kafka,
                      .skip_gaps = true,
                      .accepts_lost_start = true};
  for (const std::string& cursor : cursors) reading.resume.push_back({cursor, true});
  const std::unique_ptr<SourceReader> topic = open_source(source, std::move(reading));
  return std::ranges::any_of(topic->discover(), [&](const auto& reader) {
    if (!source.history.until.finite()) return !can_rewind_fully(reader->cursor());
    return reader->gap() != LogGap::none && !reaches_back_to_history(source, *reader);
  });
}

}  // namespace

std::vector<std::string> mark_lost_starts(const Plan& plan, Manifest& saved) {
  const Redeployment rebuilding(saved, Manifest::describe(plan, {.shards = saved.shards}), can_rewind_fully);
  std::vector<std::string> names;
  for (const SourcePlan& source : plan.sources) {
    const auto known = saved.sources.find(source.name);
    if (known == saved.sources.end() || source.from || !rebuilding.rewinds(source.name)) continue;
    known->second.has_lost_start = has_lost_start(plan, source, known->second.cursors);
    if (known->second.has_lost_start) names.push_back(source.name);
  }
  return names;
}

}  // namespace tidegate
