// The targets for what a node reads back when it starts: the state outside the gate, and its own outputs.
#include "actors/correct/correction_line.hpp"
#include "actors/trigger/releases.hpp"
#include "base/pack_fields.hpp"
#include "cluster/member/node_directory.hpp"
#include "cluster/task/patches.hpp"
#include "cluster/task/replicated_state.hpp"
#include "connectors/iceberg/parquet_footer.hpp"
#include "connectors/kafka/transaction_state.hpp"
#include "connectors/output/pipe_outputs.hpp"
#include "connectors/output/written_corrections.hpp"
#include "runtime/checkpoint/output_label.hpp"
#include "runtime/checkpoint/output_recovery.hpp"
#include "runtime/finalize/line_times.hpp"
#include "runtime/finalize/marker_folder.hpp"
#include "runtime/finalize/partition_files.hpp"
#include "runtime/finalize/rule.hpp"
#include "runtime/monitor/alert_log.hpp"
#include "runtime/repair/repair_record.hpp"
#include "runtime/repair/view_stream.hpp"
#include "scenarios/world/memory_disk.hpp"
#include "tests/fuzz/sample_pipeline.hpp"
#include "tests/fuzz/saved_stream.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/scratch_directory.hpp"

namespace tidegate::fuzz {
namespace {

MemoryDisk empty_disk() {
  static const VirtualClock clock;
  return {clock, std::nullopt};
}

void fuzz_alerts(std::string_view input) {
  check_rewriting(input, [](std::string_view bytes) {
    AlertLog book;
    book.restore(bytes);
    std::string saved(book.save().view());
    book.close_unwatched(EventTime{0});
    return saved;
  });
}

void fuzz_finalize_rule(std::string_view input) {
  for (const Strategy strategy : {Strategy::watermark, Strategy::statistics}) {
    check_rewriting(input, [&](std::string_view bytes) {
      FinalizationRule rule({.strategy = strategy, .commits = 2});
      Unpacker in(bytes);
      rule.unpack(in);
      rule.allowed();
      rule.slices();
      Bytes again;
      Packer out(again);
      rule.pack(out);
      return std::string(again.view());
    });
  }
}

/// The blocks are a checkpoint's mark of a partitioned output, and its `_JOURNAL`, `_WATERMARK`, `_COVERAGE`
/// and `_WRITER`.
void fuzz_finalize_folder(std::string_view input) {
  std::vector<std::string> blocks = blocks_of(input);
  blocks.resize(5);
  MemoryDisk disk = empty_disk();
  disk.open("folder/_JOURNAL")->write(blocks[1]);
  disk.open("folder/_WATERMARK")->write(blocks[2]);
  accepts([&] { const MarkerFolder markers(disk, "folder", Partitioning{std::chrono::hours{1}}); });
  check_rewriting(blocks[3], [](std::string_view text) {
    const FolderCoverage coverage = FolderCoverage::parse(text, "");
    coverage.missing_spans();
    return coverage.text();
  });
  disk.open("folder/_WRITER")->write(blocks[4]);
  accepts([&] { WriterFile::read(disk, "folder"); });
  accepts([&] {
    Unpacker in(blocks[0]);
    const auto mark = PartitionFiles::SavedSizes::unpack(in);
    PartitionFiles files(disk, "folder", mark.partition, true);
    files.find_lost(mark);
    if (files.continues(mark)) files.recover(mark, [](const auto&... /*file*/) {});
    files.all();
  });
}

void fuzz_parquet_footer(std::string_view input) {
  iceberg::constant_column_value(input, 2);
}

/// The input is what an output gained after the last checkpoint.
void fuzz_output_lines(std::string_view input) {
  const Topology& topology = sample_topology();
  const Plan& plan = topology.plan;
  GateStart start;
  start.partitions.assign(plan.sources.size(), std::vector<PartitionState>(1));
  start.published.resize(plan.features.size());
  for (const std::size_t number : {output::decisions, output::late, output::alerts, output::first_feature}) {
    MemoryDisk disk = empty_disk();
    const auto file = disk.open("lines");
    file->write(input);
    recover_lines(plan, number, *file, "lines", 0, start);
  }

  AlertLog book;
  for (const std::string& line : start.unsaved_alerts) book.replay(line);
  OutputBatch corrections;
  for (const auto& [shard, released] : releases_of_lines(topology, start.unsaved_decisions)) {
    for (const ReleasedAnswer& answer : released.answers)
      write_correction(topology, answer, answer.value, corrections);
  }
  const FinalizePlan table{.rules = {.strategy = Strategy::statistics}, .column = "event.t"};
  LineTimes times(plan, table, output::decisions);
  for (std::string_view lines = start.unsaved_decisions.view(); !lines.empty();) times.read(take_part(lines));

  check_rewriting(input, [](std::string_view text) { return OutputLabel::parse(std::string(text)).text(); });
  accepts([&] { PipeOutputs::read_unwritten(SavedStream("unwritten", blocks_of(input))); });
  WrittenCorrections written;
  written.add_written(input);
  written.add_written(corrections.lines());
  Bytes fresh;
  written.filter(corrections.lines(), fresh);
  written.filter(input, fresh);
}

void fuzz_repairs(std::string_view input) {
  accepts([&] {
    Unpacker in(input);
    in.text();  // The definitions of the source's features.
    std::vector<RepairRecord> records;
    unpack_value(in, records);
    for (const RepairRecord& record : records) {
      as_json(record.report);
      as_text(record.report);
    }
  });
}

/// The input's first line names the source, and the rest is a view's stream.
void fuzz_repair_view(std::string_view input) {
  const Topology& topology = sample_topology();
  const std::size_t source = index_of(topology.plan.sources, take_part(input));
  if (source == topology.plan.sources.size()) return;
  const RepairScope scope(topology, source, "");
  accepts([&] {
    const StoredView stored = read_view(SavedStream("view", blocks_of(input)), "view", scope);
    for (std::size_t index = 0; index < scope.row_sets.size(); ++index) {
      SliceView view = scope.blank_view(index);
      view.add_saved(stored.saved[index]);
      view.add_all(stored.since[index]);
      view.save();
    }
  });
}

void fuzz_marker(std::string_view input) {
  if (const auto marker = kafka::CheckpointMarker::parse(input))
    require(kafka::CheckpointMarker::parse(marker->json()) == marker, "what is written reads back");
}

void fuzz_card(std::string_view input) {
  static const testing::ScratchDirectory scratch;
  scratch.write("node.json", input);
  cluster::NodeDirectory::read_process_info(scratch.path());
}

void fuzz_transactions(std::string_view input) {
  accepts([&] { kafka::TransactionState::read(SavedStream("transactions", blocks_of(input))); });
  accepts([&] { kafka::PreparedCheckpoint::read(SavedStream("prepared", blocks_of(input))); });
}

/// A task's log that has these changes from offset `first` on, and takes no more.
class GivenChanges final : public cluster::TaskLog {
 public:
  GivenChanges(std::int64_t first, std::vector<std::string> changes)
      : first_(first), changes_(std::move(changes)) {}

  std::int64_t first_change() override { return first_; }
  void read_changes(std::int64_t offset, const std::function<void(const Entry&)>& visit) override {
    for (const std::string& change : changes_) visit({++offset, change});
  }
  void open_inbox(std::int64_t /*offset*/) override {}
  std::optional<Entry> receive() override { return std::nullopt; }
  std::int64_t commit(const Transaction& /*transaction*/) override { return 0; }
  void trim(std::int64_t /*inbox*/, std::int64_t /*changes*/) override {}

 private:
  std::int64_t first_;
  std::vector<std::string> changes_;
};

/// Each block is an entry. A log that starts with a base has been trimmed.
void fuzz_changes(std::string_view input) {
  const testing::ScratchDirectory scratch;
  SnapshotStore copy(scratch / "copy", SnapshotStore::Access::simulate);
  GivenChanges log(input.starts_with('\0') ? 0 : 1, blocks_of(input));
  accepts([&] { const cluster::ReplicatedState replica(log, copy, {.batch = 256}); });
}

/// The first block is a stream's earlier bytes. The second serves as a patch of them, and as their later
/// form.
void fuzz_patches(std::string_view input) {
  std::vector<std::string> blocks = blocks_of(input);
  blocks.resize(2);
  const std::string& before = blocks[0];
  accepts([&] { cluster::apply_patch(before, blocks[1]); });
  const Bytes patch = cluster::make_patch(before, blocks[1]);
  require(cluster::apply_patch(before, patch.view()).view() == blocks[1],
          "a patch gives what it was made for");
}

}  // namespace

std::vector<Target> node_targets() {
  return {{"alerts", fuzz_alerts},
          {"finalize_rule", fuzz_finalize_rule},
          {"finalize_folder", fuzz_finalize_folder},
          {"parquet_footer", fuzz_parquet_footer},
          {"output_lines", fuzz_output_lines},
          {"repairs", fuzz_repairs},
          {"repair_view", fuzz_repair_view},
          {"marker", fuzz_marker},
          {"card", fuzz_card},
          {"transactions", fuzz_transactions},
          {"changes", fuzz_changes},
          {"patches", fuzz_patches}};
}

}  // namespace tidegate::fuzz
