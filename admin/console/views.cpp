#include "admin/console/views.hpp"

#include <fmt/format.h>

#include "base/count_text.hpp"
#include "base/display_text.hpp"
#include "base/terminal_text.hpp"
#include "base/time_text.hpp"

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
  const AdminRequest& asked = command.request;
  if (shown == total) return fmt::format("{}: {}\n", noun, with_commas(total));
  if (shown == 0) return fmt::format("{}: {}, none on this page\n", noun, with_commas(total));
  return fmt::format("{}: {} to {} of {}{}\n", noun, with_commas(asked.offset + 1),
                     with_commas(asked.offset + shown), with_commas(total),
                     asked.offset + shown < total
                         ? fmt::format("; add `page {}` for more", asked.offset / asked.limit + 2)
                         : "");
}

std::string actors_text(const Command& command, const AdminResponse& response) {
  TextTable table({"ACTOR", "KIND", "MAILBOX", "TASK"});
  for (const ActorInfo& row : response.actors) {
    table.add({(row.parent.empty() ? "" : "  ") + as_word(row.name), row.kind,
               row.mailbox ? with_commas(*row.mailbox) : "busy", number(row.task)});
  }
  return table.text() + page_line(command, response.actors.size(), response.total, "Actors");
}

std::string inspect_text(const AdminResponse& response) {
  std::string text;
  for (const ActorInfo& actor : response.actors) {
    TextTable table({"actor", as_word(actor.name)});
    table.add({"kind", actor.kind});
    if (!actor.parent.empty()) table.add({"parent", actor.parent});
    if (actor.task) table.add({"task", number(actor.task)});
    table.add({"mailbox", actor.mailbox ? with_commas(*actor.mailbox) : "busy"});
    for (const Detail& detail : actor.details) table.add({detail.name, detail.value});
    text += table.text();
  }
  return text;
}

std::string pending_text(const Command& command, const AdminResponse& response) {
  TextTable table({"ID", "TRIGGER", "KEY", "TIME", "WAITED", "TIME LEFT", "WAITS FOR"});
  for (const HeldTrigger& row : response.held) {
    std::vector<std::string> open;
    for (const HeldNeed& need : row.needs) {
      if (!need.answer_json.empty()) continue;
      open.push_back(need.slice.empty() ? need.need : fmt::format("{} ({})", need.need, need.slice));
    }
    const char* without_deadline = row.timeout == forever ? "no timeout" : "not started";
    table.add({as_word(row.id), row.trigger, as_word(row.key), time_label(row.time),
               response.health.stopped ? "" : display_duration(row.waited),
               row.time_left ? display_duration(*row.time_left) : without_deadline,
               fmt::format("{}", fmt::join(open, ", "))});
  }
  return table.text() + page_line(command, response.held.size(), response.total, "Held triggers");
}

std::string watermarks_text(const AdminResponse& response) {
  TextTable slices({"FEATURE", "SLICE", "SEEN", "COMPLETE", "PUBLISHED", "LAG", "HELD BY", "ALERT"});
  for (const SliceInfo& row : response.slices) {
    slices.add({row.feature, slice_word(row.slice), time_label(row.seen), time_label(row.complete),
                time_label(row.published), row.complete_lag ? display_duration(*row.complete_lag) : "",
                row.held_by ? fmt::format("{}/{}", row.source, *row.held_by) : "", row.alert_owner});
  }
  TextTable partitions(
      {"PARTITION", "STATE", "POSITION", "SEEN", "WATERMARK", "UNREAD BYTES", "TASK", "INPUT"});
  for (const PartitionInfo& row : response.partitions) {
    partitions.add({fmt::format("{}/{}", row.source, row.partition), row.state,
                    row.position < 0 ? "" : std::to_string(row.position), time_label(row.seen),
                    time_label(row.watermark), row.unread == 0 ? "" : with_commas(row.unread),
                    number(row.task), row.name});
  }
  TextTable tables(
      {"TABLE", "FINAL UP TO", "SLOWEST SLICE", "ITS WATERMARK", "RETIRED", "LATE COMMITS", "FAULT"});
  for (const FinalizeInfo& row : response.finalized)
    tables.add({row.table, time_label(row.watermark), slice_word(row.slowest_slice),
                row.slowest_slice.empty() ? "" : time_label(row.slowest_watermark),
                fmt::format("{}", fmt::join(row.retired, ", ")), with_commas(row.late_commits), row.fault});
  return slices.text() + (response.slices.empty() ? "" : "\n") + partitions.text() +
         (response.finalized.empty() ? "" : "\n") + tables.text();
}

std::string value_text(const ValueInfo& value) {
  TextTable table({"TIME", "VISIBLE FROM", "OP", "REVISION", "PARTITION", "POSITION", "VALUES"});
  for (const VersionInfo& row : value.versions) {
    table.add({time_label(row.time), time_label(row.visible_from), row.op,
               row.revision_json == "null" ? "" : row.revision_json, std::to_string(row.partition),
               std::to_string(row.position), printable_json(row.values_json)});
  }
  return fmt::format("{} of {}{} at {}; watermark {}\n{}\n\n{}Versions: {}{}\n", printable(value.feature),
                     as_word(value.key), value.slice.empty() ? "" : " in " + as_word(value.slice),
                     time_label(value.at), time_label(value.watermark), printable_json(value.answer_json),
                     table.text(), with_commas(value.version_count),
                     value.version_count > value.versions.size() ? "; add `limit N` for more" : "");
}

std::string checkpoints_text(const AdminResponse& response) {
  TextTable table({"CHECKPOINT", "TAKEN", "AGE", "TOOK", "BYTES", "TASK"});
  for (const CheckpointInfo& row : response.checkpoints) {
    const bool dated = row.taken_at.finite();
    const bool live = !response.health.stopped;
    const Duration below_a_millisecond{row.taken_at.nanos % 1'000'000};
    table.add({std::to_string(row.number),
               dated ? time_label({(row.taken_at - below_a_millisecond).nanos}) : "",
               dated && live ? display_duration(response.now - row.taken_at) : "",
               live ? display_duration(row.took) : "", with_commas(row.bytes), number(row.task)});
  }
  if (response.checkpoints.empty()) return "No checkpoint has been taken; a node needs --state for them.\n";
  return fmt::format("{}State: {} bytes\n", table.text(), with_commas(response.health.state_bytes));
}

std::string memory_text(const AdminResponse& response) {
  TextTable table({"KIND", "NAME", "IN MEMORY", "ON DISK INSTEAD", "LIMIT"});
  for (const MemoryInfo& row : response.memory) {
    table.add({row.kind, row.name, with_commas(row.memory_bytes), with_commas(row.disk_bytes),
               row.limit_bytes > 0 ? with_commas(row.limit_bytes) : ""});
  }
  return table.text() + "Sizes are bytes. Those in memory are estimates, but for a process's.\n";
}

std::string rejects_text(const AdminResponse& response) {
  std::string text;
  for (const RejectGroup& group : response.rejects) {
    text += fmt::format("{} of the last {}, from {}: {}\n    {}\n", with_commas(group.count),
                        with_commas(response.total), printable(group.source), printable(group.cause),
                        printable(group.advice));
    for (const RejectGroup::Sample& sample : group.samples)
      text += fmt::format("    partition {}, position {}: {}\n", sample.partition, sample.position,
                          printable(sample.raw));
  }
  return text.empty() ? "No record has been rejected lately.\n" : text;
}

std::string reading_text(const AdminResponse& response) {
  std::string text;
  for (const SourceInfo& row : response.sources)
    text += fmt::format("{}: {}\n", printable(row.source), row.paused ? "paused" : "reading");
  return text;
}

}  // namespace

std::string time_label(EventTime time) {
  if (time.finite()) return format_time(time);
  return time == EventTime::max() ? "ended" : "nowhere yet";
}

std::string response_text(const Command& command, const AdminResponse& response) {
  using Kind = AdminRequest::Kind;
  switch (command.request.kind) {
    case Kind::why:
      return why_text(response);
    case Kind::pending:
      return pending_text(command, response);
    case Kind::watermarks:
      return watermarks_text(response);
    case Kind::alerts:
      return alerts_text(response, false);
    case Kind::get:
      return response.value ? value_text(*response.value) : "";
    case Kind::actors:
      return actors_text(command, response);
    case Kind::inspect:
      return inspect_text(response);
    case Kind::checkpoints:
      return checkpoints_text(response);
    case Kind::rejects:
      return rejects_text(response);
    case Kind::top:
      return top_text(response);
    case Kind::pause:
    case Kind::resume:
      return reading_text(response);
    default:
      if (command.spec->name == "memory") return memory_text(response);
      return command.spec->name == "nodes" ? nodes_text(response) : status_text(response);
  }
}

}  // namespace tidegate::console
