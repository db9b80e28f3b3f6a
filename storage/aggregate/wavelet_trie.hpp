#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

namespace tidegate {

/// A sequence of integers that grows at its end, and finds the kth least in any prefix in logarithmic time
/// (Grossi and Ottaviano's wavelet trie). A branch parts its integers by the highest bit in which they
/// differ, and remembers that bit of each in order. So a prefix of its sequence is a prefix of each child's.
class WaveletTrie {
  struct Node;

 public:
  /// A multiset that is the sum of some prefixes and some single integers. Each has a weight, which may be
  /// negative, as long as no integer is taken out more often than it is put in.
  class Sum {
   public:
    /// The trie must not change while this is in use.
    void add_prefix(const WaveletTrie& trie, std::size_t length, std::int64_t weight);
    void add(std::uint64_t integer, std::int64_t weight = 1) { singles_.push_back({integer, weight}); }
    void clear();
    std::size_t size() const;
    /// The integer of this rank, from 0 for the least. It uses the sum up.
    std::uint64_t take(std::size_t rank);

   private:
    struct Prefix {
      const Node* node;  ///< A branch.
      std::size_t length;
      std::int64_t weight;
    };
    struct Single {
      std::uint64_t integer;
      std::int64_t weight;
    };

    void add(const Prefix& prefix);
    /// The part of a prefix whose integers have this value of the bit.
    static Prefix side_of(const Prefix& prefix, std::uint64_t bit, bool side);
    std::uint64_t highest_differing_bit() const;
    std::int64_t count_without(std::uint64_t bit) const;
    void keep_side(std::uint64_t bit, bool side);

    std::vector<Prefix> prefixes_;
    std::vector<Single> singles_;
  };

  std::size_t size() const { return root_.size; }
  void push_back(std::uint64_t integer) { push_below(root_, integer); }
  /// Keeps the first `size` integers.
  void truncate(std::size_t size) { truncate_below(root_, size); }

 private:
  struct Word {
    std::uint64_t bits = 0;
    std::size_t ones_before = 0;
  };
  /// A leaf lists a few integers, a run repeats one, and a branch has two children.
  enum class Kind : std::uint8_t { leaf, run, branch };
  struct Node {
    Kind kind = Kind::leaf;
    std::size_t size = 0;
    std::uint64_t least = 0;  ///< With `greatest`, all that shares the leading bits of a run or a branch.
    std::uint64_t greatest = 0;
    std::vector<std::uint64_t> integers;
    std::vector<Word> words;  ///< One more than are full.
    std::unique_ptr<std::array<Node, 2>> children;
  };

  static Node branch_between(std::uint64_t one, std::uint64_t other);
  static std::size_t ones_in(const Node& branch, std::size_t length);
  static void push_bit(Node& branch, bool bit);
  static void push_below(Node& root, std::uint64_t integer);
  static void split(Node& leaf);
  static void branch_above(Node& node, std::uint64_t outsider);
  static void truncate_below(Node& node, std::size_t size);

  Node root_;
};

}  // namespace tidegate
