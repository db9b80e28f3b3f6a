#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/struct_fields.hpp"

namespace tidegate::cluster {

/// What a process says of itself when it joins, and whenever its tasks change.
struct NodeAnnouncement {
  /// Throws a Failure if the bytes are no announcement.
  static NodeAnnouncement read(std::string_view bytes);
  Bytes write() const;

  std::string instance_id;  ///< New with every process.
  std::string name;
  std::uint64_t pid = 0;
  std::string link_address;    ///< Where its peers reach it.
  std::string address;         ///< Its `--listen` address, or else `link`.
  std::string authority_hash;  ///< A hash of its certificate authorities; empty without TLS.
  std::vector<std::uint64_t> tasks;
  /// It follows the listed fields, from format 2 on. A node of format 1 cannot read that, and so stays out.
  std::uint64_t wire_format = 1;

  bool operator==(const NodeAnnouncement&) const = default;
  TIDEGATE_FIELDS(instance_id, name, pid, link_address, address, authority_hash, tasks)
};

/// Who runs what, by the announcements so far: the last to claim a task has it. This only routes messages, so
/// a false claim delays answers until the true owner repeats its own.
class NodeRegistry {
 public:
  /// Call it in the order of the topic.
  void add(NodeAnnouncement announcement);
  void remove(const std::string& run);

  /// Null if nobody claims it.
  const NodeAnnouncement* owner(std::size_t task) const;
  /// With only the tasks that it still has. Null if it is unknown.
  const NodeAnnouncement* find(const std::string& run) const;
  /// By name, and without those that have been started again under the same name or address.
  std::vector<NodeAnnouncement> nodes() const;
  /// The oldest first.
  const std::vector<NodeAnnouncement>& all() const { return announcements_; }

 private:
  std::vector<NodeAnnouncement> announcements_;
};

}  // namespace tidegate::cluster
