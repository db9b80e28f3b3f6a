#include "admin/console/completion.hpp"

#include <set>

#include "admin/console/commands.hpp"

namespace tidegate::console {
namespace {

std::set<std::string> names_of(ArgumentKind argument, Inspector& inspector) {
  using Kind = AdminRequest::Kind;
  constexpr std::uint64_t most = 500;
  const Kind request_kind = argument == ArgumentKind::id ? Kind::pending
                            : argument == ArgumentKind::actor || argument == ArgumentKind::kind
                                ? Kind::actors
                                : Kind::status;
  const AdminResponse response =
      inspector.ask({.kind = request_kind, .limit = most}, std::chrono::seconds{1});
  std::set<std::string> names;
  if (argument == ArgumentKind::output)
    names = {"decisions", "diverted", "late", "rejects", "corrections", "alerts"};
  if (argument == ArgumentKind::kind) names = {"trigger_key"};
  const auto add = [&](ArgumentKind kind, const auto& rows, auto name) {
    if (kind != argument) return;
    for (const auto& row : rows) names.insert(as_word(row.*name));
  };
  add(ArgumentKind::id, response.held, &HeldTrigger::id);
  add(ArgumentKind::actor, response.actors, &ActorInfo::name);
  add(ArgumentKind::kind, response.actors, &ActorInfo::kind);
  add(ArgumentKind::feature, response.slices, &SliceInfo::feature);
  add(ArgumentKind::feature, response.needs, &NeedInfo::feature);
  add(ArgumentKind::trigger, response.triggers, &TriggerInfo::trigger);
  add(ArgumentKind::source, response.sources, &SourceInfo::source);
  return names;
}

}  // namespace

std::vector<std::string> completions(Inspector& inspector, std::string_view line) {
  line.remove_prefix(std::min(line.size(), line.find_first_not_of(' ')));
  const std::string_view command = line.substr(0, line.find(' '));
  const std::string_view begun = line.substr(line.rfind(' ') + 1);
  const std::size_t second_word = std::min(line.size(), line.find_first_not_of(' ', command.size()));
  const bool wants_command = command == line || command == "help";

  std::set<std::string> words;
  if (wants_command) words = {"help", "quit"};
  for (const CommandSpec& spec : command_specs()) {
    if (wants_command) {
      words.emplace(spec.name);
    } else if (spec.name != command) {
      continue;
    } else if (spec.argument != ArgumentKind::nothing && second_word + begun.size() == line.size()) {
      words = names_of(spec.argument, inspector);
    } else {
      for (const std::string_view option : spec.options) words.emplace(option);
    }
  }
  std::erase_if(words, [&](const std::string& word) { return !word.starts_with(begun); });
  return {words.begin(), words.end()};
}

}  // namespace tidegate::console
