#pragma once

#include "base/failure.hpp"
#include "base/pack.hpp"
#include "messages/answers.hpp"

// Statuses and waits are used as indexes, so a saved one is checked as it is read.
namespace tidegate {

inline Status unpack_status(Unpacker& in, bool may_be_unmet) {
  const std::uint64_t code = in.count();
  if (code >= status_names.size() + (may_be_unmet ? 1 : 0))
    throw Failure("the state is damaged: an answer has an unknown status");
  return static_cast<Status>(code);
}

inline Wait unpack_wait(Unpacker& in) {
  const std::uint64_t code = in.count();
  if (code >= wait_names.size()) throw Failure("the state is damaged: an answer has an unknown wait");
  return static_cast<Wait>(code);
}

}  // namespace tidegate
