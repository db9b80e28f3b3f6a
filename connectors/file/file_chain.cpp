#include "connectors/file/file_chain.hpp"

#include <algorithm>

#include "connectors/file/rotated_files.hpp"

namespace tidegate {

bool FileChain::is_superseded() const {
  return std::any_of(entries_.begin() + 1, entries_.end(),
                     [](const Entry& later) { return later.status.size > 0; });
}

FileChain::Entry FileChain::make_entry(InputFile file) {
  const FileStatus status = file.status();
  claims_->hold(status);
  return {std::move(file), status, status.size};
}

void FileChain::append(InputFile file) {
  entries_.push_back(make_entry(std::move(file)));
}

void FileChain::refresh(bool follow_path) {
  const auto at_path = follow_path ? status_of(path_) : std::nullopt;
  if (at_path && at_path->kind == FileStatus::Kind::regular && !claims_->holds(*at_path)) open_successor();
  bool later_counts = false;
  for (auto each = entries_.rbegin(); each != entries_.rend(); ++each) {
    each->status = at_path && at_path->identity() == each->status.identity() ? *at_path : each->file.status();
    // Once a later file has data, this one's share is fixed: growing it would shift progress values that were
    // already given out.
    if (!later_counts) each->extent = std::max(each->extent, each->status.size);
    later_counts = later_counts || each->extent > 0;
  }
}

void FileChain::open_successor() {
  auto file = InputFile::open(path_);
  if (!file || claims_->holds(file->status()) || claims_->was_finished(*file)) return;
  Entry& previous = entries_.back();
  Entry next = make_entry(std::move(*file));
  // Editors and rsync extend a file by putting a longer copy in its place.
  if (previous.file.status().deleted && starts_with_file(next.file, previous.file)) {
    claims_->release(previous.status);
    next.extent = std::max(next.extent, previous.extent);
    previous = std::move(next);
    return;
  }
  entries_.push_back(std::move(next));
  open_missed_before_newest();
}

void FileChain::switch_to_copy(InputFile copy) {
  Entry first = make_entry(std::move(copy));
  Entry& truncated = entries_.front();
  first.extent = std::max(first.extent, progress_at_end() - base_);
  truncated.status = truncated.file.status();
  truncated.extent = truncated.status.size;
  entries_.push_front(std::move(first));
  open_missed_before_newest();
}

void FileChain::open_missed() {
  open_missed_before_newest();
  if (status_of(path_) || entries_.back().status.deleted) return;
  for (InputFile& missed : find_rotated_between(path_, entries_.back().status, {}, *claims_))
    append(std::move(missed));
}

void FileChain::open_missed_before_newest() {
  if (!has_successor()) return;
  for (InputFile& missed :
       find_rotated_between(path_, entries_.end()[-2].status, entries_.back().status, *claims_)) {
    // A copy is skipped until the original has been truncated, since its records are still read from the
    // original.
    if (!starts_with_file(newest(), missed))
      entries_.insert(entries_.end() - 1, make_entry(std::move(missed)));
  }
}

void FileChain::advance() {
  base_ += entries_.front().extent;
  claims_->release(status());
  entries_.pop_front();
}

void FileChain::start_over() {
  Entry& first = entries_.front();
  base_ += first.extent;
  first.status = first.file.status();
  first.extent = first.status.size;
}

std::uint64_t FileChain::progress_at_end() const {
  std::uint64_t sum = base_;
  for (const Entry& each : entries_) sum += each.extent;
  return sum;
}

std::uint64_t FileChain::progress_at(std::uint64_t offset) const {
  if (entries_.empty()) return base_;
  const Entry& first = entries_.front();
  if (offset >= first.status.size) return base_ + first.extent;
  // While bytes are unread the value stays below the end of the file's share, even if they came after the
  // share was fixed.
  return base_ + std::min(offset, std::max<std::uint64_t>(first.extent, 1) - 1);
}

}  // namespace tidegate
