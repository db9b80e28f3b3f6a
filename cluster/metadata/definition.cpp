#include "cluster/metadata/definition.hpp"

#include <fmt/core.h>

#include <charconv>
#include <random>
#include <set>

#include "base/failure.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "cluster/task/task.hpp"
#include "connectors/kafka/settings.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate::cluster {
namespace {

std::uint64_t number_in(std::string_view json) {
  std::uint64_t number = 0;
  std::from_chars(json.data(), json.data() + json.size(), number);
  return number;
}

using SettingsByName = std::map<std::string, std::string>;

SettingsByName settings_in(std::string_view object) {
  SettingsByName settings;
  for_each_member(object, [&](std::string_view name, std::string_view value) {
    settings[unquote(name)] = value.starts_with('"') ? unquote(value) : std::string(value);
  });
  return settings;
}

std::string settings_json(const SettingsByName& settings) {
  std::string members;
  for (const auto& [name, value] : settings)
    members += fmt::format("{}{}:{}", members.empty() ? "" : ",", json_string(name), json_string(value));
  return fmt::format("{{{}}}", members);
}

}  // namespace

std::string random_id() {
  std::random_device device;
  return fmt::format("{:016x}", std::uniform_int_distribution<std::uint64_t>()(device));
}

Definition Definition::for_new_cluster(const Plan& plan, std::size_t tasks) {
  Definition definition{random_id(), cluster::wire_format, tasks};
  describe_plan(plan, definition);
  return definition;
}

Definition Definition::parse(std::string_view json) {
  FieldReader fields;
  const auto ids = fields.want_all({"id", "wire_format", "tasks", "settings", "details"});
  const Bytes padded(json);
  if (json.empty() || fields.read(padded.view()) != nullptr) throw Failure("it is not a JSON object");
  Definition found{std::string(scalar_text(fields[ids[0]])), number_in(fields[ids[1]]),
                   number_in(fields[ids[2]])};
  // The id becomes a part of paths.
  if (!kafka::is_topic_name(found.id) || found.tasks == 0 || found.tasks > max_tasks ||
      !fields[ids[3]].starts_with('{'))
    throw Failure("it lacks an id, the number of tasks, or the settings");
  found.settings = settings_in(fields[ids[3]]);
  if (fields[ids[4]].starts_with('{')) found.details = settings_in(fields[ids[4]]);
  return found;
}

std::string Definition::json() const {
  return fmt::format(R"({{"id":"{}","wire_format":{},"tasks":{},"settings":{}{}}})", id, wire_format, tasks,
                     settings_json(settings), details ? R"(,"details":)" + settings_json(*details) : "");
}

std::string Definition::differences(const Definition& node) const {
  std::string lines;
  const auto compare = [&](std::string_view name, const auto& here, const auto& there) {
    if (here != there) lines += fmt::format("\n  {}: {} here, {} in the cluster", name, here, there);
  };
  if (wire_format == 0 || wire_format > node.wire_format)
    compare("the wire format", node.wire_format, wire_format);
  // Another version may list the settings in another way.
  if (!lines.empty()) return lines;
  compare("--tasks", node.tasks, tasks);
  const auto value_in = [](const SettingsByName& side, const std::string& name) {
    const auto found = side.find(name);
    return found == side.end() ? std::string("not set") : json_string(found->second);
  };
  const auto compare_all = [&](const SettingsByName& here, const SettingsByName& there) {
    std::set<std::string> names;
    for (const SettingsByName* side : {&here, &there}) {
      for (const auto& [name, value] : *side) names.insert(name);
    }
    for (const std::string& name : names) compare(name, value_in(here, name), value_in(there, name));
  };
  compare_all(node.settings, settings);
  if (details && node.details && lines.empty()) compare_all(*node.details, *details);
  return lines;
}

void check_can_run_in_cluster(const Plan& plan) {
  std::string reasons;
  for (const SourcePlan& source : plan.sources) {
    if (source.kafka.empty())
      reasons +=
          fmt::format("\n  the source `{}` reads files, which other nodes cannot take over: give it `kafka`",
                      source.name);
  }
  for (const Destination& to : destinations_of(plan)) {
    if (to.path.empty() || !kafka::topic_of(to.path).empty()) continue;
    if (to.path == "-" && to.name == "decisions" && plan.triggers.empty()) continue;
    reasons += fmt::format(R"(
  the output `{}` goes to {}, which no transaction covers: send it to {{ kafka = "TOPIC" }})",
                           to.name, to.path == "-" ? "standard output" : "a file");
  }
  for (const auto& table : plan.finalize) {
    if (table->output || !table->iceberg)
      reasons += fmt::format("\n  [finalize.{}] has only a folder, which nodes do not share", table->name);
  }
  if (!plan.outputs.corrections.empty())
    reasons += "\n  the output `corrections` works only on a single node: leave it out";
  if (plan.kafka.settings.contains("group.instance.id"))
    reasons +=
        "\n  `group.instance.id` in [kafka] would keep a node that leaves from handing over: leave it out";
  if (reasons.empty() && !kafka::has_brokers(plan.kafka))
    reasons = "\n  it names no brokers: set `bootstrap.servers` in [kafka]";
  if (!reasons.empty()) throw UsageError(fmt::format("{} cannot run in a cluster:{}", plan.file, reasons));
}

}  // namespace tidegate::cluster
