#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "plan/expression/expression.hpp"
#include "plan/expression/node.hpp"

namespace tidegate::sql {

/// Evaluates one node at a time over a selection of rows. A node sees only the rows that need it, so a branch
/// that is not taken finds no flaw.
class Evaluator {
 public:
  /// A value for each selected row, or one that all share.
  struct Values {
    const Scalar& operator[](std::size_t index) const { return all[all.size() == 1 ? 0 : index]; }

    std::vector<Scalar> all;
  };
  using Flaws = std::map<std::size_t, std::string>;

  /// The arguments must outlive it. The values that it gives last as long as it and their nodes do.
  Evaluator(std::span<const ExpressionInput> inputs, const TimeReader& times)
      : inputs_(inputs), converter_(times) {}

  /// Keeps the first flaw of each row.
  Values evaluate(const Node& node, SelectionView rows, Flaws& flaws);

 private:
  Values read_reference(const Node& node, SelectionView rows, Flaws& flaws);
  Values call_function(const Node& node, SelectionView rows, Flaws& flaws);
  Values combine(const Node& node, SelectionView rows, Flaws& flaws);
  Values choose(const Node& node, SelectionView rows, Flaws& flaws);
  Values coalesce(const Node& node, SelectionView rows, Flaws& flaws);

  std::span<const ExpressionInput> inputs_;
  Converter converter_;
};

/// The sentence for a value that cannot be used. `reason` follows "which".
std::string describe_flaw(const Node& node, const Scalar& value, std::string_view reason);

}  // namespace tidegate::sql
