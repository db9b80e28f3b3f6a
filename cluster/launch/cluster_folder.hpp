#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace tidegate::cluster {

/// The files of a cluster that was launched on this machine.
class ClusterFolder {
 public:
  struct Settings {
    std::string name;
    std::string checkpoint_every;
  };

  explicit ClusterFolder(const std::filesystem::path& folder);

  std::optional<Settings> settings() const;
  /// Throws a UsageError if no cluster was launched here.
  Settings require_settings() const;
  void save(const Settings& settings) const;

  /// The numbers of the nodes that it has had, rising.
  std::vector<std::size_t> nodes() const;
  static std::string name_of(std::size_t node) { return "node-" + std::to_string(node); }
  std::filesystem::path directory_of(std::size_t node) const { return folder_ / name_of(node); }
  std::filesystem::path log_of(std::size_t node) const { return folder_ / (name_of(node) + ".log"); }

 private:
  std::filesystem::path folder_;
};

}  // namespace tidegate::cluster
