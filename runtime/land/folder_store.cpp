#include <absl/strings/numbers.h>
#include <absl/strings/str_split.h>
#include <fmt/format.h>
#include <algorithm>

#include "base/log.hpp"
#include "base/pack_fields.hpp"
#include "base/random_id.hpp"
#include "connectors/iceberg/table_metadata.hpp"
#include "connectors/s3/s3_disk.hpp"
#include "runtime/finalize/marker_folder.hpp"
#include "runtime/finalize/partitions.hpp"
#include "runtime/land/table_store.hpp"

namespace tidegate {
namespace {

/// The content of `_TABLE`, whose replacement is a folder's commit point. It lists what is left to do after
/// that.
struct FolderRecord {
  /// A partition that has no marker yet, and how many files it must have to get one.
  struct OpenPartition {
    EventTime start;
    std::uint64_t files = 0;
    TIDEGATE_FIELDS(start, files)
  };
  /// Paths are within the folder, so that it can be moved.
  struct Move {
    std::string draft;  ///< Empty if the file is only removed.
    std::string target;
    bool replaces = false;
    TIDEGATE_FIELDS(draft, target, replaces)
  };
  struct Pending {
    CoverageChange coverage;
    std::vector<Move> moves;
    std::string history;
    TIDEGATE_FIELDS(coverage, moves, history)
  };

  std::string layout;
  WriterRecord writer;
  WriterRecord backfill;
  std::string schema;
  std::int64_t last_column_id = 0;
  EventTime watermark;
  std::vector<OpenPartition> open;
  std::optional<Pending> pending;
  TIDEGATE_FIELDS(layout, writer, backfill, schema, last_column_id, watermark, open, pending)
};

class FolderStore final : public TableStore {
 public:
  FolderStore(const FinalizePlan& plan, const Environment& environment, const StopRequested& should_stop)
      : plan_(plan),
        environment_(environment),
        bucket_(plan.is_in_s3() ? std::make_unique<s3::S3Disk>(plan.s3, should_stop) : nullptr),
        disk_(bucket_ ? *bucket_ : environment.disk) {}

  StoredTable load() override {
    moves_.clear();
    const Bytes bytes = read_whole(disk_, path_of(table_record_file));
    try {
      record_ = bytes.empty() ? FolderRecord{layout()} : unpacked<FolderRecord>(bytes.view());
    } catch (const Failure&) {
      throw iceberg::ConfigError(
          fmt::format("{} is damaged; put it back, or choose another folder", path_of(table_record_file)));
    }
    if (record_.layout != layout())
      throw iceberg::ConfigError(
          fmt::format("{} holds {}, not {}; keep those settings, or choose another folder", plan_.folder,
                      record_.layout, layout()));
    open_markers();
    StoredTable table{.writer = record_.writer,
                      .backfill = record_.backfill,
                      .watermark = record_.watermark,
                      .history = markers_->history(),
                      .missing = markers_->coverage().missing_spans()};
    if (const std::optional<Json> schema = Json::parse(record_.schema))
      table.schema = {*schema, record_.last_column_id};
    table.is_occupied = bytes.empty() && (markers_->watermark().finite() || !data_files().empty());
    return table;
  }

  bool recover() override {
    const bool was_interrupted = record_.pending.has_value();
    if (was_interrupted) settle();
    if (std::exchange(is_tidy_, false)) return was_interrupted;
    for (const std::string& draft : disk_.list(path_of(drafts))) disk_.remove(draft);
    return was_interrupted;
  }

  std::vector<StoredFileName> files_with(TimeSpan own_times,
                                         const std::string& /*own_time_column*/) override {
    std::vector<StoredFileName> files = data_files();
    std::erase_if(files, [&](const StoredFileName& file) {
      const bool is_elsewhere =
          plan_.column.empty() && !plan_.partition.span(file.partition).overlaps(own_times);
      return is_elsewhere || !own_times_in_name(file.path).overlaps(own_times);
    });
    return files;
  }

  std::string read(const std::string& path) override {
    if (!disk_.exists(path)) throw Failure(fmt::format("cannot read {}: it is gone", path));
    return std::string(read_whole(disk_, path).view());
  }

  void write(const ColumnType& columns, std::span<const FileRow> rows,
             const StoredFileName& replaced) override {
    const std::string old_name = replaced.path.empty() ? "" : replaced.path.substr(plan_.folder.size() + 1);
    if (rows.empty() && !old_name.empty()) moves_.push_back({"", old_name, true});
    std::map<EventTime, std::vector<const FileRow*>> by_partition;
    TimeSpan last;
    std::vector<const FileRow*>* of_last = nullptr;
    for (const FileRow& row : rows) {
      if (of_last == nullptr || !last.contains(row.time))
        of_last = &by_partition[(last = plan_.partition.span(row.time)).from];
      of_last->push_back(&row);
    }
    for (const auto& [partition, own] : by_partition) {
      const std::string id = environment_.simulated
                                 ? fmt::format("{}x{}", record_.writer.serial, moves_.size())
                                 : fmt::format("{:016x}", random_id());
      // A file that is written again keeps its name, so that no reader sees both.
      moves_.push_back({fmt::format("{}/{}", drafts, id),
                        old_name.empty() ? name_for(partition, own, id) : old_name, !old_name.empty()});
      disk_.replace(path_of(moves_.back().draft),
                    plan_.is_parquet ? parquet_file_of(columns, own) : lines_of(own));
    }
  }

  std::string path_aside(std::uint64_t replacement) const override {
    return path_of(fmt::format("_REPLACED/{:016x}", replacement));
  }
  void keep_aside(std::uint64_t replacement, std::string_view rows) override {
    disk_.replace(path_aside(replacement), rows);
  }

  std::vector<TimeSpan> commit(const StoredTable& next, const CoverageChange& coverage) override {
    FolderRecord::Pending pending{coverage, {}, next.history.json().dump()};
    if (coverage.starts_over) {
      record_.open.clear();
      for (const std::string& path : disk_.list(plan_.folder)) {
        if (partition_of_file(plan_.folder, plan_.partition, path))
          pending.moves.push_back({"", path.substr(plan_.folder.size() + 1)});
      }
    }
    for (FolderRecord::Move& move : moves_) {
      std::uint64_t& files = open_partition(partition_of(move)).files;
      files = !move.replaces ? files + 1 : move.draft.empty() && files > 0 ? files - 1 : files;
      pending.moves.push_back(std::move(move));
    }
    record_ = {layout(),
               next.writer,
               next.backfill,
               next.schema.json.dump(),
               next.schema.last_column_id,
               next.watermark,
               std::move(record_.open),
               std::move(pending)};
    save_record();
    settle();
    is_tidy_ = true;
    return markers_->coverage().missing_spans();
  }

 private:
  static constexpr const char* drafts = "_DRAFTS";

  std::string path_of(std::string_view name) const { return fmt::format("{}/{}", plan_.folder, name); }
  std::string layout() const {
    return fmt::format("partitions of {} in {}", plan_.partition.text(),
                       plan_.is_parquet ? "Parquet" : "JSON lines");
  }
  EventTime partition_of(const FolderRecord::Move& move) const {
    return partition_of_file(plan_.folder, plan_.partition, path_of(move.target)).value_or(EventTime::min());
  }

  static bool is_data(std::string_view path) {
    const std::string_view name = path.substr(path.rfind('/') + 1);
    return !name.starts_with('_') && !name.starts_with('.');
  }

  static std::string lines_of(const std::vector<const FileRow*>& rows) {
    std::string lines;
    for (const FileRow* row : rows) lines.append(row->bytes);
    return lines;
  }

  /// It has the seconds of the rows' least and greatest own times, so that a repair need not open every file.
  std::string name_for(EventTime partition, const std::vector<const FileRow*>& rows,
                       const std::string& id) const {
    const auto [least, greatest] = std::ranges::minmax(rows, {}, &FileRow::own_time);
    const auto seconds = [](const FileRow* row) {
      return std::chrono::floor<std::chrono::seconds>(Duration{row->own_time.nanos}).count();
    };
    return fmt::format("{}/part_{}_{}_{}.{}", plan_.partition.name(partition), seconds(least),
                       seconds(greatest), id, plan_.is_parquet ? "parquet" : "jsonl");
  }

  static TimeSpan own_times_in_name(const std::string& path) {
    const std::vector<std::string> parts = absl::StrSplit(path.substr(path.rfind('/') + 1), '_');
    constexpr std::int64_t furthest = 9'000'000'000;
    std::int64_t least = 0, greatest = 0;
    if (parts.size() != 4 || parts[0] != "part" || !absl::SimpleAtoi(parts[1], &least) ||
        !absl::SimpleAtoi(parts[2], &greatest) || std::min(least, greatest) < -furthest ||
        std::max(least, greatest) > furthest)
      return TimeSpan::all();
    return {EventTime{0} + std::chrono::seconds{least}, EventTime{0} + std::chrono::seconds{greatest + 1}};
  }

  std::vector<StoredFileName> data_files() const {
    std::vector<StoredFileName> files;
    for (std::string& path : disk_.list(plan_.folder)) {
      const std::optional<EventTime> partition = partition_of_file(plan_.folder, plan_.partition, path);
      if (partition && is_data(path)) files.push_back({std::move(path), *partition});
    }
    return files;
  }

  FolderRecord::OpenPartition& open_partition(EventTime start) {
    const auto at = std::ranges::lower_bound(record_.open, start, {}, &FolderRecord::OpenPartition::start);
    return at != record_.open.end() && at->start == start ? *at : *record_.open.insert(at, {start});
  }

  void open_markers() {
    markers_.emplace(disk_, plan_.folder, plan_.partition);
    markers_->find_data_with([this](EventTime partition) {
      return std::ranges::count(record_.open, partition, &FolderRecord::OpenPartition::start) > 0;
    });
  }

  void save_record() {
    if (!environment_.is_owner()) throw Failure("the table's task has moved to another node");
    disk_.replace(path_of(table_record_file), packed(record_).view());
  }

  /// A partition that has lost a file before it is final must not get a marker.
  void check_files(const FolderRecord::OpenPartition& partition) {
    const std::string folder = path_of(plan_.partition.name(partition.start));
    if (static_cast<std::uint64_t>(std::ranges::count_if(disk_.list(folder), is_data)) >= partition.files)
      return;
    log_warning("`{}`: {} has lost a file, so it gets no marker", plan_.name, folder);
    markers_->add_gap(plan_.partition.span(partition.start));
  }

  void move_files(const std::vector<FolderRecord::Move>& moves) {
    const std::vector<std::string> waiting = disk_.list(path_of(drafts));
    for (const FolderRecord::Move& move : moves) {
      if (move.replaces) markers_->unmark(partition_of(move));
    }
    for (const FolderRecord::Move& move : moves) {
      if (move.draft.empty()) {
        disk_.remove(path_of(move.target));
      } else if (std::ranges::binary_search(waiting, path_of(move.draft))) {
        disk_.rename(path_of(move.draft), path_of(move.target));
      }
    }
  }

  /// Does what the record has pending. Any part of that may have been done before.
  void settle() {
    const FolderRecord::Pending pending = record_.pending.value_or(FolderRecord::Pending{});
    if (pending.coverage.starts_over) markers_->remove_all();
    for (const TimeSpan& gap : pending.coverage.gaps) {
      markers_->add_gap(gap);
      if (gap.from >= markers_->final_before()) continue;
      for (const EventTime partition : list_partitions(disk_, plan_.folder, plan_.partition)) {
        if (gap.overlaps(plan_.partition.span(partition))) markers_->unmark(partition);
      }
    }
    move_files(pending.moves);
    const EventTime final_before = plan_.partition.start(record_.watermark);
    std::set<EventTime> with_data;
    for (const FolderRecord::OpenPartition& partition : record_.open) {
      with_data.insert(partition.start);
      if (partition.start >= markers_->final_before() && partition.start < final_before)
        check_files(partition);
    }
    markers_->save_history(FinalHistory::parse(pending.history));
    if (!pending.coverage.filled.empty()) markers_->fill(pending.coverage.filled, with_data);
    markers_->publish(record_.watermark, with_data);
    std::erase_if(record_.open, [&](const FolderRecord::OpenPartition& partition) {
      return partition.start < final_before &&
             (record_.backfill.id == 0 || markers_->coverage().is_whole(partition.start));
    });
    record_.pending.reset();
    save_record();
  }

  const FinalizePlan& plan_;
  const Environment& environment_;
  std::unique_ptr<Disk> bucket_;
  Disk& disk_;
  FolderRecord record_;
  std::optional<MarkerFolder> markers_;
  std::vector<FolderRecord::Move> moves_;
  bool is_tidy_ = false;  ///< The last change was committed, so it has left no drafts.
};

}  // namespace

std::unique_ptr<TableStore> open_folder_store(const FinalizePlan& plan, const Environment& environment,
                                              const StopRequested& should_stop) {
  return std::make_unique<FolderStore>(plan, environment, should_stop);
}

}  // namespace tidegate
