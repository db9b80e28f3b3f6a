#include "admin/console/completion.hpp"

#include <set>

#include "admin/console/commands.hpp"

namespace tidegate::console {
namespace {

std::set<std::string> names_of(Names argument, Inspector& inspector) {
  using Topic = Inquiry::Topic;
  constexpr std::uint64_t most = 500;
  const Topic topic = argument == Names::id                                 ? Topic::pending
                      : argument == Names::actor || argument == Names::kind ? Topic::actors
                                                                            : Topic::status;
  const Findings found = inspector.ask({.topic = topic, .limit = most}, std::chrono::seconds{1});
  std::set<std::string> names;
  if (argument == Names::output)
    names = {"decisions", "diverted", "late", "rejects", "corrections", "alerts"};
  if (argument == Names::kind) names = {"trigger_key"};
  const auto add = [&](Names kind, const auto& rows, auto name) {
    if (kind != argument) return;
    for (const auto& row : rows) names.insert(as_word(row.*name));
  };
  add(Names::id, found.held, &HeldTrigger::id);
  add(Names::actor, found.actors, &ActorFacts::name);
  add(Names::kind, found.actors, &ActorFacts::kind);
  add(Names::feature, found.slices, &SliceFacts::feature);
  add(Names::feature, found.needs, &NeedFacts::feature);
  add(Names::trigger, found.triggers, &TriggerFacts::trigger);
  add(Names::source, found.sources, &SourceFacts::source);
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
  for (const CommandForm& form : command_forms()) {
    if (wants_command) {
      words.emplace(form.name);
    } else if (form.name != command) {
      continue;
    } else if (form.argument != Names::nothing && second_word + begun.size() == line.size()) {
      words = names_of(form.argument, inspector);
    } else {
      for (const std::string_view option : form.options) words.emplace(option);
    }
  }
  std::erase_if(words, [&](const std::string& word) { return !word.starts_with(begun); });
  return {words.begin(), words.end()};
}

}  // namespace tidegate::console
