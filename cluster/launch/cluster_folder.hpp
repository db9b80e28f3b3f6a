#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tidegate::cluster {

/// The folder of a cluster that `cluster up` has launched on this machine: `cluster.json`, and each node's
/// state directory and log.
class ClusterFolder {
 public:
  /// The flags that `cluster up` remembers for the next time.
  struct Settings {
    std::string name;
    std::string checkpoint_every;
    std::vector<std::uint16_t> ports;  ///< For each node, from the first. Any other gets a free one.
    std::vector<std::uint16_t> link_ports;
  };

  explicit ClusterFolder(const std::filesystem::path& folder);

  /// Returns nothing if `cluster.json` is missing or unreadable.
  std::optional<Settings> settings() const;
  /// Throws a UsageError if no cluster was launched here.
  Settings require_settings() const;
  void save(const Settings& settings) const;

  /// The numbers of all nodes that have a directory or a log here, in rising order.
  std::vector<std::size_t> nodes() const;
  static std::string name_of(std::size_t node) { return "node-" + std::to_string(node); }
  std::filesystem::path directory_of(std::size_t node) const { return folder_ / name_of(node); }
  std::filesystem::path log_of(std::size_t node) const { return folder_ / (name_of(node) + ".log"); }

 private:
  std::filesystem::path folder_;
};

}  // namespace tidegate::cluster
