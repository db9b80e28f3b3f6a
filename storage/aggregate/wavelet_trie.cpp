#include "storage/aggregate/wavelet_trie.hpp"

#include <algorithm>
#include <bit>
#include <utility>

namespace tidegate {
namespace {

constexpr std::size_t word_bits = 64;
constexpr std::size_t max_leaf_size = 32;

std::uint64_t lowest_bits(std::size_t count) {
  return (std::uint64_t{1} << count) - 1;
}

}  // namespace

WaveletTrie::Node WaveletTrie::branch_between(std::uint64_t one, std::uint64_t other) {
  const std::uint64_t bit = std::bit_floor(one ^ other);
  const std::uint64_t free_bits = bit | (bit - 1);
  Node branch{Kind::branch, 0, one & ~free_bits, one | free_bits};
  branch.words.emplace_back();
  branch.children = std::make_unique<std::array<Node, 2>>();
  return branch;
}

std::size_t WaveletTrie::ones_in(const Node& branch, std::size_t length) {
  const Word& word = branch.words[length / word_bits];
  return word.ones_before +
         static_cast<std::size_t>(std::popcount(word.bits & lowest_bits(length % word_bits)));
}

void WaveletTrie::push_bit(Node& branch, bool bit) {
  Word& word = branch.words.back();
  word.bits |= std::uint64_t{bit} << (branch.size % word_bits);
  if (++branch.size % word_bits == 0)
    branch.words.push_back({0, word.ones_before + static_cast<std::size_t>(std::popcount(word.bits))});
}

void WaveletTrie::push_below(Node& root, std::uint64_t integer) {
  Node* node = &root;
  while (node->kind != Kind::leaf) {
    if (integer < node->least || integer > node->greatest) branch_above(*node, integer);
    if (node->kind == Kind::run) break;
    const bool side = (integer & std::bit_floor(node->least ^ node->greatest)) != 0;
    push_bit(*node, side);
    node = &(*node->children)[side];
  }
  ++node->size;
  if (node->kind == Kind::run) return;
  node->integers.push_back(integer);
  if (node->size == max_leaf_size) split(*node);
}

void WaveletTrie::split(Node& leaf) {
  const std::vector<std::uint64_t> integers = std::move(leaf.integers);
  const auto [least, greatest] = std::ranges::minmax(integers);
  leaf = least == greatest ? Node{Kind::run, 0, least, greatest} : branch_between(least, greatest);
  for (const std::uint64_t integer : integers) push_below(leaf, integer);
}

void WaveletTrie::branch_above(Node& node, std::uint64_t outsider) {
  Node below = std::exchange(node, branch_between(node.least, outsider));
  const bool side = below.least > outsider;
  while (node.size < below.size) push_bit(node, side);
  (*node.children)[side] = std::move(below);
}

void WaveletTrie::truncate_below(Node& node, std::size_t size) {
  if (std::exchange(node.size, size) == size) return;
  if (size == 0) node = {};
  if (node.kind == Kind::leaf) node.integers.resize(size);
  if (node.kind != Kind::branch) return;
  const std::size_t ones = ones_in(node, size);
  node.words.resize(size / word_bits + 1);
  node.words.back().bits &= lowest_bits(size % word_bits);
  truncate_below(node.children->front(), size - ones);
  truncate_below(node.children->back(), ones);
}

void WaveletTrie::Sum::add_prefix(const WaveletTrie& trie, std::size_t length, std::int64_t weight) {
  add({&trie.root_, length, weight});
}

void WaveletTrie::Sum::add(const Prefix& prefix) {
  if (prefix.length == 0) return;
  const Node& node = *prefix.node;
  if (node.kind == Kind::branch) return prefixes_.push_back(prefix);
  if (node.kind == Kind::run)
    return add(node.least, prefix.weight * static_cast<std::int64_t>(prefix.length));
  for (std::size_t at = 0; at < prefix.length; ++at) add(node.integers[at], prefix.weight);
}

void WaveletTrie::Sum::clear() {
  prefixes_.clear();
  singles_.clear();
}

std::size_t WaveletTrie::Sum::size() const {
  return static_cast<std::size_t>(count_without(0));
}

WaveletTrie::Sum::Prefix WaveletTrie::Sum::side_of(const Prefix& prefix, std::uint64_t bit, bool side) {
  const Node& node = *prefix.node;
  if (((node.least ^ node.greatest) & bit) == 0)
    return {&node, ((node.least & bit) != 0) == side ? prefix.length : 0, prefix.weight};
  const std::size_t ones = ones_in(node, prefix.length);
  return {&(*node.children)[side], side ? ones : prefix.length - ones, prefix.weight};
}

/// It is 0 if only one integer is left.
std::uint64_t WaveletTrie::Sum::highest_differing_bit() const {
  const std::uint64_t any = singles_.empty() ? prefixes_.front().node->least : singles_.front().integer;
  std::uint64_t differing = 0;
  for (const Prefix& prefix : prefixes_)
    differing |= (prefix.node->least ^ any) | (prefix.node->greatest ^ any);
  for (const Single& single : singles_) differing |= single.integer ^ any;
  return std::bit_floor(differing);
}

std::int64_t WaveletTrie::Sum::count_without(std::uint64_t bit) const {
  std::int64_t count = 0;
  for (const Prefix& prefix : prefixes_)
    count += prefix.weight * static_cast<std::int64_t>(side_of(prefix, bit, false).length);
  for (const Single& single : singles_) count += (single.integer & bit) == 0 ? single.weight : 0;
  return count;
}

void WaveletTrie::Sum::keep_side(std::uint64_t bit, bool side) {
  std::erase_if(singles_, [&](const Single& single) { return ((single.integer & bit) != 0) != side; });
  // Going backwards, each is replaced by one that has had its turn.
  for (std::size_t left = prefixes_.size(); left > 0; --left) {
    const Prefix kept = side_of(prefixes_[left - 1], bit, side);
    prefixes_[left - 1] = prefixes_.back();
    prefixes_.pop_back();
    add(kept);
  }
}

std::uint64_t WaveletTrie::Sum::take(std::size_t rank) {
  while (const std::uint64_t bit = highest_differing_bit()) {
    const auto lesser = static_cast<std::size_t>(count_without(bit));
    keep_side(bit, rank >= lesser);
    if (rank >= lesser) rank -= lesser;
  }
  return singles_.front().integer;
}

}  // namespace tidegate
