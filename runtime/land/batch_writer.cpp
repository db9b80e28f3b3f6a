#include "runtime/land/batch_writer.hpp"

#include <fmt/format.h>
#include <algorithm>

#include "base/display_text.hpp"
#include "base/log.hpp"
#include "connectors/iceberg/table_metadata.hpp"

namespace tidegate {

BatchWriter::BatchWriter(const Topology& topology, const FinalizePlan& plan, const Environment& environment,
                         TableReporter& report, WriterFile::Kind kind, const StopRequested& should_stop)
    : topology_(topology),
      plan_(plan),
      environment_(environment),
      report_(report),
      kind_(kind),
      store_((plan.iceberg ? open_iceberg_store : open_folder_store)(plan, environment, should_stop)),
      encoder_(topology.plan, plan),
      stored_(topology.plan, plan, encoder_) {}

TableClaim BatchWriter::claim(const FinalizerStart& start, std::uint64_t new_id) {
  using Kind = WriterFile::Kind;
  const StoredTable table = store_->load();
  const Plan& plan = topology_.plan;
  if (plan_.land && plan_.is_parquet && plan.flat && table.schema.last_column_id == 0 &&
      !plan.flat->landed.at(*plan_.land).lacking.empty())
    throw UsageError(plan.flat->landed.at(*plan_.land).lacking);
  if (table.writer.id == 0 && !table.is_occupied) return {new_id};
  TimeSpan range{topology_.options.from, topology_.options.to};
  const bool has_range = range != TimeSpan::all();
  const bool is_routine = kind_ == Kind::replay && table.writer.kind == Kind::replay && !plan_.iceberg;
  if ((!start.overwrite && !is_routine) || (has_range && (table.is_occupied || start.state != nullptr))) {
    throw Failure(
        fmt::format("{} holds rows that this run did not write. Give the --state of the run that wrote them, "
                    "choose another {}, or pass --overwrite{} to replace {}.",
                    plan_.destination(), plan_.iceberg ? "table" : "folder",
                    has_range && start.state != nullptr ? " with a new state or none" : "",
                    has_range && !table.is_occupied ? "the rows from --from to --to" : "all of them"));
  }
  // A replay without state does not take over what a run with state wrote. It backfills it.
  if (table.is_occupied || (!has_range && (kind_ != Kind::replay || table.writer.kind == Kind::replay)))
    return {new_id, table.writer.id};
  if (table.writer.kind == Kind::node && range.to > table.watermark) {
    range.to = table.watermark;
    log_info("`{}`: a node writes {}, so only what is final is replaced, which ends at {}", plan_.name,
             plan_.destination(), time_json(range.to));
  }
  return {new_id, std::nullopt, range};
}

StoredTable BatchWriter::load(const TableClaim& claim) {
  StoredTable table = store_->load();
  const bool is_free = table.writer.id == 0 && !table.is_occupied;
  if (!is_free && !claim.backfill && table.writer.id != claim.writer_id &&
      table.writer.id != claim.replaces) {
    throw iceberg::ConfigError(fmt::format(
        "{} holds rows that another state or cluster has written; choose another {}", plan_.destination(),
        plan_.iceberg ? "table, or remove its property " + plan_.iceberg->property + ".writer to add to them"
                      : "folder"));
  }
  return store_->recover() ? store_->load() : table;
}

void BatchWriter::resume(const TableClaim& claim) {
  const StoredTable table = load(claim);
  if (table.writer.id != claim.writer_id) return;
  report_.merge_history(table.history);
  report_.set_missing_spans(table.missing);
  report_.set_watermark(table.watermark);
}

void BatchWriter::write(const TableBatch& batch, const TableClaim& claim) {
  if (!try_write(batch, claim) && !try_write(batch, claim))
    throw Failure(plan_.destination() + " is not there after it was made");
}

bool BatchWriter::try_write(const TableBatch& batch, const TableClaim& claim) {
  Change change{batch, claim, load(claim)};
  StoredTable& table = change.table;
  change.stated.declare_all(batch.stated_types);
  const bool is_first = change.own().id != claim.writer_id;
  take_over(change);
  choose_rows(change);
  if (!table.exists) {
    const ColumnType columns = encoder_.encode(change.rows, change.stated, table.schema).columns;
    store_->create(table.schema, columns.field(encoder_.time_column()));
    return false;
  }
  report_.merge_history(table.history);
  if (claim.backfill && is_first) start_backfill(change);
  if (batch.replacement) replace_rows(change, *batch.replacement);
  if (plan_.output) revise_windows(change);
  if (!claim.backfill && !batch.replacement) report_late_rows(change);
  write_rows(change, change.rows, {});

  for (const TableRow& row : change.rows) {
    if (claim.backfill || batch.replacement) change.rewritten.insert(plan_.partition.start(row.time));
    if (claim.backfill) change.own().oldest_written = std::min(change.own().oldest_written, row.own_time);
  }
  for (const EventTime partition : change.rewritten) {
    if (partition.finite() && plan_.partition.end(partition) <= table.watermark)
      report_.add_change(plan_.partition, partition, {environment_.clock.date().nanos},
                         claim.backfill ? "backfill" : "repair");
  }
  report_.add_forced(batch.forced);
  table.history = report_.history();
  change.own().serial = std::max(change.own().serial, batch.serial);
  change.own().covered.add(batch.covered);
  if (claim.backfill) {
    finish_backfill(change);
  } else {
    if (table.watermark < batch.whole_from)
      change.coverage.gaps.push_back({table.watermark, batch.whole_from});
    table.watermark = std::max(table.watermark, batch.watermark);
  }
  report_.set_missing_spans(store_->commit(table, change.coverage));
  report_.set_watermark(table.watermark);
  report_.add_rescued_rows(change.rescued_rows, change.first_rescued);
  return true;
}

void BatchWriter::take_over(Change& change) {
  StoredTable& table = change.table;
  const TableClaim& claim = change.claim;
  if (!claim.backfill && table.writer.id != claim.writer_id && (table.writer.id != 0 || table.is_occupied)) {
    change.coverage.starts_over = true;
    table = {.schema = plan_.iceberg ? table.schema : iceberg::Schema()};
    report_.clear_history();
  }
  WriterRecord& own = change.own();
  // A backfill that was given up has removed rows, which the next one must know of.
  if (own.id != claim.writer_id)
    own = {.id = claim.writer_id, .reopened = own.reopened, .oldest_removed = own.oldest_removed};
  own.kind = kind_;
  if (own.serial >= change.batch.previous || !table.exists) return;
  if (claim.backfill)
    throw iceberg::ConfigError("another backfill of " + plan_.destination() +
                               " has begun; start this one anew");
  log_warning(
      "`{}`: {} lacks commits that were made, so the partitions before {} are not whole; write them again "
      "with a backfill",
      plan_.name, plan_.destination(), time_json(change.batch.written_until));
  change.coverage.gaps.push_back({table.watermark, change.batch.written_until});
  own.serial = change.batch.previous;
}

void BatchWriter::choose_rows(Change& change) const {
  // A node has yet to land what it has not read, and a topic's positions are the same for every run.
  const bool leaves_unread = change.claim.backfill && change.table.writer.kind == WriterFile::Kind::node &&
                             plan_.land && !topology_.plan.sources[*plan_.land].kafka.empty();
  const TimeSpan range = change.claim.backfill.value_or(TimeSpan::all());
  std::optional<std::pair<std::string_view, std::uint32_t>> place;
  const CoveredRows::Runs* covered = nullptr;
  const CoveredRows::Runs* read_by_node = nullptr;
  for (const Bytes& block : change.batch.blocks) {
    // The first rows tell about how many will follow.
    if (const std::size_t first_bytes = change.batch.blocks.front().size();
        &block == change.batch.blocks.data() + 1 && first_bytes > 0)
      change.rows.reserve(change.rows.size() * change.batch.bytes / first_bytes * 9 / 8);
    for_each_table_row(block.view(), [&](const TableRow& row) {
      if (row.kind == TableRow::Kind::types) return change.stated.declare_all(row.text);
      if (place != std::pair(row.origin, row.partition)) {
        place = {row.origin, row.partition};
        covered = change.own().covered.find(row.origin, row.partition);
        read_by_node = leaves_unread ? change.table.writer.covered.find(row.origin, row.partition) : nullptr;
      }
      if (!range.contains(row.own_time) ||
          (covered != nullptr && CoveredRows::contains(*covered, row.position)))
        return;
      if (read_by_node == nullptr || CoveredRows::contains(*read_by_node, row.position))
        change.rows.push_back(row);
    });
  }
}

void BatchWriter::report_late_rows(const Change& change) {
  if (change.rows.empty() || std::exchange(reported_serial_, change.batch.serial) == change.batch.serial)
    return;
  TableCommit commit(plan_.partition);
  commit.id = std::to_string(change.batch.serial);
  commit.at = {environment_.clock.date().nanos};
  const EventTime final_before = plan_.partition.start(change.table.watermark);
  for (const TableRow& row : change.rows) {
    if (row.time < final_before && row.kind < TableRow::Kind::revision)
      commit.add(std::string(row.slice), {row.time, row.time, 1});
  }
  FinalizationRule::CommitIssues issues;
  for (const auto& [key, bounds] : commit.parts())
    issues.late.push_back({commit.id, key.first, key.second, bounds, change.table.watermark});
  report_.report_commit(commit, issues);
}

void BatchWriter::start_backfill(Change& change) {
  const TimeSpan range = change.claim.backfill.value_or(TimeSpan{});
  WriterRecord& own = change.own();
  // Older input may move the table's beginning back, but proves nothing of the time between that and the old
  // one.
  change.coverage.gaps = change.table.missing;
  change.coverage.gaps.push_back({range.from, std::min(range.to, change.table.watermark)});
  if (!range.contains(own.oldest_removed)) own = {.id = own.id, .kind = own.kind};
  remove_rows(change, range, [&](const TableRow& row) {
    own.oldest_removed = std::min(own.oldest_removed, row.own_time);
    return true;
  });
  for (const EventTime partition : change.rewritten) {
    const TimeSpan span = plan_.partition.span(partition);
    const auto overlaps = [&](const TimeSpan& gap) { return gap.overlaps(span); };
    change.coverage.gaps.push_back(
        plan_.column.empty() ? TimeSpan{std::max(span.from, range.from), std::min(span.to, range.to)} : span);
    if (!plan_.column.empty() && std::ranges::none_of(change.table.missing, overlaps))
      own.reopened.push_back(span);
  }
}

void BatchWriter::finish_backfill(Change& change) const {
  if (!change.batch.input_end) return;
  const TimeSpan range = change.claim.backfill.value_or(TimeSpan{});
  StoredTable& table = change.table;
  WriterRecord& own = change.own();
  TimeSpan written{std::max(range.from, change.batch.whole_from),
                   std::min(range.to, *change.batch.input_end)};
  if (own.oldest_removed < plan_.partition.start(own.oldest_written)) {
    log_warning(
        "`{}`: {} had rows from before the input begins, so their partitions are not whole. Backfill again "
        "with the older input too.",
        plan_.name, plan_.destination());
    written.from = std::max(written.from, own.oldest_written);
  } else {
    change.coverage.filled = std::exchange(own.reopened, {});
    own.oldest_removed = EventTime::max();
  }
  change.coverage.filled.push_back(written);
  const EventTime reached = std::min(change.batch.watermark, range.to);
  if (table.writer.kind == WriterFile::Kind::node || reached <= std::max(table.watermark, written.from))
    return;
  change.coverage.gaps.push_back({table.watermark, written.from});
  table.watermark = reached;
}

void BatchWriter::replace_rows(Change& change, const RowReplacement& replacement) {
  constexpr std::size_t most_remembered = 100;
  std::vector<std::uint64_t>& in_force = change.own().replacements;
  if ((std::ranges::count(in_force, replacement.id) > 0) != replacement.is_undone) return change.rows.clear();
  if (replacement.is_undone) {
    const std::string path = store_->path_aside(replacement.id);
    change.restored = plan_.iceberg ? stored_.read({path}, store_->read(path)) : Bytes(store_->read(path));
  }
  Bytes removed;
  remove_rows(change, replacement.span, [&](const TableRow& row) {
    const bool is_earlier =
        row.partition < replacement.positions.size() && row.position <= replacement.positions[row.partition];
    const bool goes =
        row.slice == replacement.slice && (row.origin.empty() || (!replacement.is_undone && is_earlier));
    if (goes) append_table_row(removed, row);
    return goes;
  });
  if (replacement.is_undone) {
    std::erase(in_force, replacement.id);
    return for_each_table_row(change.restored.view(),
                              [&](const TableRow& row) { change.rows.push_back(row); });
  }
  store_->keep_aside(replacement.id, plan_.iceberg ? as_data_file(change, removed) : removed.view());
  in_force.push_back(replacement.id);
  if (in_force.size() > most_remembered) in_force.erase(in_force.begin());
}

std::string BatchWriter::as_data_file(Change& change, const Bytes& block) {
  std::vector<TableRow> rows;
  for_each_table_row(block.view(), [&](const TableRow& row) { rows.push_back(row); });
  const TableRowEncoder::Encoded encoded = encoder_.encode(rows, change.stated, change.table.schema);
  std::vector<const FileRow*> all;
  all.reserve(rows.size());
  for (const FileRow& row : encoded.rows) all.push_back(&row);
  return parquet_file_of(encoded.columns, all);
}

void BatchWriter::revise_windows(Change& change) {
  WindowIdentity windows;
  std::map<std::string, const TableRow*> newest;
  TimeSpan own_times{EventTime{0}, EventTime{0}};
  for (const TableRow& row : change.rows) {
    if (row.kind == TableRow::Kind::line) continue;
    newest[windows.of(row.text)] = &row;
    own_times.include(row.own_time);
    change.rewritten.insert(plan_.partition.start(row.time));
  }
  if (newest.empty()) return;
  remove_rows(change, own_times, [&](const TableRow& row) { return newest.contains(windows.of(row.text)); });
  std::vector<TableRow> kept;
  for (const TableRow& row : change.rows) {
    const auto last = newest.find(windows.of(row.text));
    if (row.kind != TableRow::Kind::removal && (last == newest.end() || last->second == &row))
      kept.push_back(row);
  }
  change.rows = std::move(kept);
}

void BatchWriter::remove_rows(Change& change, TimeSpan own_times,
                              const std::function<bool(const TableRow&)>& is_removed) {
  if (own_times.empty()) return;
  for (const StoredFileName& file : store_->files_with(own_times, encoder_.own_time_column())) {
    const Bytes block = stored_.read(file, store_->read(file.path));
    std::vector<TableRow> kept;
    bool has_changed = false;
    for_each_table_row(block.view(), [&](const TableRow& row) {
      if (!own_times.contains(row.own_time) || !is_removed(row)) return kept.push_back(row);
      change.rewritten.insert(plan_.partition.start(row.time));
      has_changed = true;
    });
    if (has_changed) write_rows(change, kept, file);
  }
}

void BatchWriter::write_rows(Change& change, std::span<const TableRow> rows, const StoredFileName& replaced) {
  if (rows.empty() && replaced.path.empty()) return;
  const TableRowEncoder::Encoded encoded = encoder_.encode(rows, change.stated, change.table.schema);
  store_->write(encoded.columns, encoded.rows, replaced);
  change.rescued_rows += encoded.rescued_rows;
  if (change.first_rescued.empty()) change.first_rescued = encoded.first_rescued;
}

}  // namespace tidegate
