#include "runtime/feed/feeder.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "formats/unmatched_filters.hpp"

namespace tidegate {
namespace {

void warn_of(const std::vector<std::string>& warnings) {
  for (const std::string& warning : warnings) log_warning("{}", warning);
}

}  // namespace

Feeder::Feeder(const Topology& topology, const Clock& clock, Gate& gate, Board& board, Feeding feeding)
    : topology_(topology),
      clock_(clock),
      gate_(gate),
      board_(board),
      feeding_(feeding),
      date_(clock),
      pacer_(topology),
      by_source_(topology.plan.sources.size()),
      // A backfill's backlog lasts to the end, which is why it needs no key actors.
      has_backlogs_(feeding.paced && !(topology.options.backfill && topology.options.always_hold)) {
  for (const SourcePlan& source : topology.plan.sources) {
    sources_.emplace_back(source);
    field_watches_.emplace_back(source);
  }
  status_.triggers.resize(topology.plan.triggers.size());
  status_.needs.resize(topology.needs.size());
}

void Feeder::add_lane(std::size_t source, std::unique_ptr<PartitionReader> reader, const LaneStart& start) {
  if (!reader) {
    const std::size_t number = partitions(source);
    SourceProgress& progress = sources_[source].progress;
    if (number >= progress.partitions().size()) progress.advance({number, {}, start.watermarks});
    by_source_[source].push_back(nullptr);
    return;
  }
  Lane& lane = lanes_.emplace_back();
  lane.source = source;
  lane.paused = sources_[source].paused;
  lane.number = by_source_[source].size();
  lane.reader = std::move(reader);
  lane.greatest = start.greatest;
  lane.read_before = start.position;
  lane.last_record_at = start.quiet_since;
  if (!has_backlogs_) lane.state.read_through = ArrivalTime::max();
  by_source_[source].push_back(&lane);
  sources_[source].progress.advance({lane.number, {}, start.watermarks});
  wants_samples_ = true;
}

void Feeder::collect() {
  board_.throw_if_failed();
  board_.take_receipts(receipts_);
  for (std::unique_ptr<Receipt>& receipt : receipts_) {
    // A receipt comes back empty only from an actor that has failed.
    if (!receipt->progress) board_.throw_if_failed();
    ensure(receipt->progress != nullptr, "a chunk was lost");
    Lane& lane = *by_source_[receipt->source][receipt->progress->partition];
    Lane::Sent& sent = lane.sent[receipt->sequence - lane.first_sent];
    sent.receipt = std::move(receipt);
    for (; !lane.sent.empty() && lane.sent.front().receipt; ++lane.first_sent) {
      count(lane, lane.sent.front());
      lane.sent.pop_front();
    }
  }
  // Only now: the status must cover the triggers of every receipt counted.
  board_.read_status(status_);
  pacer_.update(status_);
  if (!feeding_.paced) return;
  board_.wake_on_release(pacer_.is_at_limit());
  if (!pacer_.is_at_limit()) return;
  // Triggers may have been released just before the board was told to report that.
  board_.read_status(status_);
  pacer_.update(status_);
}

void Feeder::count(Lane& lane, const Lane::Sent& sent) {
  const Receipt& receipt = *sent.receipt;
  const EventTime before = pacer_.front(lane);
  lane.greatest = receipt.greatest;
  lane.watermark = std::max(lane.watermark, receipt.progress->watermarks.leading());
  const bool was_done = std::exchange(lane.done, receipt.progress->reader.ended);
  if (sent.bytes > 0) {
    --chunks_under_way_;
    lane.bytes_under_way -= sent.bytes;
    const EventTime after = pacer_.front(lane);
    lane.measured = before.finite() || !after.finite();
    lane.pace =
        before.finite() ? static_cast<double>((after - before).count()) / static_cast<double>(sent.bytes) : 0;
  }
  SourceTotals& totals = sources_[lane.source];
  totals.progress.advance(*receipt.progress);
  totals.has_used_records |= receipt.has_used_records;
  if (receipt.counts.rejected > 0) report_rejects(lane, receipt);
  totals.counts += receipt.counts;
  // A task sees only some of the partitions.
  if (lane.done && !was_done && !topology_.options.task &&
      std::ranges::all_of(by_source_[lane.source], &Lane::done))
    warn_of(unmatched_filters(topology_.plan, lane.source, totals.counts));
}

void Feeder::report_rejects(const Lane& lane, const Receipt& receipt) {
  const std::string& source = topology_.plan.sources[lane.source].name;
  std::uint64_t seen = sources_[lane.source].counts.rejected;
  const std::uint64_t total = seen + receipt.counts.rejected;
  // After the first few, only each further power of ten is worth a line.
  if (std::to_string(total).size() > std::to_string(seen).size() && seen >= Receipt::most_rejects) {
    log_warning("`{}` has had {} records rejected so far", source, total);
  }
  for (const Reject& reject : receipt.first_rejects) {
    const std::string message = fmt::format("{}:{}: rejected from `{}`: {}", lane.reader->name(),
                                            reject.position.value, source, reject.reason);
    if (topology_.options.strict) throw Failure(message + " (--strict)");
    if (seen++ < Receipt::most_rejects) log_warning("{}", message);
  }
}

bool Feeder::has_credit() const {
  return chunks_under_way_ < feeding_.chunks_in_flight && !board_.sink_is_behind();
}

void Feeder::apply_backpressure() {
  for (Lane& lane : lanes_) {
    SourceTotals& source = sources_[lane.source];
    const bool was_throttled = std::exchange(lane.throttled, has_backpressure_ || source.has_backpressure);
    if (!was_throttled || lane.throttled) continue;
    source.resumed_at = clock_.now();
    wants_samples_ = true;
  }
}

void Feeder::note_pause() {
  for (SourceTotals& source : sources_) source.resumed_at = clock_.now();
  wants_samples_ = true;
}

bool Feeder::is_catching_up(const Lane& lane) const {
  if (lane.done || lane.paused || lane.state.unreachable) return false;
  // At the hard limit, only timeouts can make room to read on.
  if (pacer_.has_triggers(lane.source) && status_.held >= topology_.plan.limits.held_triggers_hard)
    return false;
  const SourceTotals& source = sources_[lane.source];
  // By its receipts, since rows that are under way have answered nobody yet.
  return lane.throttled || source.progress.partitions()[lane.number].reader.read_through < source.resumed_at;
}

std::set<std::size_t> Feeder::postponed_triggers() const {
  std::set<std::size_t> triggers;
  for (const Need& need : topology_.needs) {
    const auto lags = [&](const Lane* lane) { return lane != nullptr && is_catching_up(*lane); };
    if (std::ranges::any_of(by_source_[need.source], lags)) triggers.insert(need.trigger);
  }
  return triggers;
}

void Feeder::read(Lane& lane) {
  // A lane's first chunks are small, since it may turn out to be far ahead of the others.
  constexpr std::size_t probe_bytes = std::size_t{64} << 10U;
  const std::uint64_t consumed = lane.reader->consumed();
  Chunk chunk =
      lane.reader->read(lane.measured ? feeding_.chunk_bytes : std::min(probe_bytes, feeding_.chunk_bytes));
  if (lane.reader->ended()) lane.state.ended = lane.has_news = true;
  lane.dry = chunk.frames.empty() && lane.reader->consumed() == consumed;
  // A cursor may point a little before what was saved.
  chunk.frames.erase(chunk.frames.begin(),
                     std::find_if(chunk.frames.begin(), chunk.frames.end(),
                                  [&](const Frame& frame) { return frame.position > lane.read_before; }));
  if (log_level() <= LogLevel::warning) watch_fields(lane, chunk);
  if (chunk.frames.empty()) return;
  ++chunks_under_way_;
  lane.bytes_under_way += chunk.bytes.size() + 1;
  lane.state.idle = false;
  wants_samples_ |= pacer_.has_triggers(lane.source);
  round_.emplace_back(&lane, std::move(chunk));
}

void Feeder::watch_fields(const Lane& lane, const Chunk& chunk) {
  FieldWatch& watch = field_watches_[lane.source];
  warn_of(watch.look(chunk));
  if (!watch.misses_fields()) return;
  const auto has_ended = [](const Lane* one) { return one == nullptr || one->state.ended; };
  const GateOptions& options = topology_.options;
  // A recording ends, however long its clock says that it takes.
  const bool is_time =
      !options.backfill && (options.recorded ? watch.has_seen_many() : watch.has_seen_enough(clock_.now()));
  if (is_time || std::ranges::all_of(by_source_[lane.source], has_ended)) warn_of(watch.report_missing());
}

void Feeder::feed() {
  for (Lane& lane : lanes_) lane.dry = false;
  if (feeding_.paced) {
    apply_backpressure();
    for (Lane& lane : lanes_) {
      if (has_credit() && pacer_.is_urgent(lane)) read(lane);
    }
    for (Lane* lane = nullptr; has_credit() && (lane = pacer_.next(lanes_)) != nullptr;) read(*lane);
    const auto may_have_more = [](const Lane& lane) { return !lane.dry && !lane.state.ended; };
    board_.wake_on_receipts(all_ended() || std::ranges::any_of(lanes_, may_have_more));
  } else {
    for (Lane& lane : lanes_) {
      while (!lane.dry && !lane.state.ended) read(lane);
    }
  }

  // The triggers just read must not be answered ahead of what their features' sources hold by now.
  const ArrivalTime now = clock_.now();
  for (auto& [lane, chunk] : round_) lane->last_record_at = now;
  const bool take_samples = std::exchange(wants_samples_, false);
  for (Lane& lane : lanes_) {
    if (feeding_.paced && lane.dry && pacer_.has_triggers(lane.source)) report_if_quiet(lane, now);
    if (lane.state.ended || !pacer_.has_features(lane.source)) continue;
    if (has_backlogs_ && !topology_.options.backfill) note_backlog(lane, now, take_samples);
    if (!topology_.options.backfill) note_idleness(lane, now);
  }
  deliver_all(now);
}

void Feeder::note_backlog(Lane& lane, ArrivalTime now, bool take_sample) {
  const bool unreachable = !lane.reader->is_reachable();
  lane.has_news |= std::exchange(lane.state.unreachable, unreachable) != unreachable;
  if (take_sample) {
    // Dropping a sample only makes its triggers wait for the next.
    constexpr std::size_t most_samples = 4096;
    const std::uint64_t available = lane.reader->available();
    const bool supersedes = !lane.samples.empty() && lane.samples.back().available == available;
    if (supersedes || lane.samples.size() == most_samples) lane.samples.pop_back();
    lane.samples.push_back({now, available});
  }
  for (; !lane.samples.empty() && lane.samples.front().available <= lane.reader->consumed();
       lane.samples.pop_front()) {
    lane.state.read_through = lane.samples.front().at;
    lane.has_news = true;
  }
}

void Feeder::report_if_quiet(Lane& lane, ArrivalTime now) const {
  constexpr Duration long_quiet = std::chrono::hours{1};
  const bool quiet = !lane.state.ended && now > lane.last_record_at + long_quiet;
  if (std::exchange(lane.reported_quiet, quiet) || !quiet) return;
  log_warning("{} has had no trigger for an hour; until it has, the history that it may need is not pruned",
              lane.reader->name());
}

void Feeder::note_idleness(Lane& lane, ArrivalTime now) {
  if (now < lane.last_record_at + topology_.plan.sources[lane.source].idle_after) return;
  // A lane that was not read in this round may be paused, not quiet.
  const bool idle = !lane.paused && lane.reader->is_drained(lane.dry);
  lane.has_news |= idle != lane.state.idle;
  lane.state.idle = idle;
}

void Feeder::announce() {
  deliver_all(clock_.now());
}

void Feeder::report_anew() {
  wants_samples_ = true;
  for (Lane& lane : lanes_) lane.has_news = true;
}

void Feeder::set_paused(std::size_t source, bool paused) {
  sources_[source].paused = paused;
  for (Lane& lane : lanes_) {
    if (lane.source == source) lane.paused = paused;
  }
}

void Feeder::end_all() {
  for (Lane& lane : lanes_) lane.state.ended = lane.has_news = true;
  for (FieldWatch& watch : field_watches_) {
    if (watch.misses_fields()) warn_of(watch.report_missing());
  }
  announce();
}

void Feeder::deliver_all(ArrivalTime now) {
  const auto has_news = [](const Lane& lane) { return lane.has_news; };
  if (round_.empty() && std::none_of(lanes_.begin(), lanes_.end(), has_news)) return;
  const std::vector<EventTime> limits = horizons();
  for (auto next = round_.begin(); next != round_.end(); ++next) {
    Lane& lane = *next->first;
    // The reader's news is about all that it has read, so it goes with the lane's last chunk.
    const bool is_last =
        std::none_of(next + 1, round_.end(), [&](const auto& later) { return later.first == &lane; });
    if (is_last) lane.told = lane.state;
    lane.told.idle = lane.told.idle && is_last;
    lane.has_news &= !is_last;
    deliver(lane, std::move(next->second), now, limits);
  }
  round_.clear();
  for (Lane& lane : lanes_) {
    if (!std::exchange(lane.has_news, false)) continue;
    lane.told = lane.state;
    deliver(lane, {}, now, limits);
  }
}

void Feeder::deliver(Lane& lane, Chunk chunk, ArrivalTime now, const std::vector<EventTime>& horizons) {
  const bool has_records = !chunk.frames.empty();
  chunks_delivered_ += has_records || lane.told.ended ? 1 : 0;
  if (has_records && on_chunk) on_chunk(lane, chunk);
  auto receipt = board_.issue_receipt(lane.source, lane.first_sent + lane.sent.size());
  lane.sent.push_back({has_records ? chunk.bytes.size() + 1 : 0});
  gate_.deliver(lane.source, lane.number,
                {std::move(chunk), lane.told, now, date(), horizons, std::move(receipt)});
}

bool Feeder::all_ended() const {
  return std::all_of(lanes_.begin(), lanes_.end(), [](const Lane& lane) { return lane.state.ended; });
}

ArrivalTime Feeder::next_idle() const {
  ArrivalTime next = ArrivalTime::max();
  const ArrivalTime now = clock_.now();
  for (const Lane& lane : lanes_) {
    if (lane.state.idle || lane.state.ended || !pacer_.has_features(lane.source)) continue;
    const ArrivalTime idle_at = lane.last_record_at + topology_.plan.sources[lane.source].idle_after;
    if (idle_at > now) next = std::min(next, idle_at);
  }
  return next;
}

}  // namespace tidegate
