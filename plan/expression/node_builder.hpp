#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "plan/expression/expression.hpp"
#include "plan/expression/node.hpp"

namespace tidegate::sql {

/// How a node is written, and where it starts.
struct Spelling {
  std::string text;
  std::size_t offset = 0;
  Precedence precedence = Precedence::operand;
};

/// Makes the nodes that a parser asks for. It checks their types and limits, and evaluates what is constant.
/// Each function throws an ExpressionError for what can be seen to be wrong.
class NodeBuilder {
 public:
  /// The reader must outlive it.
  explicit NodeBuilder(const TimeReader& times) : times_(times) {}

  static Node constant(const Scalar& value, Spelling spelling);
  Node reference(Reference named, std::string text);
  Node call(const Function& function, std::vector<Node> operands, Spelling spelling);
  /// Joins two conditions. `kind` is `all` or `any`.
  Node combine(Node::Kind kind, Node left, Node right);
  /// `kind` is `choice` or `coalesce`.
  Node branch(Node::Kind kind, std::vector<Node> operands, Spelling spelling);
  /// Fits the whole expression to its use.
  Node finish(Node root, Expression::Use use);

  std::vector<Reference>& references() { return references_; }

 private:
  /// Refuses a node that cannot count as that type, and `converts` a constant to it.
  void expect(Node& node, Type type, bool converts = true);
  void expect_alike(Node& call);
  Node as_condition(Node node);
  void prepare(Node& call) const;
  void fold(Node& node) const;
  void mark_sources(const Node& node, bool Reference::*mark);

  const TimeReader& times_;
  std::vector<Reference> references_;
};

ExpressionError too_deep(std::size_t offset);
ExpressionError too_long();

}  // namespace tidegate::sql
