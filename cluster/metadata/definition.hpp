#pragma once

#include <map>
#include <optional>
#include <string>
#include <string_view>

#include "plan/plan.hpp"

namespace tidegate::cluster {

inline constexpr std::size_t default_tasks = 12;
inline constexpr std::size_t max_tasks = 1024;

std::string random_id();

/// What all nodes of a cluster must agree on. The first node writes it, as JSON that any version can read.
struct Definition {
  /// Of a new cluster, with a new id.
  static Definition for_new_cluster(const Plan& plan, std::size_t tasks);
  /// Throws a Failure if it is no definition.
  static Definition parse(std::string_view json);
  std::string json() const;

  /// A line for each way in which a node's differs from this one; empty if the node fits.
  std::string differences(const Definition& node) const;

  std::string id;
  std::uint64_t wire_format = 0;
  std::size_t tasks = 0;
  /// All that decides an answer or where it goes, by the names in the pipeline file. No secrets.
  std::map<std::string, std::string> settings;
  /// More of the same, which wire format 1 left out. Absent in a cluster that was made with that format,
  /// until a later node adds its own.
  std::optional<std::map<std::string, std::string>> details;
};

/// Throws a UsageError with each reason why a cluster cannot run this pipeline.
void check_can_run_in_cluster(const Plan& plan);

/// Sets the `settings` and the `details` of a definition.
void describe_plan(const Plan& plan, Definition& definition);

}  // namespace tidegate::cluster
