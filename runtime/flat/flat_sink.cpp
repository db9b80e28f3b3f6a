#include "runtime/flat/flat_sink.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/failure.hpp"
#include "base/pack.hpp"
#include "formats/flat/csv_rows.hpp"
#include "plan/destinations.hpp"
#include "plan/flat_plan.hpp"
#include "runtime/checkpoint/output_label.hpp"
#include "runtime/checkpoint/output_recovery.hpp"
#include "runtime/flat/parted_output.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate {
namespace {

constexpr const char* parts_stream = "parts";

std::map<std::size_t, PartMark> read_part_marks(const SavedState* state) {
  std::map<std::size_t, PartMark> marks;
  if (state == nullptr) return marks;
  state->read(parts_stream, [&](std::string_view block) {
    for (Unpacker in(block); !in.done();) {
      PartMark& mark = marks[in.count()];
      mark = {std::string(in.text()), in.flag(), in.count(), in.count(), in.count(), in.flag()};
    }
  });
  return marks;
}

/// A place that a start with state has to recover.
struct PartPlace {
  std::size_t output;
  PartMark at;
  PartMark saved;
  const ColumnType* row;  ///< Null where the output has gone elsewhere.
};

/// A folder that was moved or copied with its state takes its log along. Otherwise an output that has a new
/// destination may have left a part at its old one.
std::vector<PartPlace> places_to_recover(const OutputStart& start, const SavedState* state) {
  std::map<std::size_t, PartMark> marks = read_part_marks(state);
  std::vector<PartPlace> places;
  for (const std::size_t output : {output::decisions, output::diverted}) {
    const PartMark& saved = marks[output];
    const PartMark now{destinations_of(start.plan)[output].path,
                       format_of(start.plan, output) == OutputFormat::csv};
    const bool is_flat = is_for_flat_sink(start, output);
    const auto has_saved_part = [&](const PartMark& at) {
      if (at.is_csv != saved.is_csv || saved.path.empty()) return false;
      const PartLog log = PartLog::read(start.disk, {at.path}, saved);
      return log.writer == start.writer &&
             (saved.number == 0 || (!log.entries.empty() && log.entries.back().number >= saved.number));
    };
    const bool goes_on = is_flat && has_saved_part(now);
    const bool has_left = !goes_on && !(is_flat && now.path == saved.path) && has_saved_part(saved);
    if (saved.was_pending && !goes_on && !has_left && !start.saved->stopped && !start.allow_loss) {
      throw Failure(
          fmt::format("{} was removed or replaced after a crash, and may have held decisions for {}. Put it "
                      "back, or pass {} "
                      "to go on without them.",
                      PartPaths{saved.path}.work_folder(), saved.path, state_loss_flag));
    }
    if (has_left) places.push_back({output, {saved.path, saved.is_csv}, saved, nullptr});
    if (is_flat) places.push_back({output, now, saved, &flat_table_of(start.plan, output)->row});
  }
  return places;
}

/// A run without state may replace the parts of one with state only if it is told to.
void check_single_file(const OutputStart& start, std::size_t output) {
  const std::string path = destinations_of(start.plan)[output].path;
  if (!PartPaths{path}.list_folder().empty() && !start.overwrite)
    refuse_unaccounted(path, "a folder of parts");
  const auto file = start.disk.open_to_read(path);
  if (file) lock_output(*file, path);
  account_for_output(start, output, file.get());
}

}  // namespace

/// A Parquet file of a run without state, or Arrow's stream. It is whole when the run has ended.
class FlatSink::SingleFile final : public RecordWriter {
 public:
  SingleFile(const OutputStart& start, std::size_t output)
      : disk_(start.disk), paths_{destinations_of(start.plan)[output].path}, writer_(start.writer) {
    if (paths_.output != "-") claim();
    table_ = TableWriter::open(flat_table_of(start.plan, output)->row, paths_.output);
  }

  bool reads_labels() const override { return false; }
  void take(const SharedOutput& records) override {
    for (std::size_t record = 0; record < records->size(); ++record) table_->add(records->line(record));
  }

  void finish() {
    table_->finish();
    if (!lock_ || !lock_->is_stored()) return;
    if (!lock_->is_linked())
      throw Failure(fmt::format(
          "the output {} was deleted, moved or replaced while tidegate was writing to it", paths_.output));
    disk_.set_label(paths_.output,
                    OutputLabel{writer_, OutputMark::of(*disk_.open_to_read(paths_.output))}.text());
  }

 private:
  void claim() {
    if (std::filesystem::is_directory(paths_.output)) {
      if (const auto log = disk_.open_to_read(paths_.log())) lock_output(*log, paths_.output);
      for (const auto& [name, number] : paths_.list_folder()) {
        if (number) disk_.remove(paths_.part(*number));
      }
      disk_.remove(paths_.output);
      std::filesystem::remove_all(paths_.work_folder());
    }
    lock_ = disk_.open(paths_.output);
    lock_output(*lock_, paths_.output);
    if (lock_->is_stored()) disk_.set_label(paths_.output, writer_);
  }

  Disk& disk_;
  PartPaths paths_;
  std::string writer_;
  std::unique_ptr<OutputFile> lock_;
  std::unique_ptr<TableWriter> table_;
};

void FlatSink::check(const OutputStart& start, const SavedState* state) {
  if (!start.keeps_state()) {
    for (const std::size_t output : {output::decisions, output::diverted}) {
      if (is_for_flat_sink(start, output)) check_single_file(start, output);
    }
    return;
  }
  for (const auto& [output, at, saved, row] : places_to_recover(start, state))
    account_for_parts(start, at, saved, row != nullptr && at.is_csv ? csv_header_of(*row) : "");
}

FlatSink::FlatSink(const OutputStart& start, const SavedState* state, GateStart& gate) {
  if (!start.keeps_state()) {
    for (const std::size_t output : {output::decisions, output::diverted}) {
      if (is_for_flat_sink(start, output)) single_[output] = std::make_unique<SingleFile>(start, output);
    }
    return;
  }
  for (const auto& [output, at, saved, row] : places_to_recover(start, state)) {
    auto recovered = std::make_unique<PartedOutput>(start, at, saved, row, gate);
    if (row != nullptr) parted_[output] = std::move(recovered);
  }
}

FlatSink::~FlatSink() = default;

RecordWriter* FlatSink::writer(std::size_t output) const {
  if (parted_.contains(output)) return parted_.at(output).get();
  return single_.contains(output) ? single_.at(output).get() : nullptr;
}

void FlatSink::cut(Checkpoint& checkpoint) {
  // The first checkpoint of each start removes the stream, unless it is written again here.
  if (parted_.empty()) return;
  Bytes block;
  Packer out(block);
  for (const auto& [output, parted] : parted_) {
    const PartMark& mark = parted->cut();
    out.count(output).text(mark.path).flag(mark.is_csv).count(mark.number).count(mark.offset).count(mark.end);
    out.flag(mark.was_pending);
  }
  checkpoint.snapshot.push_back(replace_stream(parts_stream, std::move(block)));
}

void FlatSink::pre_commit() {
  for (const auto& [output, parted] : parted_) parted->pre_commit();
}

void FlatSink::post_commit() {
  for (const auto& [output, parted] : parted_) parted->post_commit();
}

void FlatSink::flush() {
  for (const auto& [output, parted] : parted_) parted->flush();
  for (const auto& [output, single] : single_) single->finish();
}

}  // namespace tidegate
