#include "runtime/feed/feeder.hpp"

#include "base/log.hpp"
#include "plan/derived_sources.hpp"
#include "runtime/feed/history_reader.hpp"

namespace tidegate {
namespace {

/// A chunk's answers and decisions take memory for each need, so triggers with many needs come in smaller
/// chunks.
std::size_t chunk_bytes_of(const Topology& topology, std::size_t source, std::size_t usual) {
  constexpr std::size_t usual_needs = 3;
  std::size_t needs = 0;
  for (const TriggerPlan& trigger : topology.plan.triggers)
    needs += root_source(topology.plan, trigger.source) == source ? trigger.needs.size() : 0;
  return std::max<std::size_t>(1, usual * usual_needs / std::max(needs, usual_needs));
}

}  // namespace

Feeder::Feeder(const Topology& topology, const Clock& clock, Gate& gate, SharedStatus& shared_status,
               FeederOptions options)
    : topology_(topology),
      clock_(clock),
      gate_(gate),
      shared_status_(shared_status),
      options_(options),
      date_(clock),
      pacer_(topology),
      by_source_(topology.plan.sources.size()),
      // A backfill's backlog lasts to the end, which is why it needs no key actors.
      has_backlogs_(options.paced && !(topology.options.backfill && topology.options.always_hold)) {
  for (const SourcePlan& source : topology.plan.sources) {
    sources_.emplace_back(source);
    resting_.emplace_back([this](InputPartition& partition) { on_rest_change(partition); });
    if (!source.max_delay || topology.options.backfill) continue;
    // This adds up to a fifth to the wait for a quiet partition.
    promise_period_ = std::min(
        promise_period_,
        std::clamp<Duration>(*source.max_delay / 5, std::chrono::milliseconds{5}, std::chrono::seconds{1}));
  }
  watch_fields_anew();
  status_.triggers.resize(topology.plan.triggers.size());
  status_.needs.resize(topology.needs.size());
}

void Feeder::watch_fields_anew() {
  field_watches_.clear();
  for (const SourcePlan& source : topology_.plan.sources) field_watches_.emplace_back(source);
}

void Feeder::replace_readers(std::size_t source, std::vector<std::unique_ptr<PartitionReader>> readers) {
  const auto known = readers.begin() + static_cast<std::ptrdiff_t>(partition_count(source));
  wake_all(source);
  resting_[source].forget_watch();
  for (InputPartition* partition : by_source_[source]) {
    partition->reader = in_place_of(*partition->reader, std::move(readers[partition->number]));
    partition->read_before = partition->last_read;
    partition->samples.clear();
    partition->promise_samples.clear();
  }
  wants_samples_ = true;
  add_new_partitions(source, {std::make_move_iterator(known), std::make_move_iterator(readers.end())});
}

void Feeder::add_partition(std::size_t source, std::unique_ptr<PartitionReader> reader,
                           const PartitionStart& start) {
  add_derived_partitions(source, reader != nullptr, start.first_watermarks);
  if (!reader) {
    const std::size_t number = partition_count(source);
    SourceProgress& progress = sources_[source].progress;
    if (number >= progress.partitions().size()) progress.advance({number, {}, start.watermarks});
    by_source_[source].push_back(nullptr);
    return;
  }
  InputPartition& partition = partitions_.emplace_back();
  partition.source = source;
  partition.paused = sources_[source].paused;
  partition.number = by_source_[source].size();
  partition.reader = std::move(reader);
  partition.greatest = start.greatest;
  // Only its first receipt tells whether old triggers are decided again.
  if (!descendants_of(topology_.plan, source).empty()) partition.redecided_until = EventTime::min();
  partition.read_before = partition.last_read = start.position;
  partition.last_record_at = partition.last_decoded_at = start.quiet_since;
  if (!has_backlogs_) partition.state.read_through = ArrivalTime::max();
  by_source_[source].push_back(&partition);
  sources_[source].progress.advance({partition.number, {}, start.watermarks});
  pacer_.note(partition);
  mark_changed(partition);
  wants_samples_ = is_awake_stale_ = true;
}

void Feeder::mark_changed(InputPartition& partition) {
  if (!std::exchange(partition.has_changed, true)) changed_.push_back(&partition);
}

void Feeder::mark_ended(InputPartition& partition) {
  if (!std::exchange(partition.state.ended, true)) ++ended_;
  is_awake_stale_ = true;
  pacer_.note(partition);
  mark_changed(partition);
}

void Feeder::on_rest_change(InputPartition& partition) {
  pacer_.note(partition);
  mark_changed(partition);
  is_awake_stale_ = true;
  wants_samples_ |= !partition.is_resting;
}

void Feeder::wake_all(std::size_t source) {
  for (InputPartition* partition : by_source_[source]) {
    if (partition != nullptr) resting_[source].wake(*partition);
  }
}

const std::vector<InputPartition*>& Feeder::awake() const {
  if (!std::exchange(is_awake_stale_, false)) return awake_;
  awake_.clear();
  for (const InputPartition& partition : partitions_) {
    if (!partition.is_resting && !partition.state.ended)
      awake_.push_back(by_source_[partition.source][partition.number]);
  }
  return awake_;
}

void Feeder::repeat_progress(std::size_t source) {
  for (InputPartition& partition : partitions_) {
    if (partition.source == source) mark_changed(partition);
  }
  deliver_progress();
}

void Feeder::add_derived_partitions(std::size_t root, bool is_local, const Watermarks& start) {
  for (const std::size_t source : descendants_of(topology_.plan, root)) {
    const std::size_t number = partition_count(source);
    SourceProgress& progress = sources_[source].progress;
    if (number >= progress.partitions().size()) progress.advance({number, {}, start});
    by_source_[source].push_back(is_local ? &derived_.emplace_back(InputPartition{source, number}) : nullptr);
    if (is_local) pacer_.note(derived_.back());
  }
}

bool Feeder::add_new_partitions(std::size_t source, std::vector<std::unique_ptr<PartitionReader>> readers) {
  if (readers.empty()) return false;
  drain();
  // A source that has ended has promised that nothing more will come.
  if (sources_[source].progress.ended()) return false;
  const Watermarks start = sources_[source].progress.watermarks();
  for (auto& reader : readers) {
    if (reader) {
      log_info("{} is the new partition {} of `{}`", reader->name(), partition_count(source),
               topology_.plan.sources[source].name);
    }
    gate_.add_partition(source, {.watermarks = start, .start = start});
    add_partition(source, std::move(reader),
                  {.quiet_since = clock_.now(), .watermarks = start, .first_watermarks = start});
    // One by one, since a partition that is known only by its gap would pull the watermark back.
    deliver_progress();
    drain();
  }
  return true;
}

bool Feeder::has_credit() const {
  return chunks_in_flight_ < options_.chunks_in_flight && !shared_status_.sink_is_behind();
}

void Feeder::apply_backpressure() {
  const bool is_on = has_backpressure_ || std::ranges::any_of(sources_, &SourceTotals::has_backpressure);
  if (!std::exchange(is_throttling_, is_on) && !is_on) return;
  for (InputPartition& partition : partitions_) {
    SourceTotals& source = sources_[partition.source];
    const bool was_throttled =
        std::exchange(partition.throttled, has_backpressure_ || source.has_backpressure);
    if (!was_throttled || partition.throttled) continue;
    source.resumed_at = clock_.now();
    wants_samples_ = true;
  }
}

void Feeder::read(InputPartition& partition) {
  // A partition's first chunks are small, since it may turn out to be far ahead of the others.
  const std::size_t probe_bytes = std::size_t{64} << 10U;
  const std::uint64_t consumed = partition.reader->consumed();
  const std::size_t bytes = chunk_bytes_of(topology_, partition.source, options_.chunk_bytes);
  // Of many, the very first only tells where each begins.
  constexpr std::size_t few_partitions = 32;
  const std::size_t first_bytes = partitions_.size() <= few_partitions           ? probe_bytes
                                  : partition.last_read == partition.read_before ? 256
                                                                                 : 4 * probe_bytes;
  Chunk chunk = partition.reader->read(partition.measured ? bytes : std::min(first_bytes, bytes));
  if (partition.reader->ended()) mark_ended(partition);
  partition.is_exhausted = chunk.frames.empty() && partition.reader->consumed() == consumed;
  if (partition.is_exhausted) exhausted_.push_back(&partition);
  if (partitions_.size() > few_partitions) track_fetches(partition);
  // A cursor may point a little before what was saved.
  chunk.frames.erase(chunk.frames.begin(),
                     std::find_if(chunk.frames.begin(), chunk.frames.end(), [&](const Frame& frame) {
                       return frame.position > partition.read_before;
                     }));
  if (log_level() <= LogLevel::warning) watch_fields(partition, chunk);
  if (chunk.frames.empty()) return;
  partition.last_read = chunk.frames.back().position;
  ++chunks_in_flight_;
  bytes_read_ += chunk.bytes.size();
  if (std::exchange(partition.assumed_greatest, {}).finite()) pacer_.note(partition);
  partition.bytes_in_flight += chunk.bytes.size() + 1;
  partition.state.idle = false;
  wants_samples_ |= pacer_.has_triggers(partition.source);
  round_.emplace_back(&partition, std::move(chunk));
}

void Feeder::watch_fields(const InputPartition& partition, const Chunk& chunk) {
  MissingFieldDetector& watch = field_watches_[partition.source];
  log_warnings(watch.look(chunk));
  if (!watch.misses_fields()) return;
  const auto has_ended = [](const InputPartition* one) { return one == nullptr || one->state.ended; };
  const GateOptions& options = topology_.options;
  // Recorded traffic runs on a virtual clock, so there the count of records decides.
  const bool is_time =
      !options.backfill && (options.recorded ? watch.has_seen_many() : watch.has_seen_enough(clock_.now()));
  if (is_time || std::ranges::all_of(by_source_[partition.source], has_ended))
    log_warnings(watch.report_missing());
}

void Feeder::feed() {
  if (promise_period_ != forever && topology_.options.recorded) promise_by_recorded_clock();
  for (InputPartition* partition : exhausted_) partition->is_exhausted = partition->is_resting;
  exhausted_.clear();
  if (options_.paced) {
    read_paced();
  } else {
    for (InputPartition& partition : partitions_) {
      while (!partition.is_exhausted && !partition.state.ended) read(partition);
    }
  }

  // The triggers just read must not be answered ahead of what their features' sources hold by now.
  const ArrivalTime now = clock_.now();
  for (auto& [partition, chunk] : round_) partition->last_record_at = now;
  if (!topology_.options.backfill) track_live(now);
  if (promise_period_ != forever && !topology_.options.recorded) track_promises(now);
  if (options_.paced) {
    const auto may_have_more = [](const InputPartition* partition) { return !partition->is_exhausted; };
    shared_status_.wake_on_receipts(topology_.options.backfill || all_ended() ||
                                    std::ranges::any_of(awake(), may_have_more) ||
                                    std::ranges::any_of(resting_, &RestingPartitions::is_waking));
  }
  deliver_all(now);
}

void Feeder::read_paced() {
  for (RestingPartitions& resting : resting_) resting.poll();
  apply_backpressure();
  if (pacer_.has_watches()) {
    for (InputPartition* partition : awake()) {
      if (has_credit() && pacer_.is_urgent(*partition)) read(*partition);
    }
  }
  for (InputPartition* partition = nullptr; has_credit() && (partition = pacer_.next()) != nullptr;)
    read(*partition);
}

void Feeder::deliver_progress() {
  deliver_all(clock_.now());
}

void Feeder::resend_all_progress() {
  wants_samples_ = true;
  for (InputPartition& partition : partitions_) mark_changed(partition);
}

void Feeder::set_paused(std::size_t source, bool paused) {
  sources_[source].paused = paused;
  wake_all(source);
  for (InputPartition& partition : partitions_) {
    if (partition.source == source) partition.paused = paused;
  }
}

void Feeder::end_all() {
  for (InputPartition& partition : partitions_) mark_ended(partition);
  for (MissingFieldDetector& watch : field_watches_) {
    if (watch.misses_fields()) log_warnings(watch.report_missing());
  }
  deliver_progress();
}

void Feeder::deliver_all(ArrivalTime now) {
  if (round_.empty() && changed_.empty()) return;
  const std::vector<EventTime> limits = horizons();
  for (auto next = round_.begin(); next != round_.end(); ++next) {
    InputPartition& partition = *next->first;
    // The reader's state describes all that it has read, so it goes with the partition's last chunk.
    const bool is_last =
        std::none_of(next + 1, round_.end(), [&](const auto& later) { return later.first == &partition; });
    if (is_last) partition.delivered_state = partition.state;
    partition.delivered_state.idle = partition.delivered_state.idle && is_last;
    partition.has_changed &= !is_last;
    deliver(partition, std::move(next->second), now, limits, is_last);
  }
  round_.clear();
  for (InputPartition* partition : changed_) {
    if (!std::exchange(partition->has_changed, false)) continue;
    partition->delivered_state = partition->state;
    deliver(*partition, {}, now, limits, /*is_last=*/true);
  }
  changed_.clear();
}

void Feeder::deliver(InputPartition& partition, Chunk chunk, ArrivalTime now,
                     const std::vector<EventTime>& horizons, bool is_last) {
  const bool has_records = !chunk.frames.empty();
  chunks_delivered_ += has_records || partition.delivered_state.ended ? 1 : 0;
  for (const auto& observe : chunk_observers) {
    if (has_records) observe(partition, chunk);
  }
  auto receipt = shared_status_.issue_receipt(partition.source, partition.number,
                                              partition.first_in_flight + partition.in_flight.size());
  partition.in_flight.push_back({has_records ? chunk.bytes.size() + 1 : 0, now});
  const EventTime promised = is_last ? std::exchange(partition.promised, {}) : EventTime{};
  if (promised.finite() && on_promise) on_promise(partition, {partition.last_read, promised});
  gate_.deliver({std::move(chunk),
                 {partition.delivered_state, now, date(), horizons, std::move(receipt), promised, paused_}});
}

}  // namespace tidegate
