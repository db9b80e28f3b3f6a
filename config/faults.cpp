#include "config/faults.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"

namespace tidegate {

void FileFaults::add(FilePlace place, std::string_view cause, std::string_view hint) {
  const auto next = std::ranges::lower_bound(faults_, place, {}, &Fault::place);
  if (next != faults_.end() && next->place == place) return;
  faults_.insert(next, {place, fmt::format("{}:{}:{}: {}{}{}", file_, place.line, place.column, cause,
                                           hint.empty() ? "" : "; ", hint)});
}

void FileFaults::throw_if_any() const {
  if (faults_.empty()) return;
  std::string message;
  for (const Fault& fault : faults_) message.append(message.empty() ? "" : "\n").append(fault.text);
  throw UsageError(message);
}

}  // namespace tidegate
