#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "storage/aggregate/aggregator.hpp"
#include "storage/aggregate/row_block.hpp"

namespace tidegate {

/// Rows in time order, in a B-tree whose nodes keep a summary from when a read needs it until a row below
/// them changes. Adding, removing and folding any range cost the logarithm of its size, in any order.
class SummaryTree {
 public:
  /// A row's place. Tags tell rows of one time apart.
  struct Place {
    EventTime time;
    std::uint64_t tag = 0;
    friend auto operator<=>(const Place&, const Place&) = default;
  };
  bool empty() const { return size_ == 0; }

  /// The row's own time may be another than that of its place.
  void add(Place place, const Stamp& stamp, std::string_view cells);
  /// The row must be there.
  void erase(Place place);

  /// Adds the rows whose places are from `first` to `last`.
  void fold(EventTime first, EventTime last, Aggregator& aggregator);

 private:
  struct Node {
    Place least{EventTime::max()};  ///< With `newest`, bounds on the places below.
    EventTime newest;
    std::optional<Summary> summary;
    RowBlock rows;  ///< In a leaf.
    std::vector<Node> children;
  };

  static std::size_t child_for(const Node& node, Place place);
  static void set_bounds(Node& branch);
  Place place_of(const RowBlock& rows, const RowBlock::Mark& mark) const;
  std::size_t count_up_to(const RowBlock& rows, Place place) const;
  Node leaf_of(const RowBlock& rows, std::span<const RowBlock::Mark> marks, std::size_t room) const;

  /// Returns whether the node has become too large.
  bool add_below(Node& node, Place place, const Stamp& stamp, std::string_view cells);
  /// Returns the later part.
  Node split(Node& node, Place added) const;
  void erase_below(Node& node, Place place);
  void lower_root();
  const Summary& summary_of(Node& node, const Aggregator& aggregator);
  void fold_below(Node& node, EventTime first, EventTime last, Aggregator& aggregator);

  std::size_t size_ = 0;
  Node root_;
};

}  // namespace tidegate
