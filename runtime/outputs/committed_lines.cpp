#include "runtime/outputs/committed_lines.hpp"

#include <utility>

namespace tidegate {

void CommittedLines::write(std::string_view lines) {
  const std::scoped_lock lock(mutex_);
  open_.append(lines);
}

bool CommittedLines::has_news() const {
  const std::scoped_lock lock(mutex_);
  return !open_.empty() || !cut_.empty();
}

void CommittedLines::cut(Snapshot& snapshot) {
  if (!has_news()) return;
  const std::scoped_lock lock(mutex_);
  cut_ = std::exchange(open_, {});
  snapshot.push_back(cut_.empty() ? StreamWrite{stream, true} : replace_stream(stream, cut_));
}

void CommittedLines::flush() {
  if (!cut_.empty()) file_.write(cut_.view());
}

}  // namespace tidegate
