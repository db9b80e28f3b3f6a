#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/file_descriptor.hpp"

namespace tidegate::cluster {

/// The `--state` directory of a cluster's node: a lock, a file that describes the process, and the local
/// copies of tasks' state. Losing it loses nothing, since the copies can be rebuilt from the brokers. Errors
/// are thrown as a Failure.
class NodeDirectory {
 public:
  /// The contents of `node.json`, by which `cluster status` finds the node. A clean stop removes the file.
  struct ProcessInfo {
    std::uint64_t pid = 0;
    std::string address;
  };

  /// Whether a node of a cluster has used the directory.
  static bool exists(const std::filesystem::path& directory);
  /// Throws a UsageError if the directory holds the state of a single node.
  static void check(const std::filesystem::path& directory);
  /// Returns the cluster that was last joined from the directory, or an empty name if that is unknown.
  static std::string read_cluster_name(const std::filesystem::path& directory);
  /// Returns the id of the process that has locked the directory, or 0. That process must never call this,
  /// since closing any descriptor of the file releases its lock.
  static std::uint64_t lock_holder(const std::filesystem::path& directory);
  static std::optional<ProcessInfo> read_process_info(const std::filesystem::path& directory);

  /// Locks the directory, and deletes the copies that cannot be trusted. Construct it before starting any
  /// thread.
  explicit NodeDirectory(const std::filesystem::path& directory);
  NodeDirectory(const NodeDirectory&) = delete;
  NodeDirectory& operator=(const NodeDirectory&) = delete;
  ~NodeDirectory();

  void write_cluster_name(const std::string& name) const;
  void write_process_info(const std::string& address) const;
  const std::filesystem::path& directory() const { return directory_; }
  /// The directory of a task's local copy.
  std::filesystem::path copy_of(const std::string& cluster_id, std::size_t task) const;
  /// Deletes the copies that `is_in_use` has denied at every call for ten minutes, or else `at_once`.
  void delete_unused_copies(const std::function<bool(const std::filesystem::path&)>& is_in_use, bool at_once);

 private:
  void drop_untrusted_copies() const;

  std::filesystem::path directory_;
  FileDescriptor lock_;
  std::map<std::filesystem::path, std::chrono::steady_clock::time_point> unused_since_;
};

}  // namespace tidegate::cluster
