#include "runtime/land/landed_table.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "actors/gate_parts.hpp"
#include "actors/trigger/router.hpp"
#include "base/memory_budget.hpp"
#include "base/random_id.hpp"
#include "runtime/feed/feeder.hpp"

namespace tidegate {
namespace {

/// A cluster's decisions are numbered as they reach the table's task, under this origin.
constexpr std::string_view numbered_origin = "#";

/// A batch without its rows.
TableBatch heading_of(const TableBatch& batch) {
  TableBatch heading;
  heading.fields() = batch.fields();
  return heading;
}

}  // namespace

std::string SavedLanding::rows_stream(std::uint64_t batch) const {
  return stream::name(stream::landing_rows, batch, fmt::format("{:016x}", claim.writer_id));
}

LandedTable::LandedTable(const Topology& topology, const FinalizePlan& plan, const Environment& environment,
                         TableReporter& report, TableSources::Settled settled, const FinalizerStart& start,
                         const SavedLanding* saved, EventTime whole_from)
    : topology_(topology),
      plan_(plan),
      environment_(environment),
      report_(report),
      follows_(start.follow && !topology.options.backfill),
      sources_(topology, plan, std::move(settled)),
      rule_(plan.rules),
      schedule_(plan.commit_every, environment.clock.now()),
      since_cut_(plan.partition),
      queue_(topology, plan, environment, report, start) {
  if (plan.land && plan.is_parquet) stated_.emplace(topology.plan.sources[*plan.land]);
  if (saved != nullptr) {
    saved_ = *saved;
    restore(*start.state);
  } else {
    // A simulation must be repeatable.
    const std::uint64_t id =
        environment.simulated
            ? hash_text(plan.name) ^ static_cast<std::uint64_t>(environment.clock.now().nanos)
            : random_id();
    // A task must start even while the table is away.
    saved_.claim = topology.options.task ? TableClaim{id} : queue_.writer().claim(start, id);
  }
  if (saved_.claim.backfill && start.follow)
    throw Failure(
        fmt::format("this state is of a backfill of {}, which `run` cannot go on with", plan.destination()));
  saved_.name = plan.name;
  saved_.destination = plan.destination();
  if (!saved_.claim.backfill)
    saved_.whole_from = std::max(saved_.whole_from, reach_of_rows_before(plan, whole_from));
}

void LandedTable::restore(const SavedState& state) {
  Unpacker in(saved_.rule);
  rule_.unpack(in);
  with_data_.insert(saved_.with_data.begin(), saved_.with_data.end());
  for (TableBatch& batch : std::exchange(saved_.sealed, {})) {
    state.read(saved_.rows_stream(batch.serial),
               [&](std::string_view block) { batch.bytes += batch.blocks.emplace_back(block).size(); });
    sealed_.push_back(unreleased_.emplace_back(std::make_shared<const TableBatch>(std::move(batch))));
  }
  state.read(saved_.rows_stream(saved_.serial + 1),
             [&](std::string_view block) { note_rows(open_.blocks.emplace_back(block)); });
  saved_blocks_ = open_.blocks.size();
  since_cut_ = TableCommit(plan_.partition);
}

void LandedTable::observe(std::size_t source, const Chunk& chunk) {
  if (stated_ && plan_.land == source) stated_->add(chunk);
}

void LandedTable::add(Bytes block) {
  if (topology_.options.task && plan_.output && !sources_.is_feature()) {
    Bytes numbered;
    for_each_table_row(block.view(), [&](TableRow row) {
      row.origin = numbered_origin;
      row.partition = 0;
      row.position = ++saved_.ordinal;
      append_table_row(numbered, row);
    });
    block = std::move(numbered);
  }
  if (!block.empty()) note_rows(open_.blocks.emplace_back(std::move(block)));
}

void LandedTable::note_rows(const Bytes& block) {
  const bool is_in_order = plan_.land || sources_.is_feature() || topology_.options.task;
  TimeSpan partition;
  TableRow last;
  const auto cover_last = [&] {
    if (is_in_order && !last.origin.empty())
      open_.covered.add_through(last.origin, last.partition, last.position);
  };
  for_each_table_row(block.view(), [&](const TableRow& row) {
    if (row.origin.empty()) return;
    if (row.partition != last.partition || row.origin != last.origin) cover_last();
    last = row;
    if (!partition.contains(row.time)) with_data_.insert((partition = plan_.partition.span(row.time)).from);
    open_until_ = std::max(open_until_, partition.to);
    if (topology_.options.task)
      sources_.remote.newest_row = std::max(sources_.remote.newest_row, row.own_time);
    if (plan_.rules.strategy == Strategy::statistics)
      since_cut_.add(std::string(row.slice), {row.time, row.time, 1, row.own_time});
  });
  cover_last();
  open_.bytes += block.size();
  schedule_.note_change(environment_.clock.now());
}

std::size_t LandedTable::full_bytes() const {
  constexpr std::uint64_t most = std::uint64_t{64} << 20U;
  const auto& budget = topology_.options.memory;
  // Two wait and one is open, and writing one takes several times its size.
  return budget ? std::min(most, budget->passing_bytes() / 6 / topology_.plan.finalize.size()) : most;
}

bool LandedTable::has_backlog() const {
  std::size_t bytes = 0;
  for (std::size_t index = sealed_.size() - uncommitted(); index < sealed_.size(); ++index)
    bytes += sealed_[index]->bytes;
  return bytes >= 2 * full_bytes();
}

bool LandedTable::is_unsaved() const {
  return uncommitted() < sealed_.size() || report_.has_commands() || !replacements_.empty() || is_hurried_ ||
         (follows_ && sealed_.empty() && schedule_.is_due(environment_.clock.now()));
}

bool LandedTable::is_settled() const {
  return !is_hurried_ && replacements_.empty() && queue_.committed() >= hurried_through_;
}

void LandedTable::forget_committed(Snapshot& snapshot) {
  for (const std::uint64_t committed = queue_.committed(); forgotten_ < committed;
       ++forgotten_, sealed_.pop_front()) {
    if (sealed_.front()->serial != 0) snapshot.push_back({saved_.rows_stream(sealed_.front()->serial), true});
  }
}

void LandedTable::save_rows(Snapshot& snapshot) {
  const auto first =
      open_.blocks.begin() + static_cast<std::ptrdiff_t>(std::exchange(saved_blocks_, open_.blocks.size()));
  if (topology_.options.durable && first != open_.blocks.end())
    snapshot.push_back({saved_.rows_stream(saved_.serial + 1), false, {first, open_.blocks.end()}});
}

/// A node's decisions come in any order. Those so far are of every trigger that has been read and is not
/// held.
void LandedTable::cover_decisions(const Feeder& feeder, Gate& gate) {
  const Plan& plan = topology_.plan;
  WrittenPositions read = sources_.written_positions(feeder);
  for (std::size_t trigger = 0; trigger < plan.triggers.size(); ++trigger) {
    std::map<std::size_t, std::vector<std::int64_t>> held;
    for (const Router* router : gate.parts().routers) {
      for (const auto& [ticket, batch] : router->ledger(trigger).batches()) {
        for (std::size_t index = 0; index < batch->size(); ++index) {
          if (!batch->slot(index).released)
            held[batch->batch().partition].push_back(batch->batch().positions[index].value);
        }
      }
      router->parked(trigger).for_each([&](const ParkedBatch& batch) {
        for (const SavedTrigger& one : batch.saved.triggers)
          held[batch.saved.partition].push_back(one.position.value);
      });
    }
    const std::vector<Position>& last = read.positions[plan.sources[plan.triggers[trigger].source].name];
    for (std::uint32_t partition = 0; partition < last.size(); ++partition)
      open_.covered.add_through(plan.triggers[trigger].name, partition, last[partition].value,
                                std::move(held[partition]));
  }
}

void LandedTable::seal(Snapshot& snapshot) {
  save_rows(snapshot);
  open_.previous = saved_.serial;
  open_.serial = open_.bytes > 0 || open_.replacement ? ++saved_.serial : 0;
  open_.written_until = saved_.written_until;
  saved_.written_until = std::max(saved_.written_until, open_until_);
  open_.watermark = rule_.watermark();
  open_.whole_from = saved_.whole_from;
  open_.forced = rule_.forced();
  if (stated_) open_.stated_types = stated_->record.tree_json();
  sealed_.push_back(unreleased_.emplace_back(std::make_shared<const TableBatch>(std::exchange(open_, {}))));
  saved_blocks_ = 0;
  schedule_.note_commit(environment_.clock.now());
}

SavedLanding LandedTable::cut(const Feeder& feeder, Gate& gate, const CutContext& context,
                              Snapshot& snapshot) {
  forget_committed(snapshot);
  since_cut_.at = context.now;
  rule_.add(std::exchange(since_cut_, TableCommit(plan_.partition)));
  const EventTime before = rule_.watermark();
  for (const FinalizeCommand& command : report_.take_commands()) rule_.apply(command);
  const bool is_withheld = sources_.check_withheld(context);
  const bool has_ended = !is_withheld && sources_.declare_watermarks(rule_, feeder, context.now);
  const EventTime end = has_ended ? sources_.end_of_rows(feeder, with_data_) : EventTime::min();
  EventTime allowed = is_withheld ? before : sources_.allowed(rule_, feeder, end, context.wall_clock);
  saved_.whole_from = std::max(saved_.whole_from,
                               reach_of_rows_before(plan_, sources_.trimmed_before(feeder, before.finite())));
  if (saved_.claim.backfill) {
    const bool is_last =
        has_ended && sources_.oldest_held(feeder) == EventTime::max() && !std::exchange(has_ended_, true);
    if (is_last) open_.input_end = sources_.end_of_input(feeder, with_data_);
    if (!is_last) allowed = before;
  }

  const ArrivalTime now = environment_.clock.now();
  if (allowed > before) schedule_.note_progress(now);
  const bool closes_partition = plan_.partition.start(allowed) > plan_.partition.start(before);
  const bool is_due = follows_ && sealed_.empty() && (closes_partition || schedule_.is_due(now));
  const bool is_urgent = std::exchange(is_hurried_, false) || !replacements_.empty() ||
                         rule_.watermark() > before || open_.input_end;
  if ((is_due || is_urgent || open_.bytes >= full_bytes()) &&
      (open_.bytes > 0 || std::max(allowed, rule_.watermark()) > before || open_.input_end)) {
    rule_.raise(allowed);
    if (open_.bytes > 0 && plan_.output && !sources_.is_feature() && !topology_.options.task)
      cover_decisions(feeder, gate);
    seal(snapshot);
  } else if (is_due) {
    schedule_.note_commit(now);
  }
  for (auto& [replacement, rows] : std::exchange(replacements_, {})) {
    open_ = {.replacement = replacement, .blocks = std::move(rows)};
    for (const Bytes& block : open_.blocks) open_.bytes += block.size();
    seal(snapshot);
  }
  if (is_urgent) hurried_through_ = forgotten_ + sealed_.size();
  save_rows(snapshot);
  // The last partition with rows tells where they end.
  while (with_data_.size() > 1 && *with_data_.begin() < plan_.partition.start(rule_.watermark()))
    with_data_.erase(with_data_.begin());

  cut_slices_ = sources_.slices(rule_);
  cut_retired_ = rule_.retired();
  SavedLanding saved = saved_;
  Bytes rule;
  Packer out(rule);
  rule_.pack(out);
  saved.rule = rule.view();
  saved.with_data.assign(with_data_.begin(), with_data_.end());
  std::size_t unwritten = open_.bytes;
  for (const auto& batch : sealed_) {
    saved.sealed.push_back(heading_of(*batch));
    unwritten += batch->bytes;
  }
  report_.set_unwritten_bytes(unwritten);
  return saved;
}

void LandedTable::release() {
  report_.set_slices(std::move(cut_slices_), cut_retired_);
  for (std::shared_ptr<const TableBatch>& batch : std::exchange(unreleased_, {}))
    queue_.push(std::move(batch));
}

}  // namespace tidegate
