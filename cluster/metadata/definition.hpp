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
inline constexpr int wire_format = 4;

/// A random id for a cluster or for a node's process, as 16 hexadecimal digits.
std::string random_hex_id();

/// What all nodes of a cluster must agree on. The first node writes it to the metadata topic, as JSON that
/// any version can read, and every later node is compared with it.
struct Definition {
  /// Makes the definition that this plan would give a new cluster, with a random id.
  static Definition for_new_cluster(const Plan& plan, std::size_t tasks);
  /// Throws a Failure if the text is not a valid definition.
  static Definition parse(std::string_view text);
  std::string json() const;

  /// The tasks of an older cluster have each feature's rows apart, in their states and in their inboxes.
  bool shares_rows() const { return wire_format >= 3; }

  /// Returns a line for each difference between this definition and a joining node's, or nothing if the node
  /// may join.
  std::string differences(const Definition& node) const;

  std::string id;
  std::uint64_t wire_format = 0;
  std::size_t tasks = 0;
  /// The plan's `AgreedSettings::settings`.
  SettingsByName settings;
  /// The plan's `AgreedSettings::details`. A cluster that was made with wire format 1 has none, until a node
  /// of a later version adds its own.
  std::optional<SettingsByName> details;
};

/// Throws a UsageError that lists every reason why this pipeline cannot run in a cluster.
void check_can_run_in_cluster(const Plan& plan);

}  // namespace tidegate::cluster
