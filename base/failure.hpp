#pragma once

#include <stdexcept>
#include <string>

namespace tidegate {

/// A fatal error, which ends a command with exit status 1. Its message says where and why.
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
