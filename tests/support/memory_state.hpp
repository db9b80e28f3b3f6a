#pragma once

#include <map>
#include <string>
#include <vector>

#include "messages/snapshot.hpp"

namespace tidegate::testing {

/// Keeps streams as a state directory would.
class MemoryState final : public SavedState {
 public:
  /// Returns the bytes written.
  std::size_t apply(const Snapshot& snapshot) {
    std::size_t bytes = 0;
    for (StreamWrite write : snapshot) {
      write.load();
      if (write.replace) streams.erase(write.stream);
      for (const Bytes& block : write.blocks)
        bytes += streams[write.stream].emplace_back(block.view()).size();
    }
    return bytes;
  }
  template <class State>
  std::size_t save(State& state) {
    Snapshot snapshot;
    state.save(snapshot);
    return apply(snapshot);
  }
  std::size_t bytes() const {
    std::size_t total = 0;
    for (const auto& [name, blocks] : streams) {
      for (const std::string& block : blocks) total += block.size();
    }
    return total;
  }
  void read(const std::string& stream, const std::function<void(std::string_view)>& visit) const override {
    if (streams.contains(stream)) std::ranges::for_each(streams.at(stream), visit);
  }

  std::map<std::string, std::vector<std::string>> streams;
};

}  // namespace tidegate::testing
