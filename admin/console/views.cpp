#include "admin/console/views.hpp"

#include <fmt/format.h>

#include "base/counted.hpp"
#include "base/terminal_text.hpp"
#include "base/wording.hpp"

namespace tidegate::console {
namespace {

std::string number(std::optional<std::uint64_t> value) {
  return value ? std::to_string(*value) : "";
}

std::string slice_word(const std::string& slice) {
  return slice.empty() ? "" : as_word(slice);
}

std::string page_line(const Command& command, std::uint64_t shown, std::uint64_t total,
                      std::string_view noun) {
  const Inquiry& asked = command.inquiry;
  if (shown == total) return fmt::format("{}: {}\n", noun, with_commas(total));
  if (shown == 0) return fmt::format("{}: {}, none on this page\n", noun, with_commas(total));
  return fmt::format("{}: {} to {} of {}{}\n", noun, with_commas(asked.offset + 1),
                     with_commas(asked.offset + shown), with_commas(total),
                     asked.offset + shown < total
                         ? fmt::format("; add `page {}` for more", asked.offset / asked.limit + 2)
                         : "");
}

std::string actors_text(const Command& command, const Findings& found) {
  Table table({"ACTOR", "KIND", "MAILBOX", "TASK"});
  for (const ActorFacts& row : found.actors) {
    table.add({(row.parent.empty() ? "" : "  ") + as_word(row.name), row.kind,
               row.mailbox ? with_commas(*row.mailbox) : "busy", number(row.task)});
  }
  return table.text() + page_line(command, found.actors.size(), found.total, "Actors");
}

std::string inspect_text(const Findings& found) {
  std::string text;
  for (const ActorFacts& actor : found.actors) {
    Table table({"actor", as_word(actor.name)});
    table.add({"kind", actor.kind});
    if (!actor.parent.empty()) table.add({"parent", actor.parent});
    if (actor.task) table.add({"task", number(actor.task)});
    table.add({"mailbox", actor.mailbox ? with_commas(*actor.mailbox) : "busy"});
    for (const Detail& detail : actor.details) table.add({detail.name, detail.value});
    text += table.text();
  }
  return text;
}

std::string pending_text(const Command& command, const Findings& found) {
  Table table({"ID", "TRIGGER", "KEY", "TIME", "WAITED", "TIME LEFT", "WAITS FOR"});
  for (const HeldTrigger& row : found.held) {
    std::vector<std::string> open;
    for (const HeldNeed& need : row.needs) {
      if (!need.answer_json.empty()) continue;
      open.push_back(need.slice.empty() ? need.need : fmt::format("{} ({})", need.need, need.slice));
    }
    const char* without_deadline = row.timeout == forever ? "no timeout" : "not started";
    table.add({as_word(row.id), row.trigger, as_word(row.key), moment(row.time),
               found.health.stopped ? "" : duration_words(row.waited),
               row.time_left ? duration_words(*row.time_left) : without_deadline,
               fmt::format("{}", fmt::join(open, ", "))});
  }
  return table.text() + page_line(command, found.held.size(), found.total, "Held triggers");
}

std::string watermarks_text(const Findings& found) {
  Table slices({"FEATURE", "SLICE", "SEEN", "COMPLETE", "PUBLISHED", "LAG", "HELD BY", "ALERT"});
  for (const SliceFacts& row : found.slices) {
    slices.add({row.feature, slice_word(row.slice), moment(row.seen), moment(row.complete),
                moment(row.published), row.complete_lag ? duration_words(*row.complete_lag) : "",
                row.held_by ? fmt::format("{}/{}", row.source, *row.held_by) : "", row.alert_owner});
  }
  Table partitions({"PARTITION", "STATE", "POSITION", "SEEN", "WATERMARK", "UNREAD BYTES", "TASK", "INPUT"});
  for (const PartitionFacts& row : found.partitions) {
    partitions.add({fmt::format("{}/{}", row.source, row.partition), row.state,
                    row.position < 0 ? "" : std::to_string(row.position), moment(row.seen),
                    moment(row.watermark), row.unread == 0 ? "" : with_commas(row.unread), number(row.task),
                    row.name});
  }
  Table tables({"TABLE", "FINAL UP TO", "SLOWEST SLICE", "LATE COMMITS", "FAULT"});
  for (const FinalizeFacts& row : found.finalized)
    tables.add({row.table, moment(row.watermark), slice_word(row.slowest_slice),
                with_commas(row.late_commits), row.fault});
  return slices.text() + (found.slices.empty() ? "" : "\n") + partitions.text() +
         (found.finalized.empty() ? "" : "\n") + tables.text();
}

std::string value_text(const ValueFacts& value) {
  Table table({"TIME", "VISIBLE FROM", "OP", "REVISION", "PARTITION", "POSITION", "VALUES"});
  for (const VersionFacts& row : value.versions) {
    table.add({moment(row.time), moment(row.visible_from), row.op,
               row.revision_json == "null" ? "" : row.revision_json, std::to_string(row.partition),
               std::to_string(row.position), printable_json(row.values_json)});
  }
  return fmt::format("{} of {}{} at {}; watermark {}\n{}\n\n{}Versions: {}{}\n", printable(value.feature),
                     as_word(value.key), value.slice.empty() ? "" : " in " + as_word(value.slice),
                     moment(value.at), moment(value.watermark), printable_json(value.answer_json),
                     table.text(), with_commas(value.version_count),
                     value.version_count > value.versions.size() ? "; add `limit N` for more" : "");
}

std::string checkpoints_text(const Findings& found) {
  Table table({"CHECKPOINT", "TAKEN", "AGE", "TOOK", "BYTES", "TASK"});
  for (const CheckpointFacts& row : found.checkpoints) {
    const bool dated = row.taken_at.finite();
    const bool live = !found.health.stopped;
    const Duration below_a_millisecond{row.taken_at.nanos % 1'000'000};
    table.add({std::to_string(row.number), dated ? moment({(row.taken_at - below_a_millisecond).nanos}) : "",
               dated && live ? duration_words(found.now - row.taken_at) : "",
               live ? duration_words(row.took) : "", with_commas(row.bytes), number(row.task)});
  }
  if (found.checkpoints.empty()) return "No checkpoint has been taken; a node needs --state for them.\n";
  return fmt::format("{}State: {} bytes\n", table.text(), with_commas(found.health.state_bytes));
}

std::string reading_text(const Findings& found) {
  std::string text;
  for (const SourceFacts& row : found.sources)
    text += fmt::format("{}: {}\n", printable(row.source), row.paused ? "paused" : "reading");
  return text;
}

}  // namespace

std::string findings_text(const Command& command, const Findings& found) {
  using Topic = Inquiry::Topic;
  switch (command.inquiry.topic) {
    case Topic::why:
      return why_text(found);
    case Topic::pending:
      return pending_text(command, found);
    case Topic::watermarks:
      return watermarks_text(found);
    case Topic::alerts:
      return alerts_text(found, false);
    case Topic::get:
      return found.value ? value_text(*found.value) : "";
    case Topic::actors:
      return actors_text(command, found);
    case Topic::inspect:
      return inspect_text(found);
    case Topic::checkpoints:
      return checkpoints_text(found);
    case Topic::top:
      return top_text(found);
    case Topic::pause:
    case Topic::resume:
      return reading_text(found);
    default:
      return command.form->name == "nodes" ? nodes_text(found) : status_text(found);
  }
}

}  // namespace tidegate::console
