#pragma once

namespace tidegate {

struct AdminRequest;
struct AdminResponse;
struct NodeParts;

/// As `Node::handle`.
AdminResponse handle_for_node(NodeParts& node, const AdminRequest& request);

}  // namespace tidegate
