#pragma once

#include <algorithm>
#include <bit>
#include <cstddef>
#include <vector>

namespace tidegate {

/// Keeps the join of many values up to date, at the logarithm of their number for each change.
/// `Part::joined` must be associative, and a default Part must change nothing in it.
template <class Part>
class FoldTree {
 public:
  const Part& all() const { return nodes_[1]; }

  void set(std::size_t index, const Part& part) {
    if (index >= leaves()) grow(std::bit_ceil(index + 1));
    nodes_[index += leaves()] = part;
    while ((index /= 2) > 0) join_at(index);
  }

 private:
  std::size_t leaves() const { return nodes_.size() / 2; }
  void join_at(std::size_t node) { nodes_[node] = nodes_[2 * node].joined(nodes_[2 * node + 1]); }

  void grow(std::size_t count) {
    std::vector<Part> wider(2 * count);
    std::copy_n(&nodes_[leaves()], leaves(), &wider[count]);
    nodes_ = std::move(wider);
    for (std::size_t node = count - 1; node > 0; --node) join_at(node);
  }

  std::vector<Part> nodes_{2};  ///< The children of a node are at twice its index, and the next.
};

}  // namespace tidegate
