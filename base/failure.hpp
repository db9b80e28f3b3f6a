#pragma once

#include <stdexcept>
#include <string>

namespace tidegate {

/// Ends a command with exit status 1. The message names the place and the cause.
class Failure : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Ends a command with exit status 2: wrong usage, or an invalid pipeline.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Throws a Failure unless `holds`. Invariants are checked in release builds too.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw Failure(std::string("internal error: ") + invariant);
}

}  // namespace tidegate
