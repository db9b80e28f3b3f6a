#include "runtime/land/landing.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "messages/outputs.hpp"
#include "plan/destinations.hpp"
#include "runtime/feed/feeder.hpp"
#include "storage/checkpoint/manifest.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {
namespace {

std::string landing_stream() {
  return stream::name(stream::landing, 0, "tables");
}

/// A table that is new to a state lacks the rows that came of what the state has read.
EventTime rows_missed_before(const Topology& topology, const FinalizePlan& plan, const GateStart& gate) {
  if (plan.output >= output::first_feature)
    return gate.published[*plan.output - output::first_feature].latest() + Duration{1};
  EventTime latest;
  for (const std::size_t source : sources_behind(topology.plan, plan)) {
    for (const PartitionState& partition : gate.partitions[source])
      latest = std::max(latest, partition.greatest);
  }
  return latest + Duration{1};
}

}  // namespace

Landing::Landing(const Topology& topology, const Environment& environment, const Finalizer& finalizer,
                 const FinalizerStart& start, const GateStart& gate)
    : topology_(topology), environment_(environment), follows_(start.follow) {
  if (start.state != nullptr)
    start.state->read(landing_stream(), [&](std::string_view block) { saved_ = block; });
  auto saved = saved_.empty() ? std::vector<SavedLanding>() : unpacked<std::vector<SavedLanding>>(saved_);
  for (std::size_t index = 0; index < topology.plan.finalize.size(); ++index) {
    const FinalizePlan& plan = *topology.plan.finalize[index];
    if (!plan.has_whole_files() || (plan.output && !is_partitioned(topology.plan, *plan.output))) continue;
    Table& table =
        tables_.emplace_back(Table{index, plan, std::make_unique<RowCollector>(topology.plan, plan)});
    TableReporter* const report = finalizer.reporter(plan.name);
    if (report == nullptr) continue;
    auto old = std::ranges::find(saved, plan.destination(), &SavedLanding::destination);
    if (old == saved.end()) old = std::ranges::find(saved, plan.name, &SavedLanding::name);
    const bool has_skipped = start.manifest != nullptr && start.manifest->to < topology.options.to &&
                             plan.output < output::first_feature;
    const EventTime missed =
        old == saved.end() || has_skipped ? rows_missed_before(topology, plan, gate) : EventTime::min();
    if (missed.finite())
      log_info("`{}`: rows before {} did not go to {}, so their partitions are not whole there", plan.name,
               format_time(missed), plan.destination());
    table.own = std::make_unique<LandedTable>(topology, plan, environment, *report, settled_positions(gate),
                                              start, old == saved.end() ? nullptr : &*old,
                                              std::max(missed, first_row_time(topology, plan)));
    if (old != saved.end()) saved.erase(old);
    if (!topology.options.task) continue;
    table.oldest_held.resize(topology.options.shards);
    table.oldest_held[*topology.options.task] = EventTime::max();
  }
  for (const SavedLanding& gone : saved) {
    bool has_rows = false;
    for (std::uint64_t serial = gone.serial + 1 - std::min<std::uint64_t>(gone.serial, gone.sealed.size());
         serial <= gone.serial + 1; ++serial) {
      start.state->read(gone.rows_stream(serial), [&](std::string_view /*block*/) { has_rows = true; });
      removals_.push_back({gone.rows_stream(serial), true});
    }
    if (has_rows && !start.allow_loss && !topology.options.task) {
      throw Failure(
          fmt::format("the state holds rows that {} may not have yet, and no table goes there now. Start "
                      "once more with [finalize.{}] and stop, or pass {} to drop them.",
                      gone.destination, gone.name, state_loss_flag));
    }
  }
}

void Landing::start(Feeder& feeder, Gate& gate, std::function<bool(std::size_t source)> is_isolated,
                    const std::function<void(std::string)>& fail) {
  feeder_ = &feeder;
  gate_ = &gate;
  is_isolated_ = std::move(is_isolated);
  for (const Table& table : tables_) {
    if (!table.own) continue;
    feeder.chunk_observers.emplace_back(
        [&own = *table.own](const InputPartition& partition, const Chunk& chunk) {
          own.observe(partition.source, chunk);
        });
    table.own->start(fail);
  }
}

RecordWriter* Landing::writer(std::size_t output) const {
  for (const Table& table : tables_) {
    if (table.plan.output.value_or(landed_output(topology_.plan, table.index)) == output)
      return table.collector.get();
  }
  return nullptr;
}

void Landing::forward(Table& table) const {
  Bytes rows;
  for (const Bytes& block : table.collector->take_blocks()) rows.append(block.view());
  const TableSources sources(topology_, table.plan, {});
  if (rows.empty() && (table.plan.land || sources.is_feature())) return;
  Bytes note;
  Packer(note).time(sources.oldest_held(*feeder_)).text(rows.view());
  environment_.send_note(topology_.task_of_finalized(table.index), table.plan.name, note.view());
}

void Landing::receive(std::size_t sender, std::string_view name, std::string_view note) {
  const auto table =
      std::ranges::find_if(tables_, [&](const Table& one) { return one.own && one.plan.name == name; });
  // The pipeline has changed since it was sent.
  if (table == tables_.end()) return;
  Unpacker in(note);
  table->oldest_held[sender] = in.event_time();
  Bytes rows(in.text());
  // Whoever can write to the inbox may have made these, and a table trusts its rows to be JSON.
  FieldReader validator;
  for_each_table_row(rows.view(), [&](const TableRow& row) {
    if (validator.read(row.text) != nullptr || row.kind == TableRow::Kind::stored ||
        (row.kind != TableRow::Kind::types && !row.time.finite()))
      throw Failure(fmt::format("a row for `{}` in the inbox is not as tidegate wrote it", name));
  });
  table->own->add(std::move(rows));
}

void Landing::replace(std::size_t source, const RowReplacement& replacement,
                      std::map<std::size_t, std::vector<Bytes>> rows) {
  for (const Table& table : tables_) {
    if (table.own && table.plan.land == source) table.own->replace(replacement, std::move(rows[table.index]));
  }
}

bool Landing::any_own(const std::function<bool(const LandedTable&)>& holds) const {
  return std::ranges::any_of(tables_, [&](const Table& table) { return table.own && holds(*table.own); });
}

void Landing::hurry() {
  for (const Table& table : tables_) {
    if (table.own) table.own->hurry();
  }
}

void Landing::settle_at_next_checkpoint() {
  hurry();
  wants_to_wait_ = true;
}

void Landing::flush() {
  // A task's next owner goes on with its rows, and must not be kept waiting.
  if (topology_.options.task) return;
  settle_at_next_checkpoint();
  is_last_ = true;
}

bool Landing::is_settled() const {
  return !any_own([](const LandedTable& table) { return !table.is_settled(); });
}

bool Landing::is_full() const {
  constexpr std::size_t most_forwarded = std::size_t{8} << 20U;
  return std::ranges::any_of(tables_, [](const Table& table) {
    return table.own ? table.own->open_bytes() + table.collector->bytes() >= table.own->full_bytes()
                     : table.collector->bytes() >= most_forwarded;
  });
}

bool Landing::has_backpressure() const {
  return any_own(&LandedTable::has_backlog);
}

bool Landing::is_unsaved() const {
  return any_own(&LandedTable::is_unsaved);
}

void Landing::cut(Checkpoint& checkpoint) {
  std::ranges::move(std::exchange(removals_, {}), std::back_inserter(checkpoint.snapshot));
  waits_ = std::exchange(wants_to_wait_, false);
  CutContext context = CutContext::of(environment_, checkpoint.number);
  std::vector<SavedLanding> tables;
  for (Table& table : tables_) {
    if (!table.own) {
      forward(table);
      continue;
    }
    for (Bytes& block : table.collector->take_blocks()) table.own->add(std::move(block));
    TableSources& sources = table.own->sources();
    if (topology_.options.task) sources.remote.oldest_held = std::ranges::min(table.oldest_held);
    if (topology_.options.task && sources.is_feature())
      sources.remote.published = table.collector->published();
    context.is_isolated = is_isolated_(sources.all().front());
    tables.push_back(table.own->cut(*feeder_, *gate_, context, checkpoint.snapshot));
  }
  if (tables.empty() && saved_.empty()) return;
  Bytes block = packed(tables);
  if (std::exchange(saved_, block.view()) != block.view())
    checkpoint.snapshot.push_back(replace_stream(landing_stream(), std::move(block)));
}

void Landing::post_commit() {
  for (const Table& table : tables_) {
    if (table.own) table.own->release();
  }
  for (const Table& table : tables_) {
    if (!waits_ || !table.own) continue;
    const std::string fault =
        table.own->queue().drain(follows_ ? Duration{std::chrono::seconds{10}} : forever);
    if (fault.empty()) continue;
    if (!follows_ || (is_last_ && !topology_.options.durable))
      throw Failure(fmt::format("[finalize.{}]: {}", table.plan.name, fault));
    log_warning("`{}`: {}; its last rows wait in the state", table.plan.name, fault);
  }
}

}  // namespace tidegate
