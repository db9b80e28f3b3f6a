#include "runtime/checkpoint/output_recovery.hpp"

#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/output/committed_lines.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/flat_plan.hpp"
#include "runtime/checkpoint/output_label.hpp"
#include "runtime/checkpoint/released_lines.hpp"

namespace tidegate {
namespace {

bool goes_to_file(const OutputStart& start, std::size_t output, const std::string& path) {
  return !path.empty() && !path.starts_with(topic_prefix) && !is_partitioned(start.plan, output) &&
         !is_for_flat_sink(start, output);
}

void cut_torn_end(OutputFile& file, const std::string& path, std::uint64_t end) {
  if (end >= file.size()) return;
  log_info("dropped {} bytes of unfinished output at the end of {}", file.size() - end, path);
  file.truncate(end);
}

/// The lines that the checkpoint holds for this output, which follow its saved size.
std::string committed_lines(std::size_t output, const SavedState& state) {
  std::string lines;
  if (output == output::corrections)
    state.read(CommittedLines::stream, [&](std::string_view block) { lines = block; });
  return lines;
}

/// The file must end with a whole line. Returns where the lines begin that the checkpoint knows nothing of.
std::uint64_t write_committed(OutputFile& file, std::uint64_t from, std::string_view lines) {
  if (file.size() - from < lines.size()) file.write(lines.substr(file.size() - from));
  return from + lines.size();
}

void recover_old_file(const OutputStart& start, std::size_t output, const Manifest::Output& mark,
                      GateStart& gate, const SavedState& state) {
  const auto file = start.disk.open(mark.path);
  const std::string committed = committed_lines(output, state);
  const LinesRead lines = check_lines(start.plan, output, *file, mark.size, file->size());
  recover_released_lines(start.plan, output, *file, mark.size + committed.size(), lines.end, gate);
  // The file is left as it is if something else has taken it over.
  if (lines.is_foreign || !file->try_lock()) return;
  cut_torn_end(*file, mark.path, lines.end);
  write_committed(*file, mark.size, committed);
  file->sync();
}

}  // namespace

bool is_for_flat_sink(const OutputStart& start, std::size_t output) {
  const OutputFormat format = format_of(start.plan, output);
  return format == OutputFormat::parquet || format == OutputFormat::arrow ||
         (format == OutputFormat::csv && start.keeps_state());
}

void lock_output(OutputFile& file, const std::string& path) {
  if (file.try_lock()) return;
  throw Failure(fmt::format(
      "the output {} is in use: it is locked by another tidegate process, which writes to it. Stop that one, "
      "or write elsewhere with --out.",
      path));
}

void check_outputs(const OutputStart& start) {
  const std::vector<Destination> destinations = destinations_of(start.plan);
  for (std::size_t output = 0; output < destinations.size(); ++output) {
    const std::string& path = destinations[output].path;
    const auto file = goes_to_file(start, output, path) ? start.disk.open_to_read(path) : nullptr;
    const bool is_own =
        file && start.saved != nullptr && OutputLabel::parse(start.disk.label(path)).writer == start.writer;
    if (file && !is_own) lock_output(*file, path);
    account_for_output(start, output, file.get());
  }
}

OutputFiles open_outputs(const OutputStart& start, GateStart& gate, const SavedState* state) {
  const std::vector<Destination> destinations = destinations_of(start.plan);
  OutputFiles files(destinations.size());
  const auto stored = [&](std::size_t output) {
    return files[output] && files[output]->is_stored() ? files[output].get() : nullptr;
  };
  std::vector<OutputAccount> accounts;
  for (std::size_t output = 0; output < files.size(); ++output) {
    const std::string& path = destinations[output].path;
    if (goes_to_file(start, output, path)) files[output] = start.disk.open(path);
    if (files[output]) lock_output(*files[output], path);
    accounts.push_back(account_for_output(start, output, stored(output)));
  }

  for (std::size_t output = 0; output < files.size(); ++output) {
    const auto& [name, path] = destinations[output];
    const OutputAccount& account = accounts[output];
    if (account.has_moved) recover_old_file(start, output, start.saved->outputs.at(name), gate, *state);
    if (account.is_lost) {
      log_warning("{} no longer holds the `{}` output of earlier runs; those lines are not written again",
                  start.saved->outputs.at(name).path, name);
    }
    OutputFile* file = stored(output);
    if (file == nullptr) continue;
    if (account.is_torn) cut_torn_end(*file, path, account.kept);
    if (account.kept < file->size()) file->truncate(account.kept);
    // What is cut off must be gone for good before the label says that the file is this writer's.
    if (state != nullptr) file->sync();
    start.disk.set_label(path, start.writer);
    if (!account.unsaved_from) continue;
    const std::uint64_t from = write_committed(*file, *account.unsaved_from,
                                               account.continues ? committed_lines(output, *state) : "");
    recover_released_lines(start.plan, output, *file, from, file->size(), gate);
    file->sync();
  }
  const auto sort_released = [](PartitionState& partition) {
    for (auto& [trigger, positions] : partition.released) std::sort(positions.begin(), positions.end());
  };
  for (auto& source : gate.partitions) std::ranges::for_each(source, sort_released);
  for (auto& [source, partitions] : gate.unsaved_partitions) {
    for (auto& [number, partition] : partitions) sort_released(partition.state);
  }
  return files;
}

void close_outputs(const OutputStart& start, const OutputFiles& files, std::uint64_t checkpoint) {
  const std::vector<Destination> destinations = destinations_of(start.plan);
  for (std::size_t output = 0; output < files.size(); ++output) {
    if (!files[output] || !files[output]->is_stored()) continue;
    files[output]->check_intact();
    start.disk.set_label(destinations[output].path,
                         OutputLabel{start.writer, OutputMark::of(*files[output]), checkpoint}.text());
  }
}

void recover_lines(const Plan& plan, std::size_t output, OutputFile& file, const std::string& path,
                   std::uint64_t from, GateStart& start) {
  cut_torn_end(file, path, recover_released_lines(plan, output, file, from, file.size(), start).end);
  file.sync();
}

Manifest::Output mark_output(const OutputFile& file, const std::string& path) {
  const OutputMark mark = OutputMark::of(file);
  return {path, mark.size, mark.tail_hash};
}

}  // namespace tidegate
