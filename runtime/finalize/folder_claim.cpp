#include "runtime/finalize/folder_claim.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "runtime/finalize/partitions.hpp"
#include "storage/checkpoint/manifest.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {
namespace {

/// A folder is recognized by its journal and its id, not its path, so that it can be moved or copied with its
/// state.
bool is_saved_folder(const SavedTable& saved, const PartitionFiles& files,
                     const std::optional<WriterFile>& writer) {
  return files.continues(saved.files) && (!writer || writer->id == 0 || writer->id == saved.folder_id);
}

bool holds_anything(const FinalizePlan& table, Disk& disk, const PartitionFiles& files,
                    const MarkerFolder& markers) {
  const auto has_lines = [&](EventTime partition) { return disk.open(files.path_of(partition))->size() > 0; };
  const auto is_marked = [&](EventTime partition) { return markers.is_marked(partition); };
  return markers.watermark().finite() || std::ranges::any_of(files.all(), has_lines) ||
         std::ranges::any_of(list_partitions(disk, table.folder, table.partition), is_marked);
}

}  // namespace

WriterFile::Kind writer_kind(const FinalizerStart& start, const GateOptions& options) {
  if (!start.follow && !options.durable) return WriterFile::Kind::replay;
  return options.to.finite() ? WriterFile::Kind::bounded : WriterFile::Kind::node;
}

FolderClaim claim_folder(const FinalizePlan& table, Disk& disk, const GateOptions& options,
                         const FinalizerStart& start, const SavedTable* saved) {
  using Action = FolderClaim::Action;
  const MarkerFolder markers(disk, table.folder, table.partition);
  PartitionFiles files(disk, table.folder, table.partition, options.durable);
  files.set_final_before(markers.final_before());
  FolderClaim claim{Action::create, WriterFile::read(disk, table.folder), {}, {}};

  if (disk.exists(fmt::format("{}/{}", table.folder, table_record_file)))
    throw Failure(fmt::format("{} is a table that `land` has written; choose another folder", table.folder));
  const auto require_format = [&] {
    if (files.is_parquet() == table.is_parquet) return;
    throw Failure(fmt::format("{} holds partitions in {}; keep that `format`, or choose another folder",
                              table.folder, files.is_parquet() ? "Parquet" : "JSON lines"));
  };

  if (saved != nullptr && is_saved_folder(*saved, files, claim.writer) &&
      !(saved->is_backfill && start.follow)) {
    require_format();
    claim.action = saved->is_backfill ? Action::resume_backfill : Action::resume;
    claim.lost = files.find_lost(saved->files);
    const auto would_be_marked = [&](EventTime partition) {
      return saved->is_backfill || markers.coverage().is_whole(partition);
    };
    // The first release did not record every run's writes in the journal.
    if (start.manifest->stopped && saved->folder_id != 0) claim.grown = files.find_grown(saved->files);
    if (const auto grown = std::ranges::find_if(claim.grown, would_be_marked);
        grown != claim.grown.end() && !start.allow_loss) {
      throw Failure(fmt::format(
          "{} holds lines that something else has written, from byte {} on. Take them out, or write it again "
          "with `replay --from {} --to {} --overwrite`, or pass {} to go on and give that partition no "
          "marker.",
          files.path_of(*grown), saved->files.sizes.at(*grown), format_time(*grown),
          format_time(table.partition.end(*grown)), state_loss_flag));
    }
    const auto first = std::ranges::find_if(claim.lost, would_be_marked);
    if (first == claim.lost.end() || start.allow_loss) return claim;
    throw Failure(fmt::format(
        "{} was deleted or cut short, so it is unknown what was already released. Put it back, or write it "
        "again with `replay --from {} --to {} --overwrite`, or pass {} to go on without those lines and give "
        "that partition no marker.",
        files.path_of(*first), format_time(*first), format_time(table.partition.end(*first)),
        state_loss_flag));
  }
  if (!holds_anything(table, disk, files, markers)) return claim;

  const bool has_range = options.from.finite() || options.to.finite();
  const bool is_plain_replay = !start.follow && !options.durable;
  const bool is_from_replays = claim.writer && claim.writer->kind == WriterFile::Kind::replay;
  if (has_range && start.state != nullptr) {
    throw Failure(fmt::format(
        "{} holds partitions that this state did not write. To replace a range of them, use no --state or a "
        "new one, and pass --overwrite.",
        table.folder));
  }
  if (!start.overwrite && !(is_plain_replay && is_from_replays)) {
    throw Failure(fmt::format(
        "{} holds partitions that {}. Give the --state of the run that wrote them, choose another folder, or "
        "pass --overwrite to replace {}; {} does not do that.",
        table.folder, options.durable ? "this state did not write" : "an earlier run wrote",
        has_range ? "the lines from --from to --to" : "all of them", state_loss_flag));
  }
  // A replay without state does not take over a folder that a run with state wrote. It backfills it.
  claim.action = has_range || (is_plain_replay && !is_from_replays) ? Action::backfill : Action::start_over;
  if (claim.action == Action::backfill) require_format();
  return claim;
}

std::optional<PartitionFiles> find_former_folder(Disk& disk, const FinalizerStart& start,
                                                 const SavedTable& saved) {
  const PartitionFiles::SavedSizes& mark = saved.files;
  std::optional<PartitionFiles> files(std::in_place, disk, mark.folder, mark.partition, true);
  files->set_final_before(MarkerFolder(disk, mark.folder, mark.partition).final_before());
  std::string lost = mark.folder;
  if (!is_saved_folder(saved, *files, WriterFile::read(disk, mark.folder))) {
    files.reset();
  } else if (const std::vector<EventTime> partitions = files->find_lost(mark); partitions.empty()) {
    return files;
  } else {
    lost = files->path_of(partitions.front());
  }
  if (start.manifest->stopped || start.allow_loss) return files;
  throw Failure(fmt::format(
      "the output {} was removed, truncated or replaced after a crash, so it is unknown what was already "
      "released. Put it back, or pass {} to go on and risk repeats.",
      lost, state_loss_flag));
}

}  // namespace tidegate
