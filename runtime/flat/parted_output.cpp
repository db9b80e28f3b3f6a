#include "runtime/flat/parted_output.hpp"

#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>

#include "base/failure.hpp"
#include "formats/flat/csv_rows.hpp"
#include "runtime/checkpoint/output_recovery.hpp"
#include "runtime/checkpoint/released_lines.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

PartedOutput::PartedOutput(const OutputStart& start, const PartMark& at, const PartMark& saved,
                           const ColumnType* row, GateStart& gate)
    : plan_(start.plan),
      disk_(start.disk),
      row_(row),
      paths_{at.path},
      mark_(at),
      log_(disk_.open(paths_.log())) {
  lock_output(*log_, at.path);
  const PartAccount account =
      account_for_parts(start, at, saved, row != nullptr && at.is_csv ? csv_header_of(*row) : "");
  const std::vector<PartEntry>& entries = account.log.entries;
  for (const PartEntry& entry : entries) {
    if (entry.number <= saved.number) continue;
    for (const auto& [trigger, runs] : entry.decided) {
      for (const PositionRun& run : runs)
        pass_over_decisions(plan_, trigger.first, trigger.second, {run.first}, {run.end}, gate);
    }
  }
  // A part without a pending file counts as published, so its line has to go before that file does.
  log_->truncate(account.log.size);
  log_->sync();
  mark_.number = std::max(saved.number, account.last_part);
  mark_.offset = entries.empty() ? 0 : entries.back().offset;
  at.is_csv ? recover_file(account, start.writer) : recover_folder(account);
  for (const auto& file : std::filesystem::directory_iterator(paths_.work_folder())) {
    if (file.path() != paths_.log()) disk_.remove(file.path());
  }
  // What was replaced is gone for good before the log says that the output is this state's.
  if (log_->size() == 0) log_->write(start.writer + '\n');
  if (csv_ && row != nullptr) {
    if (csv_->size() == 0) csv_->write(csv_header_of(*row));
    csv_->sync();
    mark_.offset = log_->size();
    mark_.end = csv_->size();
    log_->write(PartEntry{++mark_.number, mark_.end, mark_.end}.line());
  }
  log_->sync();
}

void PartedOutput::recover_folder(const PartAccount& account) {
  if (disk_.open_to_read(paths_.output)) disk_.remove(paths_.output);
  for (const auto& [name, number] : paths_.list_folder()) {
    if (number > account.last_part) disk_.remove(paths_.part(*number));
  }
  std::filesystem::create_directories(paths_.output);
  sync_directory(std::filesystem::path(paths_.output).parent_path());
  const auto device_of = [](const std::string& path) {
    struct stat status {};
    return ::stat(path.c_str(), &status) == 0 ? status.st_dev : dev_t{};
  };
  if (device_of(paths_.output) != device_of(paths_.work_folder())) {
    throw Failure(
        fmt::format("parts are moved to {} from {}, which is on another file system; mount the folder "
                    "above them",
                    paths_.output, paths_.work_folder()));
  }
  if (account.has_pending) publish(account.log.entries.back());
}

void PartedOutput::recover_file(const PartAccount& account, const std::string& writer) {
  csv_ = disk_.open(paths_.output);
  lock_output(*csv_, paths_.output);
  csv_->truncate(account.kept);
  if (account.has_pending) {
    PartEntry rest = account.log.entries.back();
    if (csv_->size() == 0 && row_ != nullptr) csv_->write(csv_header_of(*row_));
    if (account.kept == 0) rest.begin = csv_->size();
    publish(rest);
  }
  csv_->sync();
  disk_.set_label(paths_.output, writer);
}

PartedOutput::Part& PartedOutput::open_part() {
  if (open_) return *open_;
  const std::string path = paths_.pending(mark_.number + 1);
  Part part;
  part.entry.number = mark_.number + 1;
  part.file = disk_.open(path);
  if (!csv_) part.table = TableWriter::open(*row_, path);
  return open_.emplace(std::move(part));
}

void PartedOutput::take(const SharedOutput& records) {
  Part& part = open_part();
  if (csv_) part.file->write(records->lines());
  std::vector<std::int64_t>* positions = nullptr;
  for (std::size_t record = 0; record < records->size(); ++record) {
    if (part.table) part.table->add(records->line(record));
    const OutputBatch::Label& label = records->label(record);
    const OutputBatch::Label& before = records->label(record == 0 ? 0 : record - 1);
    if (positions == nullptr || label.trigger != before.trigger || label.partition != before.partition)
      positions = &part.positions[{plan_.triggers[label.trigger].name, label.partition}];
    positions->push_back(label.position.value);
  }
}

void PartedOutput::flush() {
  if (mark_.number == 0) open_part();
}

const PartMark& PartedOutput::cut() {
  cut_ = std::exchange(open_, std::nullopt);
  mark_.was_pending = cut_.has_value();
  if (!cut_) return mark_;
  mark_.number = cut_->entry.number;
  mark_.offset = log_->size();
  cut_->entry.begin = mark_.end;
  cut_->entry.end = mark_.end += csv_ ? cut_->file->size() : 0;
  return mark_;
}

void PartedOutput::pre_commit() {
  if (csv_) csv_->check_intact();
  if (!cut_) return;
  if (cut_->table) cut_->table->finish();
  cut_->file->sync();
  for (auto& [trigger, positions] : cut_->positions)
    cut_->entry.decided[trigger] = runs_of(std::move(positions));
  log_->write(cut_->entry.line());
  log_->sync();
}

void PartedOutput::post_commit() {
  if (const std::optional<Part> part = std::exchange(cut_, std::nullopt)) publish(part->entry);
}

void PartedOutput::publish(const PartEntry& entry) {
  if (csv_) {
    append_pending(entry);
    return disk_.remove(paths_.pending(entry.number));
  }
  std::error_code error;
  std::filesystem::rename(paths_.pending(entry.number), paths_.part(entry.number), error);
  if (error) throw Failure(fmt::format("cannot write {}: {}", paths_.part(entry.number), error.message()));
  sync_directory(paths_.output);
  sync_directory(paths_.work_folder());
}

/// After a crash the file may have a start of the part already, and after a power loss a hole in that.
void PartedOutput::append_pending(const PartEntry& entry) {
  constexpr std::size_t block = std::size_t{1} << 20U;
  const auto pending = disk_.open(paths_.pending(entry.number));
  for (std::uint64_t offset = 0; offset < pending->size(); offset += block) {
    Bytes wanted;
    Bytes there;
    pending->read_at(offset, block, wanted);
    csv_->read_at(entry.begin + offset, wanted.size(), there);
    const auto same = static_cast<std::size_t>(
        std::mismatch(there.data(), there.data() + there.size(), wanted.data()).first - there.data());
    if (same < there.size()) csv_->truncate(entry.begin + offset + same);
    csv_->write(wanted.view().substr(same));
  }
  csv_->sync();
}

}  // namespace tidegate
