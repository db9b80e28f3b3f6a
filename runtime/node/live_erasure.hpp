#pragma once

#include "messages/admin_response.hpp"

namespace tidegate {

struct NodeParts;

/// Takes a step on a running node, and fills in `erased`. A store that is away makes it `unavailable`.
AdminResponse take_erasure_step(NodeParts& node, const ErasureRequest& request);

}  // namespace tidegate
