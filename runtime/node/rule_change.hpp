#pragma once

#include "plan/plan.hpp"

namespace tidegate {

struct NodeParts;

/// As `Node::take_rules`.
void change_rules(NodeParts& node, const Plan& changed);

}  // namespace tidegate
