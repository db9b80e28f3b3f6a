#pragma once

#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <optional>
#include <string>

#include "base/file_descriptor.hpp"

namespace tidegate::cluster {

/// A node's state directory: its lock, its card, and local copies of tasks. All of it can be made again from
/// the brokers. Faults are Failures.
class NodeDirectory {
 public:
  /// How tools on this machine find a node. One that stops by itself takes it away.
  struct ProcessInfo {
    std::uint64_t pid = 0;
    std::string address;
  };

  /// Whether a node of a cluster has used the directory.
  static bool exists(const std::filesystem::path& directory);
  /// Throws a UsageError if it holds the state of a single node.
  static void check(const std::filesystem::path& directory);
  /// The cluster that was last joined from it; empty if that is unknown.
  static std::string read_cluster_name(const std::filesystem::path& directory);
  /// The process that has the directory now; 0 for none. Never call it in that process.
  static std::uint64_t lock_holder(const std::filesystem::path& directory);
  static std::optional<ProcessInfo> read_process_info(const std::filesystem::path& directory);

  /// Keeps other nodes out, and deletes the copies that cannot be trusted. Make it before starting threads.
  explicit NodeDirectory(const std::filesystem::path& directory);
  NodeDirectory(const NodeDirectory&) = delete;
  NodeDirectory& operator=(const NodeDirectory&) = delete;
  ~NodeDirectory();

  void write_cluster_name(const std::string& name) const;
  void write_process_info(const std::string& address) const;
  const std::filesystem::path& directory() const { return directory_; }
  std::filesystem::path copy_of(const std::string& cluster_id, std::size_t task) const;
  /// Deletes the copies that have not been in use for some minutes.
  void delete_unused_copies(const std::function<bool(const std::filesystem::path&)>& is_in_use);

 private:
  void drop_untrusted_copies() const;

  std::filesystem::path directory_;
  FileDescriptor lock_;
  std::map<std::filesystem::path, std::chrono::steady_clock::time_point> unused_since_;
};

}  // namespace tidegate::cluster
