#include "actors/trigger/trial.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <limits>

#include "base/json.hpp"
#include "plan/derived_sources.hpp"

namespace tidegate {
namespace {

/// The event has no place in a log, and a default id would be that place.
std::string without_place(std::string_view line, const TriggerPlan& trigger) {
  constexpr std::string_view partition = R"(","partition":)";
  const std::size_t end_of_id = line.find(partition);
  const std::string start = trigger.id.empty()
                                ? fmt::format(R"({{"trigger":{},"id":null)", json_string(trigger.name))
                                : std::string(line.substr(0, end_of_id + 1));
  return fmt::format(R"({},"partition":null,"position":null{})", start,
                     line.substr(line.find(R"(,"time":)", end_of_id)));
}

}  // namespace

SourceBatch TrialReader::read(const TrialRecord& record) {
  // It comes after every record of its time.
  constexpr std::size_t last_partition = std::numeric_limits<std::int32_t>::max();
  Source& source = of(record.source);
  Chunk chunk;
  chunk.frames.push_back({.position = {0},
                          .text = chunk.bytes.append(record.json),
                          .is_degraded = record.is_degraded,
                          .time = record.time});
  // Only a change of the log has a revision, which `snapshot_put` does without.
  const bool is_change = source.schema.plan().format == Format::debezium && !source.schema.plan().from;
  if (is_change) chunk.frames.back().change = ChangeKind::snapshot_put;
  // No partition is listed for its slice.
  if (!source.schema.plan().slices.empty()) chunk.frames.back().position = history_end;
  SourceBatch batch = source.schema.evaluate(source.decoder.decode(std::move(chunk)), last_partition);
  batch.positions[0] = batch.records.frames[0].position = {0};
  if (is_change) batch.flags[0].can_trigger = true;
  return batch;
}

TrialRecord TrialDecider::admit(std::size_t trigger, std::string_view json, ArrivalTime date) {
  const std::optional<Json> event = Json::parse(json);
  if (!event || !event->is_object()) throw UsageError("the body must be one event, as a JSON object");
  TrialRecord record{
      root_source(topology_.plan, topology_.plan.triggers[trigger].source), event->dump(), {date.nanos}};
  const SourceBatch batch = reader_.read(record);
  if (std::string fault; !reader_.schema(record.source).reader().admits(batch, 0, {}, date, fault))
    throw UsageError("the event would be rejected: " + fault);
  record.time = batch.times[0];
  return record;
}

bool TrialDecider::can_be_resent(std::size_t source) const {
  const Plan& plan = topology_.plan;
  const auto has_dedup = [&](const TriggerPlan& trigger) {
    return trigger.source == source && trigger.dedup;
  };
  return plan.sources[source].changelog == Changelog::append &&
         (plan.sources[source].dedup || std::ranges::any_of(plan.triggers, has_dedup));
}

std::string TrialDecider::decide(std::size_t trigger, const TrialRecord& event, bool is_row,
                                 TrialAnswers& answers) {
  Work work{answers, answers.began(), is_row, {{event.source, event}}};
  const TriggerPlan& plan = topology_.plan.triggers[trigger];
  const std::optional<std::string> line = run(trigger, work);
  if (!line)
    throw UsageError(fmt::format(
        "the event is no trigger `{}`: it fails a `where`, or is a delete or a watermark", plan.name));
  return without_place(*line, plan);
}

const std::optional<TrialRecord>& TrialDecider::record_in(std::size_t source, Work& work) {
  const std::optional<std::size_t>& from = topology_.plan.sources[source].from;
  if (from && !work.records.contains(source)) run(*from, work);
  return work.records[source];
}

std::optional<TriggerBatch> TrialDecider::fire(std::size_t trigger, const TrialRecord& record) {
  const SourceBatch batch = reader_.read(record);
  const TriggerMaker& maker =
      *std::ranges::find(reader_.schema(record.source).trigger_makers(), trigger, &TriggerMaker::trigger);
  const SourceBatch::Flags flags = batch.flags[0];
  if (flags.is_faulty || flags.is_watermark || !flags.can_trigger || !maker.matches(batch, 0))
    return std::nullopt;
  if (maker.lacks_id(batch, 0))
    throw UsageError(fmt::format("the event would be rejected: its id `{}` is absent or null",
                                 topology_.plan.triggers[trigger].id));
  const TriggerMaker::Fired fired;
  return maker.make(batch, {&fired, 1});
}

std::optional<std::string> TrialDecider::run(std::size_t trigger, Work& work) {
  const TriggerPlan& plan = topology_.plan.triggers[trigger];
  const std::optional<TrialRecord>& record = record_in(plan.source, work);
  std::optional<TriggerBatch> batch = record ? fire(trigger, *record) : std::nullopt;
  if (!record || !batch) return std::nullopt;
  TrialRound round{.time = record->time};
  for (const Need& need :
       std::span(topology_.needs).subspan(topology_.first_need[trigger], plan.needs.size())) {
    if (!work.is_row || !(need.own_stream || need.own_stream_via_trigger) ||
        need.plan->upto == Upto::previous)
      continue;
    if (std::ranges::count(round.records, need.source, &TrialRecord::source) > 0) continue;
    if (const std::optional<TrialRecord>& own = record_in(need.source, work)) round.records.push_back(*own);
  }

  batch->read_at = work.began;
  router_.add(std::move(*batch), work.answers.now());
  RouterOutbox& outbox = router_.outbox();
  while (outbox.decisions.empty()) {
    ensure(!outbox.asks.empty() || !outbox.store_reads.empty(), "a trial waits for nothing");
    if (!outbox.asks.empty()) answer_asks(round, work);
    if (outbox.store_reads.empty()) continue;
    const AnswerBatch fetched = work.answers.read_stores(std::exchange(outbox.store_reads, {}));
    router_.answer(fetched, work.answers.now());
  }
  std::string line(outbox.decisions.lines());
  outbox = {};
  router_.settle();
  for (const DecidedEvents::Part& part : router_.decided_events().take()) {
    const Frame& frame = part.records.frames.front();
    for (const std::size_t source : router_.decided_events().sources_of(trigger))
      work.records[source] = {source, std::string(part.records.bytes[frame.text]), frame.time,
                              frame.is_degraded};
  }
  return line;
}

void TrialDecider::answer_asks(TrialRound round, Work& work) {
  std::vector<std::uint64_t> tickets;
  for (const auto& [shard, asks] : std::exchange(router_.outbox().asks, {})) {
    for (const std::uint32_t need : asks.needs) {
      for (std::size_t row = 0; row < asks.size(); ++row) {
        round.reads.push_back(
            {tickets.size(), need, std::string(asks.keys[row]), std::string(asks.match(row))});
        tickets.push_back(asks.tickets[row]);
      }
    }
  }
  const std::vector<TrialRead> reads = round.reads;
  ReplyBatch batch;
  for (const TrialAnswer& found : work.answers.read(std::move(round))) {
    const auto need = static_cast<std::uint32_t>(reads[found.number].need);
    Replies& replies = batch.needs.emplace_back(
        Replies{need,
                {1, tickets[found.number]},
                AnswerColumns(topology_.features[topology_.needs[need].plan->feature].width(), 1)});
    replies.answers.set(0, {{found.status, found.wait, found.has_values}, {}, found.as_of, found.watermark},
                        Bytes(found.cells).view());
  }
  router_.reply(batch, work.answers.now());
}

}  // namespace tidegate
