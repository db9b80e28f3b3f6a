#include "base/fold_tree.hpp"

#include <catch2/catch.hpp>
#include <numeric>
#include <random>
#include <string>

namespace tidegate {
namespace {

struct Text {
  std::string text;
  Text joined(const Text& next) const { return {text + next.text}; }
};

TEST_CASE("a fold tree joins its parts in order, as they change and grow in number") {
  FoldTree<Text> tree;
  std::vector<std::string> parts(100);
  std::mt19937 random(GENERATE(1U, 2U));
  for (std::size_t turn = 0; turn < 400; ++turn) {
    const std::size_t index = random() % (1 + turn / 4);
    tree.set(index, {parts[index] = std::to_string(turn) + ' '});
    REQUIRE(tree.all().text == std::accumulate(parts.begin(), parts.end(), std::string()));
  }
}

}  // namespace
}  // namespace tidegate
