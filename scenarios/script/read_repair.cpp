#include <filesystem>
#include <limits>

#include "base/json_text.hpp"
#include "scenarios/script/readers.hpp"
#include "scenarios/script/values.hpp"

namespace tidegate {
namespace {

void read_option(Statement& in, const Scenario& scenario, RepairRequest& request) {
  std::vector<std::string_view> known{"allow-missing", "allow-duplicates", "allow-rejects"};
  if (request.step == RepairStep::start) known.insert(known.end(), {"file", "partial", "from", "replace"});
  const std::string_view option = in.choose(known);
  const auto count = [&] {
    return in.integer(in.take("a count"), 0, std::numeric_limits<std::int32_t>::max());
  };
  if (option == "allow-missing") request.allow.missing = count();
  if (option == "allow-duplicates") request.allow.duplicates = count();
  if (option == "allow-rejects") request.allow.rejects = count();
  if (option == "file")
    request.files.push_back(std::filesystem::absolute(read_file_name(in, "a file", scenario)).string());
  if (option == "partial") request.partial = true;
  if (option == "replace") {
    const EventTime from = read_event_time(in, in.take("a time"), scenario);
    request.replace = {from, read_event_time(in, in.take("a time"), scenario)};
    if (request.replace->empty())
      in.fail(in.peek(), "this span is empty", "write its start, and then its end");
  }
  if (option != "from") return;
  const Token word = in.take("`start` or a position");
  if (!read_replay_start(word.text, request))
    in.fail(word, "this is no position", "write `start`, 120 or 0:120");
}

}  // namespace

RepairRequest repair_of(const Target& target, const Scenario& scenario) {
  RepairRequest request{.source = scenario.inputs[target.input].source.name};
  if (target.slice) request.slice = unquote('"' + *target.slice + '"');
  return request;
}

ScriptedRepair read_repair(Statement& in, ArrivalTime at, const Scenario& scenario) {
  const std::string label = "repair " + in.rest();
  const Token verb = in.peek();
  in.choose({"start", "swap", "rollback", "discard"});
  const Token name = in.peek();
  const Target target = read_target(in, scenario);
  if (target.partition) in.fail(name, "a repair is of a slice, not of a partition");
  if (!target.slice && !scenario.inputs[target.input].source.slice.empty())
    in.fail(name, "this source has slices", "add `slice NAME`");
  RepairRequest request = repair_of(target, scenario);
  request.step =
      static_cast<RepairStep>(in.one_of(verb, "step", {repair_step_names.begin(), repair_step_names.end()}));
  while (!in.done() && (request.step == RepairStep::start || request.step == RepairStep::swap))
    read_option(in, scenario, request);
  return {at, std::move(request), label};
}

}  // namespace tidegate
