#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "plan/agreed_settings.hpp"

namespace tidegate::cluster {

inline constexpr std::size_t default_tasks = 12;
inline constexpr std::size_t max_tasks = 1024;

/// Goes up when nodes of two versions could no longer read each other's messages, shuffle batches or changes.
/// A node reads whatever earlier formats left in the cluster's topics, but does not run beside their nodes.
inline constexpr int wire_format = 2;

/// A random id for a cluster or for a node's process, as 16 hexadecimal digits.
std::string random_hex_id();

/// What all nodes of a cluster must agree on. The first node writes it, as JSON that any version can read.
struct Definition {
  /// Of a new cluster, with a new id.
  static Definition for_new_cluster(const Plan& plan, std::size_t tasks);
  /// Throws a Failure if it is no definition.
  static Definition parse(std::string_view text);
  std::string json() const;

  /// A line for each way in which a node's differs from this one; empty if the node fits.
  std::string differences(const Definition& node) const;

  std::string id;
  std::uint64_t wire_format = 0;
  std::size_t tasks = 0;
  /// All that decides an answer or where it goes, by the names in the pipeline file. No secrets.
  SettingsByName settings;
  /// More of the same, which wire format 1 left out. Absent in a cluster that was made with that format,
  /// until a later node adds its own.
  std::optional<SettingsByName> details;
};

/// Throws a UsageError with each reason why a cluster cannot run this pipeline.
void check_can_run_in_cluster(const Plan& plan);

}  // namespace tidegate::cluster
