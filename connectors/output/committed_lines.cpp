#include "connectors/output/committed_lines.hpp"

#include <utility>

namespace tidegate {
namespace {

constexpr const char* ahead_stream = "corrections_ahead";

StreamWrite replace_or_remove(const char* stream, const Bytes& lines) {
  return lines.empty() ? StreamWrite{stream, true} : replace_stream(stream, lines);
}

}  // namespace

CommittedLines::CommittedLines(OutputFile& file, const SavedState& saved, std::string_view unsaved)
    : file_(file) {
  saved.read(ahead_stream, [&](std::string_view lines) { ahead_.add_written(lines); });
  ahead_.add_written(unsaved);
  is_ahead_unsaved_ = !ahead_.empty();
}

void CommittedLines::write(std::string_view lines) {
  const std::scoped_lock lock(mutex_);
  is_ahead_unsaved_ |= !ahead_.empty();
  ahead_.filter(lines, open_);
}

bool CommittedLines::has_changed() const {
  const std::scoped_lock lock(mutex_);
  return !open_.empty() || !cut_.empty() || is_ahead_unsaved_;
}

void CommittedLines::cut(Snapshot& snapshot) {
  if (!has_changed()) return;
  const std::scoped_lock lock(mutex_);
  cut_ = std::exchange(open_, {});
  snapshot.push_back(replace_or_remove(stream, cut_));
  if (std::exchange(is_ahead_unsaved_, false))
    snapshot.push_back(replace_or_remove(ahead_stream, ahead_.lines()));
}

void CommittedLines::flush() {
  if (!cut_.empty()) file_.write(cut_.view());
}

}  // namespace tidegate
