#include "config/file_errors.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"

namespace tidegate {

void FileErrors::add(FileLocation location, std::string_view cause, std::string_view hint) {
  const auto next = std::ranges::lower_bound(errors_, location, {}, &Error::location);
  if (next != errors_.end() && next->location == location) return;
  errors_.insert(next, {location, fmt::format("{}:{}:{}: {}{}{}", file_, location.line, location.column,
                                              cause, hint.empty() ? "" : "; ", hint)});
}

void FileErrors::throw_if_any() const {
  if (errors_.empty()) return;
  std::string message;
  for (const Error& fault : errors_) message.append(message.empty() ? "" : "\n").append(fault.text);
  throw UsageError(message);
}

}  // namespace tidegate
