#include "runtime/checkpoint/released_lines.hpp"

#include <algorithm>
#include <charconv>

#include "base/field_reader.hpp"
#include "base/json_text.hpp"

namespace tidegate {
namespace {

class ReleasedLines {
 public:
  /// Without a `start`, it takes note of nothing.
  ReleasedLines(const Plan& plan, std::size_t output, GateStart* start)
      : plan_(plan), output_(output), start_(start) {
    if (output < output::first_feature) return;
    const std::optional<PublishPlan>& publish = plan.features[output - output::first_feature].publish;
    if (publish && publish->format != PublishFormat::changes)
      rows_.emplace(plan, output - output::first_feature);
  }

  LinesRead read(const OutputFile& file, std::uint64_t offset, std::uint64_t to) {
    // A power loss can leave a hole of zeros, and what follows one does not count.
    const auto has_hole = [](std::string_view text) { return text.find('\0') != std::string_view::npos; };
    Bytes block;
    for (std::size_t count = std::size_t{1} << 20U; offset < to;) {
      block.clear();
      file.read_at(offset, std::min<std::uint64_t>(count, to - offset), block);
      std::string_view rest = block.view();
      for (std::size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
           rest.remove_prefix(end + 1)) {
        if (!recover_line(rest.substr(0, end))) return {offset, !has_hole(rest.substr(0, end))};
        offset += end + 1;
      }
      if (rest.size() < block.size()) continue;
      if (has_hole(rest)) break;
      if (block.size() < count) return {offset, !rest.empty() && !rest.starts_with('{')};
      count *= 2;
    }
    return {offset};
  }

 private:
  /// Returns false if the line is not one that tidegate writes to this output.
  bool recover_line(std::string_view line) {
    if (output_ >= output::first_feature) {
      PublishedMarks unused;
      return (start_ != nullptr ? start_->published[output_ - output::first_feature] : unused)
          .recover_line(Bytes(line), rows_ ? &*rows_ : nullptr);
    }
    if (fields_.read(line) != nullptr) return false;
    if (output_ == output::alerts) {
      if (!line.starts_with(R"({"alert":)")) return false;
      if (start_ != nullptr) start_->unsaved_alerts.emplace_back(line);
      return true;
    }
    std::size_t partition = 0;
    Position position;
    if (!parse(partition_, partition) || !parse(position_, position.value)) return false;
    const bool is_decision = output_ == output::decisions || output_ == output::diverted;
    const std::string_view owner =
        fields_[is_decision || output_ == output::corrections ? trigger_ : source_];
    if (!owner.starts_with('"')) return false;
    if (start_ == nullptr) return true;
    if (output_ == output::corrections) {
      append_line(start_->unsaved_corrections, line);
    } else if (is_decision) {
      recover_decision(unquote(owner), partition, position, line);
    } else if (!fields_[trigger_].empty()) {
      // A router's reject is not in the order of its partition.
      const auto trigger = std::ranges::find(plan_.triggers, unquote(fields_[trigger_]), &TriggerPlan::name);
      start_->unsaved_flaws.emplace(trigger - plan_.triggers.begin(), partition, position);
    } else if (const auto source = std::ranges::find(plan_.sources, unquote(owner), &SourcePlan::name);
               source != plan_.sources.end()) {
      PartitionState& state =
          state_of(static_cast<std::size_t>(source - plan_.sources.begin()), partition, position);
      Position& through = output_ == output::late ? state.late_through : state.rejects_through;
      if (source->from) {
        state.released[PartitionState::listed_rejects].push_back(position);
      } else {
        through = std::max(through, position);
      }
    }
    return true;
  }

  void recover_decision(const std::string& name, std::size_t partition, Position position,
                        std::string_view line) {
    const auto trigger = std::ranges::find(plan_.triggers, name, &TriggerPlan::name);
    if (trigger == plan_.triggers.end()) return;
    state_of(trigger->source, partition, position, /*quotes_record=*/!trigger->event)
        .released[name]
        .push_back(position);
    if (!plan_.outputs.corrections.empty()) append_line(start_->unsaved_decisions, line);
  }

  static void append_line(Bytes& lines, std::string_view line) {
    lines.append(line);
    lines.append('\n');
  }

  template <class Integer>
  bool parse(FieldId field, Integer& value) const {
    const std::string_view text = fields_[field];
    return !text.empty() && std::from_chars(text.data(), text.data() + text.size(), value).ec == std::errc{};
  }

  PartitionState& state_of(std::size_t source, std::size_t partition, Position position,
                           bool quotes_record = true) {
    if (partition < start_->partitions[source].size()) return start_->partitions[source][partition];
    UnsavedPartition& unsaved = start_->unsaved_partitions[source][partition];
    if (unsaved.event.empty() && quotes_record) {
      unsaved.position = position;
      unsaved.event = Bytes(fields_[event_]);
    }
    return unsaved.state;
  }

  const Plan& plan_;
  std::size_t output_;
  GateStart* start_;
  std::optional<PublishedRows> rows_;
  FieldReader fields_;
  FieldId trigger_ = fields_.want("trigger");
  FieldId source_ = fields_.want("source");
  FieldId partition_ = fields_.want("partition");
  FieldId position_ = fields_.want("position");
  FieldId event_ = fields_.want("event");
};

}  // namespace

LinesRead recover_released_lines(const Plan& plan, std::size_t output, const OutputFile& file,
                                 std::uint64_t from, std::uint64_t to, GateStart& start) {
  return ReleasedLines(plan, output, &start).read(file, from, to);
}

void pass_over_decisions(const Plan& plan, const std::string& trigger, std::size_t partition, Position first,
                         Position end, GateStart& start) {
  const auto found = std::ranges::find(plan.triggers, trigger, &TriggerPlan::name);
  if (found == plan.triggers.end()) return;
  std::vector<PartitionState>& saved = start.partitions[found->source];
  PartitionState& state =
      partition < saved.size() ? saved[partition] : start.unsaved_partitions[found->source][partition].state;
  std::vector<Position>& released = state.released[trigger];
  for (; first < end; ++first.value) released.push_back(first);
}

LinesRead check_lines(const Plan& plan, std::size_t output, const OutputFile& file, std::uint64_t from,
                      std::uint64_t to) {
  return ReleasedLines(plan, output, nullptr).read(file, from, to);
}

}  // namespace tidegate
