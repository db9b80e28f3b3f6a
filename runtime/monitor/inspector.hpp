#pragma once

#include "messages/admin_request.hpp"
#include "messages/admin_response.hpp"

namespace tidegate {

/// Answers admin requests for a node, a cluster or a state directory. The HTTP server and the console know
/// only this interface.
class Inspector {
 public:
  virtual ~Inspector() = default;
  /// Any thread may call it. It blocks for at most `timeout` plus the request's `wait`, and never throws: a
  /// failure is reported in the response's `fault`.
  virtual AdminResponse ask(const AdminRequest& request, Duration timeout) = 0;
};

}  // namespace tidegate
