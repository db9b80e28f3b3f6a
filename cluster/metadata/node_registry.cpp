#include "cluster/metadata/node_registry.hpp"

#include <algorithm>
#include <utility>

#include "base/pack_fields.hpp"

namespace tidegate::cluster {
namespace {

bool claims(const NodeAnnouncement& node, std::uint64_t task) {
  return std::ranges::find(node.tasks, task) != node.tasks.end();
}

}  // namespace

NodeAnnouncement NodeAnnouncement::read(std::string_view bytes) {
  Unpacker in(bytes);
  NodeAnnouncement node;
  unpack_value(in, node);
  if (!in.done()) node.wire_format = in.count();
  if (!in.done())
    throw Failure("an announcement goes on past its end: is it from a later version of tidegate?");
  return node;
}

Bytes NodeAnnouncement::write() const {
  Bytes bytes = packed(*this);
  Packer(bytes).count(wire_format);
  return bytes;
}

void NodeRegistry::add(NodeAnnouncement announcement) {
  remove(announcement.instance_id);
  for (NodeAnnouncement& earlier : announcements_)
    std::erase_if(earlier.tasks, [&](std::uint64_t task) { return claims(announcement, task); });
  announcements_.push_back(std::move(announcement));
}

void NodeRegistry::remove(const std::string& instance_id) {
  std::erase_if(announcements_,
                [&](const NodeAnnouncement& node) { return node.instance_id == instance_id; });
}

const NodeAnnouncement* NodeRegistry::owner(std::size_t task) const {
  const auto found =
      std::ranges::find_if(announcements_, [&](const NodeAnnouncement& node) { return claims(node, task); });
  return found == announcements_.end() ? nullptr : &*found;
}

const NodeAnnouncement* NodeRegistry::find(const std::string& instance_id) const {
  const auto found = std::ranges::find(announcements_, instance_id, &NodeAnnouncement::instance_id);
  return found == announcements_.end() ? nullptr : &*found;
}

std::vector<NodeAnnouncement> NodeRegistry::nodes() const {
  std::vector<NodeAnnouncement> nodes;
  for (auto node = announcements_.begin(); node != announcements_.end(); ++node) {
    const bool is_replaced = std::any_of(node + 1, announcements_.end(), [&](const NodeAnnouncement& later) {
      return later.name == node->name || later.link_address == node->link_address;
    });
    if (!is_replaced || !node->tasks.empty()) nodes.push_back(*node);
  }
  // Shorter names come first, so that node-10 follows node-9.
  std::ranges::stable_sort(
      nodes, {}, [](const NodeAnnouncement& node) { return std::pair(node.name.size(), node.name); });
  return nodes;
}

}  // namespace tidegate::cluster
