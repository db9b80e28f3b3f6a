#include "cli/tune/disorder.hpp"

#include <poll.h>

#include "actors/source/record_reader.hpp"
#include "actors/source/selectors.hpp"
#include "base/text_map.hpp"
#include "runtime/feed/open_source.hpp"

namespace tidegate {
namespace {

/// Measures how far each record of one partition is behind the newest before it in its slice. It skips the
/// records that a run would reject, since those move no watermark.
class DisorderMeter {
 public:
  DisorderMeter(const Plan& plan, std::size_t source, std::size_t partition)
      : records_(plan.sources[source], partition), most_slices_(plan.limits.slices) {
    for (const TriggerPlan& trigger : plan.triggers) {
      if (trigger.source != source || trigger.id.empty()) continue;
      ids_.emplace_back(Filter(trigger.where, records_.fields()), records_.fields().want(trigger.id));
    }
  }

  void add(const Frame& frame, const Bytes& bytes, Tuning::Source& source, std::vector<Duration>& disorder) {
    const bool opened = records_.open(frame, bytes);
    arrival_ = std::max(arrival_, records_.arrival());
    Record record;
    if (!opened || !records_.read(frame, arrival_.finite() ? arrival_ : ArrivalTime::max(), true, record))
      return;
    if (record.is_watermark) {
      ++source.watermark_records;
      return;
    }
    if (frame.change == ChangeKind::erase_old_key || (record.can_trigger && lacks_id())) return;
    if (newest_.size() >= most_slices_ && !newest_.contains(record.slice)) return;
    EventTime& newest = newest_[record.slice];
    newest = std::max(newest, record.stamp.time);
    disorder.push_back(newest - record.stamp.time);
  }

 private:
  bool lacks_id() {
    const FieldReader& fields = records_.fields();
    return std::ranges::any_of(
        ids_, [&](auto& id) { return fields[id.second].empty() && id.first.passes(fields); });
  }

  RecordReader records_;
  std::size_t most_slices_;
  std::vector<std::pair<Filter, FieldId>> ids_;
  ArrivalTime arrival_;
  TextMap<EventTime> newest_;
};

}  // namespace

Tuning::Source measure_disorder(const Plan& plan, std::size_t source) {
  constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;
  constexpr int poll_timeout_ms = 100;
  Tuning::Source measured;
  std::vector<Duration> disorder;
  const auto input =
      open_source(plan.sources[source], {.record_bytes = plan.limits.record_bytes, .kafka = plan.kafka});
  const auto partitions = input->discover();
  for (std::size_t partition = 0; partition < partitions.size(); ++partition) {
    PartitionReader& reader = *partitions[partition];
    DisorderMeter meter(plan, source, partition);
    while (!reader.ended()) {
      const Chunk chunk = reader.read(chunk_bytes);
      for (const Frame& frame : chunk.frames) meter.add(frame, chunk.bytes, measured, disorder);
      pollfd readable{reader.descriptor(), POLLIN, 0};
      if (chunk.frames.empty() && !reader.ended() && readable.fd >= 0) ::poll(&readable, 1, poll_timeout_ms);
    }
  }
  measured.records = disorder.size();
  measured.disorder = DurationDistribution(std::move(disorder));
  return measured;
}

}  // namespace tidegate
