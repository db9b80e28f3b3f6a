#include "cli/tune/disorder.hpp"

#include <map>
#include "actors/source/source_schema.hpp"
#include "base/text_map.hpp"
#include "cli/tune/whole_source.hpp"

namespace tidegate {
namespace {

/// Measures how far each record of one partition is behind the newest before it in its slice. It skips the
/// records that a run would reject, since those move no watermark.
class DisorderMeter {
 public:
  /// The schema must outlive it.
  DisorderMeter(const SourceSchema& schema, std::size_t partition, std::size_t most_slices)
      : schema_(schema), decoder_(schema.make_decoder()), partition_(partition), most_slices_(most_slices) {}

  void add(Chunk chunk, Tuning::Source& source, std::vector<Duration>& disorder) {
    SourceBatch batch = schema_.evaluate(decoder_.decode(std::move(chunk)), partition_);
    std::string unused;
    for (std::size_t row = 0; row < batch.size(); ++row) {
      schema_.reader().settle_repeated_hour(batch, row, greatest_, arrival_);
      arrival_ = std::max(arrival_, batch.arrival(row));
      if (!schema_.reader().admits(batch, row, arrival_.finite() ? arrival_ : ArrivalTime::max(), {}, unused))
        continue;
      greatest_ = std::max(greatest_, batch.times[row]);
      if (batch.flags[row].is_watermark) {
        ++source.watermark_records;
      } else if (counts(batch, row)) {
        EventTime& newest = newest_[batch.slice(row)];
        newest = std::max(newest, batch.times[row]);
        disorder.push_back(newest - batch.times[row]);
      }
    }
  }

 private:
  bool counts(const SourceBatch& batch, std::size_t row) const {
    const auto lacks_id = [&](const TriggerMaker& trigger) {
      return trigger.matches(batch, row) && trigger.lacks_id(batch, row);
    };
    if (batch.records.frames[row].change == ChangeKind::erase_old_key) return false;
    if (batch.flags[row].can_trigger && std::ranges::any_of(schema_.trigger_makers(), lacks_id)) return false;
    return newest_.size() < most_slices_ || newest_.contains(batch.slice(row));
  }

  const SourceSchema& schema_;
  RecordDecoder decoder_;
  std::size_t partition_;
  std::size_t most_slices_;
  ArrivalTime arrival_;
  EventTime greatest_;
  TextMap<EventTime> newest_;
};

}  // namespace

Tuning::Source measure_disorder(const Plan& plan, std::size_t source) {
  Tuning::Source measured;
  std::vector<Duration> disorder;
  const Topology topology(plan, {});
  const SourceSchema schema(topology, source);
  std::map<std::size_t, DisorderMeter> meters;
  read_whole_source(plan, source, [&](std::size_t partition, Chunk chunk) {
    meters.try_emplace(partition, schema, partition, plan.limits.slices)
        .first->second.add(std::move(chunk), measured, disorder);
  });
  measured.records = disorder.size();
  measured.disorder = DurationDistribution(std::move(disorder));
  return measured;
}

}  // namespace tidegate
