#pragma once

#include <absl/strings/str_split.h>

#include <string>
#include <utility>
#include <vector>

#include "messages/snapshot.hpp"

namespace tidegate::fuzz {

/// A line of two dashes parts the blocks of an input.
inline std::vector<std::string> blocks_of(std::string_view input) {
  return absl::StrSplit(std::string(input), "\n--\n");
}

/// A state that has only this stream.
class SavedStream final : public SavedState {
 public:
  SavedStream(std::string name, std::vector<std::string> blocks)
      : name_(std::move(name)), blocks_(std::move(blocks)) {}
  explicit SavedStream(const StreamWrite& write) : name_(write.stream) {
    for (const Bytes& block : write.blocks) blocks_.emplace_back(block.view());
  }

  void read(const std::string& stream, const std::function<void(std::string_view)>& visit) const override {
    if (stream != name_) return;
    for (const std::string& block : blocks_) {
      // In memory of just its size, so that a read past its end is noticed.
      const std::vector<char> bytes(block.begin(), block.end());
      visit({bytes.data(), bytes.size()});
    }
  }

 private:
  std::string name_;
  std::vector<std::string> blocks_;
};

}  // namespace tidegate::fuzz
