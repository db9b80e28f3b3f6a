#include "runtime/state/output_recovery.hpp"

#include <fmt/core.h>

#include <charconv>

#include "messages/failure.hpp"
#include "messages/field_reader.hpp"
#include "messages/json_text.hpp"
#include "messages/log.hpp"
#include "runtime/outputs/committed_lines.hpp"
#include "runtime/outputs/destinations.hpp"
#include "runtime/outputs/finalize_plan.hpp"
#include "runtime/state/redeployment.hpp"

namespace tidegate {
namespace {

std::uint64_t hash_before(const OutputFile& file, std::uint64_t end) {
  const std::uint64_t count = std::min<std::uint64_t>(end, 256);
  Bytes tail;
  if (count > 0) file.read_at(end - count, count, tail);
  return hash_text(tail.view());
}

bool continues(const OutputFile& file, const Manifest::Output& mark) {
  return file.is_stored() && file.size() >= mark.size && hash_before(file, mark.size) == mark.tail_hash;
}

/// Takes note of the lines that an earlier run wrote after its last checkpoint.
class ReleasedLines {
 public:
  ReleasedLines(const Plan& plan, GateStart& start) : plan_(plan), start_(start) {}

  /// Returns false if the line is not one that tidegate writes to this output.
  bool learn(std::size_t output, std::string_view line) {
    if (output >= output::first_feature)
      return start_.published[output - output::first_feature].learn(Bytes(line));
    if (output == output::alerts) {
      if (!line.starts_with(R"({"alert":)") || fields_.read(line) != nullptr) return false;
      start_.unsaved_alerts.emplace_back(line);
      return true;
    }
    std::size_t partition = 0;
    Position position;
    if (fields_.read(line) != nullptr || !parse(partition_, partition) || !parse(position_, position.value))
      return false;
    if (output == output::corrections) return true;
    const bool is_decision = output == output::decisions || output == output::diverted;
    const std::string_view owner = fields_[is_decision ? trigger_ : source_];
    if (!owner.starts_with('"')) return false;
    const std::string name = unquote(owner);
    const auto is_named = [&](const auto& candidate) { return candidate.name == name; };
    if (is_decision) {
      const auto trigger = std::find_if(plan_.triggers.begin(), plan_.triggers.end(), is_named);
      PartitionState* state = trigger == plan_.triggers.end() ? nullptr : find(trigger->source, partition);
      if (state != nullptr) state->released[name].push_back(position);
      if (state != nullptr && !plan_.outputs.corrections.empty()) {
        start_.unsaved_decisions.append(line);
        start_.unsaved_decisions.append('\n');
      }
      return true;
    }
    const auto source =
        std::find_if(plan_.sources.begin(), plan_.sources.end(), is_named) - plan_.sources.begin();
    if (PartitionState* state = find(static_cast<std::size_t>(source), partition)) {
      Position& through = output == output::late ? state->late_through : state->rejects_through;
      through = std::max(through, position);
    }
    return true;
  }

 private:
  template <class Integer>
  bool parse(FieldId field, Integer& value) const {
    const std::string_view text = fields_[field];
    return !text.empty() && std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{};
  }

  PartitionState* find(std::size_t source, std::size_t partition) {
    if (source >= start_.partitions.size() || partition >= start_.partitions[source].size()) return nullptr;
    return &start_.partitions[source][partition];
  }

  const Plan& plan_;
  GateStart& start_;
  FieldReader fields_;
  FieldId trigger_ = fields_.want("trigger");
  FieldId source_ = fields_.want("source");
  FieldId partition_ = fields_.want("partition");
  FieldId position_ = fields_.want("position");
};

/// Returns the end of the last good line. A power loss can leave a hole, and what follows one does not count.
std::uint64_t learn_lines(const OutputFile& file, std::uint64_t offset, std::size_t output,
                          ReleasedLines& released) {
  Bytes block;
  for (std::size_t count = std::size_t{1} << 20U; offset < file.size();) {
    block.clear();
    file.read_at(offset, count, block);
    std::string_view rest = block.view();
    for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
         rest.remove_prefix(end + 1)) {
      if (!released.learn(output, rest.substr(0, end))) return offset;
      offset += end + 1;
    }
    if (rest.size() < block.size()) continue;
    if (block.size() < count || rest.find('\0') != std::string_view::npos) break;
    count *= 2;
  }
  return offset;
}

void cut_torn_end(OutputFile& file, const std::string& path, std::uint64_t end) {
  if (end >= file.size()) return;
  log_info("dropped {} bytes of unfinished output at the end of {}", file.size() - end, path);
  file.truncate(end);
}

void recover(OutputFile& file, const std::string& path, std::uint64_t from, std::size_t output,
             ReleasedLines& released, const SavedState& state) {
  const std::uint64_t end = learn_lines(file, from, output, released);
  cut_torn_end(file, path, end);
  if (output == output::corrections) {
    state.read(CommittedLines::stream, [&](std::string_view lines) {
      if (end - from < lines.size()) file.write(lines.substr(end - from));
    });
  }
  file.sync();
}

}  // namespace

void recover_lines(const Plan& plan, std::size_t output, OutputFile& file, const std::string& path,
                   std::uint64_t from, GateStart& start) {
  ReleasedLines released(plan, start);
  cut_torn_end(file, path, learn_lines(file, from, output, released));
  file.sync();
}

Manifest::Output mark_output(const OutputFile& file, const std::string& path) {
  return {path, file.size(), hash_before(file, file.size())};
}

std::vector<std::unique_ptr<OutputFile>> open_outputs(const Plan& plan, Disk& disk, const Manifest* saved,
                                                      bool allow_loss, GateStart& start,
                                                      const SavedState* state) {
  const std::vector<Destination> destinations = destinations_of(plan);
  std::vector<std::unique_ptr<OutputFile>> files;
  files.reserve(destinations.size());
  for (const Destination& to : destinations) {
    const bool is_file =
        !to.path.empty() && !to.path.starts_with(topic_prefix) && !is_partitioned(plan, files.size());
    files.push_back(is_file ? disk.open(to.path) : nullptr);
  }

  ReleasedLines released(plan, start);
  for (std::size_t output = 0; output < files.size(); ++output) {
    OutputFile* file = files[output].get();
    const auto& [name, path] = destinations[output];
    if (saved == nullptr && file != nullptr && file->is_stored()) file->truncate(0);
    if (saved == nullptr || !saved->outputs.contains(name)) continue;

    // A file is known by its content, so that a folder can be moved or copied with its state.
    const Manifest::Output& mark = saved->outputs.at(name);
    const bool has_old_file = mark.path != path && disk.exists(mark.path);
    if (file != nullptr && continues(*file, mark) && (mark.size > 0 || !has_old_file)) {
      recover(*file, path, mark.size, output, released, *state);
    } else if (const auto old = has_old_file ? disk.open(mark.path) : nullptr; old && continues(*old, mark)) {
      recover(*old, mark.path, mark.size, output, released, *state);
    } else if (saved->stopped || allow_loss) {
      log_warning("{} no longer holds the `{}` output of earlier runs; those lines are not written again",
                  mark.path, name);
    } else {
      throw Failure(fmt::format(
          "the output {} was removed, truncated or replaced after a crash, so it is unknown what was already "
          "released. Put the file back, or pass {} to go on and risk repeats.",
          mark.path, loss_flag));
    }
  }
  for (auto& source : start.partitions) {
    for (PartitionState& partition : source) {
      for (auto& [trigger, positions] : partition.released) std::sort(positions.begin(), positions.end());
    }
  }
  return files;
}

}  // namespace tidegate
