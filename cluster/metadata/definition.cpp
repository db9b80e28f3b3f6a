#include "cluster/metadata/definition.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/json_text.hpp"
#include "base/random_id.hpp"
#include "connectors/kafka/settings.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"

namespace tidegate::cluster {
namespace {

/// Returns 0 for anything but a whole number that is not negative.
std::uint64_t count_in(const Json& number) {
  return static_cast<std::uint64_t>(std::max<std::int64_t>(number.integer().value_or(0), 0));
}

SettingsByName settings_in(const Json& object) {
  SettingsByName settings;
  for (const auto& [name, value] : object.members())
    settings[name] = value.is_string() ? value.string() : value.dump();
  return settings;
}

}  // namespace

std::string random_hex_id() {
  return fmt::format("{:016x}", random_id());
}

Definition Definition::for_new_cluster(const Plan& plan, std::size_t tasks) {
  AgreedSettings agreed = agreed_settings_of(plan);
  return {random_hex_id(), cluster::wire_format, tasks, std::move(agreed.settings),
          std::move(agreed.details)};
}

Definition Definition::parse(std::string_view text) {
  const Json json = Json::parse(text).value_or(Json());
  if (!json.is_object()) throw Failure("it is not a JSON object");
  Definition found{json["id"].string(), count_in(json["wire_format"]), count_in(json["tasks"]),
                   settings_in(json["settings"])};
  // The id becomes part of file names, so it must not hold a slash.
  if (!kafka::is_topic_name(found.id) || found.tasks == 0 || found.tasks > max_tasks ||
      !json["settings"].is_object())
    throw Failure("it lacks an id, the number of tasks, or the settings");
  if (json["details"].is_object()) found.details = settings_in(json["details"]);
  return found;
}

std::string Definition::json() const {
  Json json = Json::object(
      {{"id", id}, {"wire_format", wire_format}, {"tasks", tasks}, {"settings", Json::object_of(settings)}});
  if (details) json.add("details", Json::object_of(*details));
  return json.dump();
}

std::string Definition::differences(const Definition& node) const {
  std::string lines;
  const auto compare = [&](std::string_view name, const auto& here, const auto& there) {
    if (here != there) lines += fmt::format("\n  {}: {} here, {} in the cluster", name, here, there);
  };
  if (wire_format == 0 || wire_format > node.wire_format)
    compare("the wire format", node.wire_format, wire_format);
  // Another wire format may spell the settings differently, so comparing them would only mislead.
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
    if (source.kafka.empty() && !source.from)
      reasons +=
          fmt::format("\n  the source `{}` reads files, which other nodes cannot take over: give it `kafka`",
                      source.name);
  }
  for (const Destination& to : destinations_of(plan)) {
    if (to.path.empty() || !kafka::topic_of(to.path).empty()) continue;
    if (std::ranges::count(plan.finalize, to.path, &FinalizePlan::destination) > 0) continue;
    if (to.path == "-" && to.name == "decisions" && plan.triggers.empty()) continue;
    reasons += fmt::format(R"(
  the output `{}` goes to {}, which no transaction covers: send it to {{ kafka = "TOPIC" }})",
                           to.name, to.path == "-" ? "standard output" : "a file");
  }
  for (const auto& table : plan.finalize) {
    if (!table->iceberg && !table->is_in_s3())
      reasons += fmt::format(
          "\n  [finalize.{}] has only a folder, which nodes do not share: use s3:// or a `catalog`",
          table->name);
  }
  if (plan.kafka.settings.contains("group.instance.id"))
    reasons +=
        "\n  `group.instance.id` in [kafka] would keep a node that leaves from handing over: leave it out";
  if (reasons.empty() && !kafka::has_brokers(plan.kafka))
    reasons = "\n  it names no brokers: set `bootstrap.servers` in [kafka]";
  if (!reasons.empty()) throw UsageError(fmt::format("{} cannot run in a cluster:{}", plan.file, reasons));
}

}  // namespace tidegate::cluster
