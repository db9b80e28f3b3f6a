#include "admin/console/commands.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/did_you_mean.hpp"
#include "base/failure.hpp"
#include "base/time_text.hpp"

namespace tidegate::console {
namespace {

using Kind = AdminRequest::Kind;

bool takes(const CommandSpec& spec, std::string_view option) {
  return std::find(spec.options.begin(), spec.options.end(), option) != spec.options.end();
}

bool is_count(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

std::uint64_t read_count(std::string_view option, std::string_view text, std::uint64_t least) {
  std::uint64_t count = 0;
  if (!is_count(text) || std::from_chars(text.data(), text.data() + text.size(), count).ec != std::errc{} ||
      count < least || count > AdminRequest::max_rows) {
    throw UsageError(fmt::format("{}: `{}` is not a whole number from {} to {}", option, text, least,
                                 AdminRequest::max_rows));
  }
  return count;
}

Duration read_span(std::string_view option, std::string_view text) {
  const auto span = text == "0" ? Duration{0} : parse_duration(text);
  if (!span || span->count() < 0)
    throw UsageError(fmt::format("{}: `{}` is not a duration, such as 250ms or 10s", option, text));
  return *span;
}

EventTime read_time(const std::string& text) {
  const TimeReader reader({});
  if (const auto time = reader.read(text)) return *time;
  // In a URL, the plus sign of an offset reads as a space.
  if (const std::size_t space = text.rfind(' '); space != std::string::npos) {
    if (const auto time = reader.read(std::string(text).replace(space, 1, "+"))) return *time;
  }
  throw UsageError(fmt::format("at: `{}` is not a time, such as 2026-01-01T10:00:05Z", text));
}

void apply_options(Command& command, const Options& options) {
  AdminRequest& request = command.request;
  std::uint64_t pages_before = 0;
  for (const auto& [name, value] : options) {
    const auto& known = command.spec->options;
    if (!takes(*command.spec, name))
      throw UsageError(fmt::format("unknown option `{}`; {}", name,
                                   known.empty() ? "this takes none" : did_you_mean(name, known)));
    if (value.empty()) continue;
    if (name == "limit") request.limit = read_count(name, value, 1);
    if (name == "offset") request.offset = read_count(name, value, 0);
    if (name == "page") pages_before = read_count(name, value, 1) - 1;
    if (name == "at") request.at = read_time(value);
    if (name == "wait") request.wait = read_span(name, value);
    if (name == "max_age") request.max_age = read_span(name, value);
    if (name == "slice") request.key.insert(request.key.begin(), value);
    if (name == "for") command.duration = value == "ever" ? forever : read_span(name, value);
  }
  request.offset += pages_before * request.limit;
  if (request.offset + request.limit > AdminRequest::max_rows)
    throw UsageError(fmt::format("pages reach only the first {} rows", AdminRequest::max_rows));
}

std::size_t required_arguments(const CommandSpec& spec) {
  if (takes(spec, "at")) return 2;
  return spec.argument == ArgumentKind::id || spec.argument == ArgumentKind::actor ? 1 : 0;
}

}  // namespace

std::span<const CommandSpec> command_specs() {
  // clang-format off
  static const std::vector<CommandSpec> specs{
      {"status", Kind::status, ArgumentKind::nothing, {},
       {"health", "sources", "partitions", "slices", "triggers", "needs", "checkpoints", "alerts", "nodes",
        "finalized", "memory", "outline"},
       "status", "Whether it is ready, what it holds, and its open alerts", "status"},
      {"why", Kind::why, ArgumentKind::id, {}, {"held", "decided"},
       "why ID", "What holds a trigger and whom to page, or what released it", "why p-17"},
      {"pending", Kind::pending, ArgumentKind::trigger, {"page", "limit", "offset"}, {"total", "held"},
       "pending [TRIGGER] [page N] [limit N]", "The held triggers, oldest first", "pending score page 2"},
      {"watermarks", Kind::watermarks, ArgumentKind::feature, {}, {"slices", "partitions", "finalized"},
       "watermarks [FEATURE|SOURCE]", "Seen, complete and published, by slice and partition", "watermarks merchant"},
      {"alerts", Kind::alerts, ArgumentKind::nothing, {}, {"alerts"},
       "alerts", "Open freshness alerts, and the last that closed", "alerts"},
      {"rejects", Kind::rejects, ArgumentKind::nothing, {"limit"}, {"total", "rejects"},
       "rejects [limit N]", "Recent rejects by cause, with samples and what would help", "rejects"},
      {"get", Kind::get, ArgumentKind::feature, {"at", "slice", "limit"}, {"value"},
       "get FEATURE [SLICE] KEY... [at TIME]", "A key's value and its versions", "get merchant m-9 at 2026-01-01T10:00:05Z"},
      {"actors", Kind::actors, ArgumentKind::kind, {"page", "limit", "offset"}, {"total", "actors"},
       "actors [KIND] [page N] [limit N]", "The tree of actors, with mailbox depths", "actors trigger_key"},
      {"inspect", Kind::inspect, ArgumentKind::actor, {}, {"actors"},
       "inspect ACTOR", "One actor's state", "inspect watermark_source/merchants/0"},
      {"checkpoints", Kind::checkpoints, ArgumentKind::nothing, {}, {"checkpoints"},
       "checkpoints", "The last checkpoints: when, how long, how large", "checkpoints"},
      {"tap", Kind::tap, ArgumentKind::output, {"limit", "for"}, {"tapped"},
       "tap [OUTPUT] [limit N] [for DURATION]", "An output's last lines, and those that follow", "tap late for 30s"},
      {"top", Kind::top, ArgumentKind::nothing, {"limit", "for"}, {"health", "sources", "triggers", "needs", "hot_keys"},
       "top [limit N] [for DURATION]", "Rates, outcomes and the busiest keys", "top limit 20"},
      {"memory", Kind::status, ArgumentKind::nothing, {}, {"memory"},
       "memory", "What each feature and trigger takes in memory and on disk", "memory"},
      {"nodes", Kind::status, ArgumentKind::nothing, {}, {"nodes"},
       "nodes", "A cluster's nodes and their tasks", "nodes"},
      {"pause", Kind::pause, ArgumentKind::source, {}, {"sources"},
       "pause [SOURCE]", "Stop reading one source, or all", "pause payments"},
      {"resume", Kind::resume, ArgumentKind::source, {}, {"sources"},
       "resume [SOURCE]", "Read on", "resume payments"}};
  // clang-format on
  return specs;
}

const CommandSpec& spec_named(std::string_view name) {
  std::vector<std::string_view> known{"help", "quit"};
  for (const CommandSpec& spec : command_specs()) {
    if (spec.name == name) return spec;
    known.push_back(spec.name);
  }
  const std::string_view near = likely_intended_word(name, known);
  throw UsageError(fmt::format("unknown command `{}`; {}", name,
                               near.empty() ? "`help` lists them" : fmt::format("did you mean `{}`?", near)));
}

Command make_command(const CommandSpec& spec, std::vector<std::string> arguments, const Options& options) {
  constexpr std::uint64_t short_list = 10;
  const std::size_t most = takes(spec, "at")                        ? arguments.size()
                           : spec.argument == ArgumentKind::nothing ? 0
                                                                    : 1;
  if (arguments.size() < required_arguments(spec) || arguments.size() > most)
    throw UsageError(fmt::format("usage: {}", spec.usage));
  Command command{&spec, {.kind = spec.kind}};
  if (takes(spec, "for")) command.request.limit = short_list;
  if (spec.kind == Kind::tap) command.request.name = "decisions";
  if (!arguments.empty()) {
    command.request.name = std::move(arguments.front());
    command.request.key.assign(arguments.begin() + 1, arguments.end());
  }
  apply_options(command, options);
  return command;
}

Command read_command(const std::vector<Word>& words) {
  const CommandSpec& spec = spec_named(words.front().text);
  std::vector<std::string> arguments;
  Options options;
  for (auto word = words.begin() + 1; word != words.end(); ++word) {
    std::string_view text = word->text;
    if (text.starts_with("--")) text.remove_prefix(2);
    const std::string name(text.substr(0, text.find('=')));
    const bool may_be_option = !word->is_literal && arguments.size() >= required_arguments(spec);
    if (may_be_option && takes(spec, name)) {
      if (name == text && word + 1 == words.end()) throw UsageError(fmt::format("usage: {}", spec.usage));
      options[name] = name == text ? std::string_view((++word)->text) : text.substr(name.size() + 1);
    } else if (may_be_option && is_count(text) && (takes(spec, "page") || takes(spec, "for"))) {
      options[takes(spec, "page") ? "page" : "limit"] = text;
    } else if (const auto at = options.find("at"); at != options.end() && may_be_option) {
      // A time was given as two words: the date, and then the time of day.
      at->second.append(" ").append(text);
    } else {
      arguments.push_back(word->text);
    }
  }
  return make_command(spec, std::move(arguments), options);
}

}  // namespace tidegate::console
