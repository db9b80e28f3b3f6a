#include "connectors/kafka/default_names.hpp"

#include <fmt/core.h>

#include <filesystem>

#include "base/keys.hpp"
#include "plan/destinations.hpp"

namespace tidegate::kafka {
namespace {

std::string name_from(std::string identity, const Plan& plan) {
  const auto& settings = plan.kafka.settings;
  // In containers, different pipelines often have the same path.
  if (const auto group = settings.find("group.id"); group != settings.end()) identity += "\n" + group->second;
  for (const SourcePlan& source : plan.sources) identity += "\n" + source.kafka;
  for (const Destination& to : destinations_of(plan)) identity += topic_of(to.path);
  return fmt::format("tidegate-{:016x}", hash_text(identity));
}

}  // namespace

std::string name_from_path(const Plan& plan) {
  return name_from(std::filesystem::absolute(plan.file).lexically_normal(), plan);
}

std::string name_from_triggers(const Plan& plan) {
  std::string identity;
  for (const TriggerPlan& trigger : plan.triggers) identity += trigger.name + "\n";
  for (const SourcePlan& source : plan.sources) {
    for (const std::string& path : source.paths) identity += std::filesystem::path(path).filename();
  }
  return name_from(std::move(identity), plan);
}

}  // namespace tidegate::kafka
