#include "runtime/node/loop.hpp"

#include "runtime/node/node.hpp"

namespace tidegate {

void wait_for_work(Node& node, const Waker& waker, Duration longest, int other) {
  std::vector<int> descriptors;
  for (const auto& source : node.sources()) descriptors.push_back(source->descriptor());
  for (const InputPartition* partition : node.feeder().exhausted()) {
    // A paused pipe stays readable, and would keep this thread spinning. Files have no descriptor to poll,
    // and may be more than `poll` takes.
    if (!partition->state.ended && partition->reader->descriptor() >= 0)
      descriptors.push_back(partition->reader->descriptor());
  }
  descriptors.push_back(other);
  const auto began = std::chrono::steady_clock::now();
  const std::vector<bool> readable = waker.wait(descriptors, longest);
  node.note_sleep(
      std::min<Duration>(std::chrono::steady_clock::now() - began, std::max(longest, Duration{0})));
  for (std::size_t source = 0; source < node.sources().size(); ++source) {
    if (readable[source] && node.sources()[source]->drain_events()) node.discover(source);
  }
}

}  // namespace tidegate
