#include "runtime/checkpoint/file_sink.hpp"

#include "formats/flat/csv_rows.hpp"
#include "plan/destinations.hpp"
#include "plan/flat_plan.hpp"

namespace tidegate {

FileSink::FileSink(OutputStart start, OutputFiles files, const Environment& environment,
                   const SavedState* state)
    : start_(std::move(start)),
      environment_(environment),
      state_(state),
      files_(std::move(files)),
      pipes_(environment.wake),
      writers_(files_.size()) {
  start_.saved = nullptr;
}

std::map<std::string, std::string> FileSink::start(std::string_view unsaved_corrections) {
  std::map<std::string, std::string> unwritten;
  if (state_ != nullptr) unwritten = PipeOutputs::read_unwritten(*state_);
  const std::vector<Destination> destinations = destinations_of(start_.plan);
  for (std::size_t output = 0; output < files_.size(); ++output) {
    if (!files_[output]) continue;
    if (start_.is_backfill && output == output::decisions) files_[output]->allow_delay();
    writers_[output] = pipes_.add(destinations[output].path, *files_[output]);
    if (format_of(start_.plan, output) == OutputFormat::csv)
      writers_[output]->write(csv_header_of(flat_table_of(start_.plan, output)->row));
    if (const auto lines = unwritten.extract(destinations[output].path))
      writers_[output]->write(lines.mapped());
  }
  if (const auto& file = files_[output::corrections]; state_ != nullptr && file && file->is_stored()) {
    corrections_ = std::make_unique<CommittedLines>(*file, *state_, unsaved_corrections);
    writers_[output::corrections] = corrections_.get();
  }
  return unwritten;
}

std::map<std::string, Manifest::Output> FileSink::marks() const {
  std::map<std::string, Manifest::Output> marks;
  const std::vector<Destination> destinations = destinations_of(start_.plan);
  for (std::size_t output = 0; output < files_.size(); ++output) {
    if (!files_[output] || !files_[output]->is_stored()) continue;
    files_[output]->check_intact();
    marks[destinations[output].name] = mark_output(*files_[output], destinations[output].path);
  }
  return marks;
}

void FileSink::poll() {
  pipes_.step();
  // Each write checks its file too, but a quiet node may not write for a long time.
  const auto now = std::chrono::steady_clock::now();
  if (now < next_file_check_) return;
  next_file_check_ = now + std::chrono::milliseconds{200};
  for (const auto& file : files_) {
    if (file) file->check_intact();
  }
}

void FileSink::cut(Checkpoint& checkpoint) {
  if (state_ == nullptr) return;
  if (corrections_) corrections_->cut(checkpoint.snapshot);
  pipes_.save(checkpoint.snapshot);
}

void FileSink::pre_commit() {
  if (state_ == nullptr) return;
  for (const auto& file : files_) {
    if (file) file->sync();
  }
}

void FileSink::post_commit() {
  if (corrections_) corrections_->flush();
}

}  // namespace tidegate
