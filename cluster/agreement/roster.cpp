#include "cluster/agreement/roster.hpp"

#include <algorithm>
#include <utility>

#include "base/pack_fields.hpp"

namespace tidegate::cluster {
namespace {

bool claims(const Announcement& node, std::uint64_t task) {
  return std::ranges::find(node.tasks, task) != node.tasks.end();
}

}  // namespace

Announcement Announcement::read(std::string_view bytes) {
  Unpacker in(bytes);
  Announcement node;
  unpack_value(in, node);
  if (!in.done()) node.wire_format = in.count();
  if (!in.done())
    throw Failure("an announcement goes on past its end: is it from a later version of tidegate?");
  return node;
}

Bytes Announcement::write() const {
  Bytes bytes = packed(*this);
  Packer(bytes).count(wire_format);
  return bytes;
}

void Roster::add(Announcement announcement) {
  remove(announcement.run);
  for (Announcement& earlier : announcements_)
    std::erase_if(earlier.tasks, [&](std::uint64_t task) { return claims(announcement, task); });
  announcements_.push_back(std::move(announcement));
}

void Roster::remove(const std::string& run) {
  std::erase_if(announcements_, [&](const Announcement& node) { return node.run == run; });
}

const Announcement* Roster::owner(std::size_t task) const {
  const auto found =
      std::ranges::find_if(announcements_, [&](const Announcement& node) { return claims(node, task); });
  return found == announcements_.end() ? nullptr : &*found;
}

const Announcement* Roster::find(const std::string& run) const {
  const auto found = std::ranges::find(announcements_, run, &Announcement::run);
  return found == announcements_.end() ? nullptr : &*found;
}

std::vector<Announcement> Roster::nodes() const {
  std::vector<Announcement> nodes;
  for (auto node = announcements_.begin(); node != announcements_.end(); ++node) {
    const bool is_replaced = std::any_of(node + 1, announcements_.end(), [&](const Announcement& later) {
      return later.name == node->name || later.link == node->link;
    });
    if (!is_replaced || !node->tasks.empty()) nodes.push_back(*node);
  }
  // So that node-10 comes after node-9.
  std::ranges::stable_sort(nodes, {},
                           [](const Announcement& node) { return std::pair(node.name.size(), node.name); });
  return nodes;
}

}  // namespace tidegate::cluster
