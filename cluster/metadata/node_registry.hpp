#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/struct_fields.hpp"

namespace tidegate::cluster {

/// A node's record in the metadata topic. The node writes it when it joins, and whenever its tasks change.
struct NodeAnnouncement {
  /// Throws a Failure if the bytes are not an announcement.
  static NodeAnnouncement read(std::string_view bytes);
  Bytes write() const;

  std::string instance_id;  ///< Random, and new each time that the node's process starts.
  std::string name;
  std::uint64_t pid = 0;
  std::string link_address;    ///< Where other nodes connect to this one.
  std::string address;         ///< The node's `--listen` address, or else `link_address`.
  std::string authority_hash;  ///< A hash of the node's certificate authorities; empty without TLS.
  std::vector<std::uint64_t> tasks;
  /// From format 2 on, this is packed after the fields below. A node of format 1 fails on the extra bytes,
  /// which keeps it from joining.
  std::uint64_t wire_format = 1;

  bool operator==(const NodeAnnouncement&) const = default;
  TIDEGATE_FIELDS(instance_id, name, pid, link_address, address, authority_hash, tasks)
};

/// Which node runs which task, according to the announcements so far: the last node to claim a task owns it.
///
/// The registry only routes messages and fences nobody. So a stale claim merely delays answers until the true
/// owner announces itself again.
class NodeRegistry {
 public:
  /// Announcements must be added in the order of the topic.
  void add(NodeAnnouncement announcement);
  void remove(const std::string& instance_id);

  /// Returns null if no node claims the task.
  const NodeAnnouncement* owner(std::size_t task) const;
  /// Returns a node's announcement, less the tasks that others have claimed since; null if the node is
  /// unknown.
  const NodeAnnouncement* find(const std::string& instance_id) const;
  /// Returns the nodes sorted by name. A node without tasks is left out if a later process has taken its name
  /// or address.
  std::vector<NodeAnnouncement> nodes() const;
  /// Returns every announcement, the oldest first.
  const std::vector<NodeAnnouncement>& all() const { return announcements_; }

 private:
  std::vector<NodeAnnouncement> announcements_;
};

}  // namespace tidegate::cluster
