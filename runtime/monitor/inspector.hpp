#pragma once

#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"

namespace tidegate {

/// Answers questions about a node, a cluster or a state directory.
class Inspector {
 public:
  virtual ~Inspector() = default;
  /// Any thread may call it. It blocks for at most `patience` plus the inquiry's `wait`, and never throws:
  /// what goes wrong is the findings' `fault`.
  virtual AdminResponse ask(const AdminRequest& request, Duration timeout) = 0;
};

}  // namespace tidegate
