// The targets for what the actors read: records, and their own state. What is restored is then put to use,
// since that is where a false value does harm.
#include "actors/correct/correction_line.hpp"
#include "actors/feature/group_shard.hpp"
#include "actors/output/change_merger.hpp"
#include "actors/source/source_partition.hpp"
#include "actors/trigger/router.hpp"
#include "formats/framer.hpp"
#include "formats/input_formats.hpp"
#include "formats/missing_field_detector.hpp"
#include "runtime/finalize/notifications.hpp"
#include "storage/aggregate/aggregator.hpp"
#include "storage/history/row_table.hpp"
#include "storage/history/text_revision.hpp"
#include "storage/upgrade/format1_rows.hpp"
#include "tests/fuzz/sample_pipeline.hpp"
#include "tests/fuzz/saved_stream.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

constexpr ArrivalTime today = ArrivalTime{0} + std::chrono::days{20'000};

std::shared_ptr<const Progress> end_of_source() {
  return std::make_shared<const Progress>(Progress{.reader = {.ended = true}});
}

RoutedChunk deliver(std::size_t source, PartitionState state, Chunk chunk) {
  const Topology& topology = sample_topology();
  const std::size_t features = topology.plan.features.size();
  const SourceSchema schema(topology, source);
  SourcePartition partition(topology, schema, 0, std::move(state),
                            std::vector<Position>(topology.row_sets.size()));
  SourceBatch batch = schema.evaluate(schema.make_decoder().decode(std::move(chunk)), 0);
  RoutedChunk routed = partition.process(batch, {.read_at = today,
                                                 .date = today,
                                                 .horizons = std::vector<EventTime>(features),
                                                 .receipt = std::make_shared<ChunkReceipt>()});
  Snapshot snapshot;
  partition.save(snapshot);
  Unpacker in(snapshot.back().blocks.at(0).view());
  require(accepts([&] { PartitionState::unpack(in); }), "what is saved reads back");
  return routed;
}

/// The first line names a source, and the rest is its file.
void fuzz_records(std::string_view input) {
  const std::vector<SourcePlan>& sources = sample_topology().plan.sources;
  const std::size_t number = index_of(sources, take_part(input));
  if (number == sources.size()) return;
  const SourcePlan& source = sources[number];
  Framing framing{.format = source.format.value_or(Format::jsonl),
                  .warn = [](const std::string& /*warning*/) {}};
  framing.source = source;
  Bytes file(input);
  Chunk chunk;
  if (!accepts([&] { chunk = make_framer(framing)->frame(file, true); })) return;

  MissingFieldDetector watch(source);
  watch.look(chunk);
  watch.report_missing();
  const FinalizePlan table{.partition = {std::chrono::hours{1}}};
  Notifications(source, table, {}).read(0, chunk, today);
  const RoutedChunk routed = deliver(number, {}, std::move(chunk));
  FieldReader reader;
  for (std::string_view lines : {routed.late.lines(), routed.rejects.lines()}) {
    while (!lines.empty())
      require(reader.read(take_part(lines)) == nullptr, "the JSON that is made is valid");
  }
}

void fuzz_partition(std::string_view input) {
  accepts([&] {
    Unpacker in(input);
    deliver(index_of(sample_topology().plan.sources, "prices"), PartitionState::unpack(in), {});
  });
}

void fuzz_dedup(std::string_view input) {
  const auto fresh = [] { return DedupMemory("dedup/0/review", std::chrono::hours{1}, true); };
  DedupMemory memory = fresh();
  if (!accepts([&] { memory.restore(SavedStream("dedup/0/review", blocks_of(input))); })) return;
  memory.add("released", EventTime{0}, EventTime{0});
  Snapshot snapshot;
  memory.save(snapshot);
  fresh().restore(SavedStream(snapshot.at(0)));
}

void fuzz_log_order(std::string_view input) {
  const std::string name = "log_order/0/orders";
  LogOrder order(name, true);
  if (!accepts([&] { order.restore(SavedStream(name, blocks_of(input))); })) return;
  Stamp stamp{.time = {0}};
  order.place("1", order.slice_of_delete("1", "").value_or(""), LogOrder::Revision::absent, {}, stamp);
  require(stamp.time >= EventTime{0}, "a change is never moved back in time");
  Snapshot snapshot;
  order.save(snapshot);
  LogOrder(name, true).restore(SavedStream(snapshot.at(0)));
}

void fuzz_revision_ties(std::string_view input) {
  const std::string name = "revision_ties/0/orders";
  RevisionTies ties(name, true);
  if (!accepts([&] { ties.restore(SavedStream(name, blocks_of(input))); })) return;
  ties.rank("1", {0}, "b", revision_of_text("b"), {});
  ties.start_anew();
  Snapshot snapshot;
  ties.save(snapshot);
  RevisionTies(name, true).restore(SavedStream(snapshot.at(0)));
}

void hold_again(const std::vector<SavedBatch>& batches) {
  Router router(sample_topology(), 0);
  if (!accepts([&] { router.restore(0, batches, today); })) return;
  router.tick(today);
  router.settle();
  Snapshot snapshot;
  router.save(snapshot);
  std::size_t held = 0;
  for (const SavedBatch& batch : read_held(SavedStream(snapshot.at(0)), "held/0/review"))
    held += batch.triggers.size();
  require(held == router.status().held, "what is saved reads back");
}

void fuzz_held(std::string_view input) {
  std::vector<SavedBatch> batches;
  if (!accepts([&] { batches = read_held(SavedStream("held", blocks_of(input)), "held"); })) return;
  hold_again(batches);
  // Only recorded traffic keeps its answers.
  for (SavedBatch& batch : batches) {
    for (SavedTrigger& trigger : batch.triggers) trigger.answers = {};
  }
  hold_again(batches);
}

/// The folded rows of a column with squares, one of values and a distinct one.
void fuzz_folded(std::string_view input) {
  Summary rows(std::vector<AccumulatorPlan>{{.use = ColumnUse::sum, .has_squares = true},
                                            {.use = ColumnUse::value, .limit = 3},
                                            {.use = ColumnUse::distinct, .limit = 3}});
  Unpacker in(input);
  if (!accepts([&] { rows.unpack(in); })) return;
  Bytes spare;
  rows.columns[0]->finish(AggregateCall({.function = AggregateFunction::stddev}), spare);
  rows.columns[1]->finish(AggregateCall({.function = AggregateFunction::last, .parameter = "3"}), spare);
  Packer out(spare);
  rows.pack(out);
}

/// The input's first line names the feature, and the rest is its stream of this kind.
Target feature_target(std::string name, std::string_view kind,
                      void (*restore)(std::size_t feature, const SavedState& saved)) {
  return {std::move(name), [kind, restore](std::string_view input) {
            const std::vector<FeaturePlan>& features = sample_topology().plan.features;
            const std::string_view owner = take_part(input);
            const std::size_t feature = index_of(features, owner);
            if (feature == features.size()) return;
            accepts([&] { restore(feature, SavedStream(stream::name(kind, 0, owner), blocks_of(input))); });
          }};
}

void restore_shard(std::size_t feature, const SavedState& saved) {
  const Topology& topology = sample_topology();
  GroupShard group(topology, topology.row_set_of(feature).group, 0);
  RowSetShard& rows = group.row_set(topology.features[feature].row_set);
  rows.start_partition({});
  rows.restore(saved);
  for (FeatureShard& member : rows.features()) {
    member.corrector()->set_clock(today);
    member.corrector()->restore(saved, {});
  }
  History& history = rows.store().history();
  std::vector<std::pair<std::string, EventTime>> reads;
  history.save([&](const RowView& row) { reads.emplace_back(row.key, row.stamp.visible); });
  Bytes values;
  for (const auto& [key, time] : reads)
    history.read_json(feature, hash_text(key), key, view_at(topology.plan.features[feature], time), values);
  RowBatch last;
  last.progress = end_of_source();
  rows.apply(last);
  for (auto& [published, changes] : group.outbox().changes)
    ChangeMerger(topology, published, {}).add(std::move(changes));
  Snapshot snapshot;
  rows.save(snapshot, EventTime::min(), true);
}

void restore_answers(std::size_t feature, const SavedState& saved) {
  OutputBatch lines;
  for (const KeptAnswer& answer : KeptAnswers(sample_topology(), feature, 0).restore(saved))
    write_correction(sample_topology(), answer, answer.value, lines);
  restore_shard(feature, saved);
}

void restore_table(std::size_t feature, const SavedState& saved) {
  RowTable table(sample_topology(), sample_topology().features[feature].row_set);
  table.restore(saved);
  table.for_each_later_delete(table, {}, [](const RowView& /*row*/) {});
  table.compact(EventTime::max());
  Snapshot snapshot;
  table.save(snapshot);
}

/// A journal of format 1 as the log that it becomes.
SavedStream upgraded(std::size_t feature, const SavedState& saved, bool is_table) {
  const FeaturePlan& plan = sample_topology().plan.features[feature];
  Format1Rows old(plan);
  PackedRows rows;
  saved.read(stream::name(is_table ? "table" : "rows", 0, plan.name), [&](std::string_view block) {
    for (Unpacker in(block); !in.done();) rows.add(is_table ? old.next_tracked(in) : old.next(in));
  });
  return SavedStream(StreamWrite{stream::name(is_table ? stream::table_log : stream::rows_log, 0, plan.name),
                                 true, rows.take_blocks()});
}

void upgrade_shard(std::size_t feature, const SavedState& saved) {
  restore_shard(feature, upgraded(feature, saved, false));
}

void upgrade_table(std::size_t feature, const SavedState& saved) {
  restore_table(feature, upgraded(feature, saved, true));
}

/// The first block is a feature's marks, and the others are changes that wait.
void fuzz_published(std::string_view input) {
  const std::vector<std::string> blocks = blocks_of(input);
  accepts([&] {
    Unpacker in(blocks.front());
    ChangeMerger merger(sample_topology(), index_of(sample_topology().plan.features, "price"),
                        PublishedMarks::unpack(in));
    merger.restore(SavedStream("published/1/price", {blocks.begin() + 1, blocks.end()}));
    Snapshot snapshot;
    merger.save(snapshot);
    merger.add({.progress = end_of_source()});
  });
}

}  // namespace

std::vector<Target> gate_targets() {
  return {{"records", fuzz_records},
          {"partition", fuzz_partition},
          {"dedup", fuzz_dedup},
          {"log_order", fuzz_log_order},
          {"revision_ties", fuzz_revision_ties},
          {"held", fuzz_held},
          {"folded", fuzz_folded},
          {"published", fuzz_published},
          feature_target("answers", stream::answers, restore_answers),
          feature_target("log", stream::rows_log, restore_shard),
          feature_target("history", "rows", upgrade_shard),
          feature_target("feed", stream::feed, restore_shard),
          feature_target("table_log", stream::table_log, restore_table),
          feature_target("table", "table", upgrade_table)};
}

}  // namespace tidegate::fuzz
