#pragma once

#include <new>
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

inline constexpr const char* out_of_memory =
    "out of memory; set --memory to less than what the process may take, and the rest goes to disk";

/// Throws a Failure unless `holds`. Invariants are checked in release builds too.
inline void ensure(bool holds, const char* invariant) {
  if (!holds) throw Failure(std::string("internal error: ") + invariant);
}

/// An exception's message for the user.
inline std::string describe_failure(const std::exception& error) {
  return dynamic_cast<const std::bad_alloc*>(&error) != nullptr ? out_of_memory : error.what();
}

}  // namespace tidegate
