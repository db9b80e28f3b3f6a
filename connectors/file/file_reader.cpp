#include "connectors/file/file_reader.hpp"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "connectors/file/rotated_files.hpp"
#include "formats/input_formats.hpp"

namespace tidegate {
namespace {

/// Whether the modification time can be trusted. File times are coarse, so a file that was written just now
/// can change again and keep its time.
bool has_settled(const FileStatus& status) {
  constexpr Duration tick = std::chrono::milliseconds{20};
  return Duration{status.modified} + tick < std::chrono::system_clock::now().time_since_epoch();
}

Bytes head_of(const InputFile& file) {
  return file.head(FileMark::fingerprint_bytes);
}

}  // namespace

FileReader::FileReader(std::optional<InputFile> file, FileCursor cursor, Options options, FileClaims& claims)
    : cursor_(std::move(cursor)),
      options_(std::move(options)),
      claims_(&claims),
      chain_(cursor_.path, claims),
      framer_(make_framer(options_.framing, cursor_.framer)),
      reached_(cursor_.mark.offset) {
  if (!file) return;
  chain_.append(std::move(*file));
  head_ = head_of(chain_.current());
  cursor_.mark.inode = chain_.status().inode;
  cursor_.at_end = reached_ == chain_.status().size;
  consumed_ = chain_.progress_at(reached_);
}

Chunk FileReader::read(std::size_t bytes) {
  if (ended()) return {};
  const FileStatus before = chain_.status();
  chain_.refresh(options_.follow);
  if (!is_being_appended_to(before)) {
    check_if_changed();
  } else if (cursor_.at_end && chain_.status().size == reached_) {
    consumed_ = std::max(consumed_, chain_.progress_at(reached_));
    return {};
  }
  while (!ended()) {
    // This is decided before the read, so that the read sees all that the old file got before the new one had
    // data.
    const bool last = !options_.follow || chain_.is_superseded();
    if (!last && checked_ && reached_ == chain_.status().size) break;
    std::optional<Chunk> chunk = read_current(bytes, last);
    if (!chunk) {
      checked_.reset();
      refresh(options_.follow);
      continue;
    }
    // A cursor at the start of the next file has no fingerprint to recognize it by, so after a read with
    // records the move to that file waits for the next read.
    const bool finished = last && cursor_.at_end && (chunk->frames.empty() || !chain_.has_successor());
    if (finished) finish_file();
    consumed_ = std::max(consumed_, chain_.progress_at(reached_));
    if (!finished || !chunk->frames.empty()) return std::move(*chunk);
  }
  consumed_ = std::max(consumed_, chain_.progress_at(reached_));
  return {};
}

std::optional<Chunk> FileReader::read_current(std::size_t bytes, bool last) {
  const InputFile& file = chain_.current();
  const InputFile::KeptOpen kept(file);
  const std::uint64_t offset = cursor_.mark.offset;
  const std::uint64_t left = chain_.status().size - std::min(offset, chain_.status().size);
  Bytes input;
  Chunk chunk;
  std::size_t offered = 0;
  bool at_end = false;
  const std::size_t usual = framer_->input_like(bytes);
  // The decoder of a denser format than JSON adds text to its chunk, which would otherwise have to move.
  if (usual < left) input.room(std::min(bytes, usual + usual / 4));
  // Asking for one byte more than is left finds the end in the same pass. For a long record, each pass
  // doubles the input.
  for (std::size_t wanted = std::clamp<std::uint64_t>(usual, 1, left + 1); !at_end && input.size() == offered;
       wanted = offered) {
    at_end = file.read_at(offset + offered, wanted, input) < wanted;
    offered = input.size();
    chunk = framer_->frame(input, last && at_end);
  }
  at_end = at_end && !framer_->has_more();

  // The old mark is checked last: if it still matches, all the reads before saw the same content.
  const auto mark = FileMark::at(file, offset + offered - input.size(), chain_.status().inode);
  const bool head_changed = offset < head_.size() && !head_of(file).view().starts_with(head_.view());
  if (!mark || head_changed || !cursor_.mark.matches(file)) {
    framer_ = make_framer(options_.framing, cursor_.framer);
    return std::nullopt;
  }
  last_read_ = chain_.status();
  cursor_.mark = *mark;
  cursor_.framer = framer_->state();
  reached_ = at_end ? offset + offered : mark->offset;
  cursor_.at_end = input.empty() && (at_end || (!last && reached_ == chain_.status().size));
  return chunk;
}

std::uint64_t FileReader::available() {
  refresh(options_.follow);
  // A half-written record was taken back and replaced by one that is not longer, so the size shows no
  // progress.
  if (!ended() && chain_.progress_at_end() <= consumed_ && chain_.status() != last_read_ &&
      cursor_.mark.offset < chain_.status().size) {
    chain_.bump_progress();
  }
  return chain_.progress_at_end();
}

void FileReader::check_for_rotation() {
  if (ended()) return;
  refresh(true);
  chain_.open_missed();
  // No event tells of a write through mapped memory, or of a link that now leads elsewhere.
  if (!is_quiet_at_end()) report_change();
}

bool FileReader::is_quiet_at_end() const {
  return !ended() && !chain_.has_successor() && checked_ == chain_.status() && reached_ == checked_->size;
}

void FileReader::report_change() {
  if (on_change_) std::exchange(on_change_, nullptr)();
}

ChangeWatch* FileReader::watch(const std::function<void()>& on_change) {
  const auto report = [handle = handle()] {
    if (const auto reader = handle.lock()) (*reader)->report_change();
  };
  if (!options_.follow || options_.watch == nullptr || !is_quiet_at_end() ||
      !options_.watch->add(cursor_.path, report) || status_of(cursor_.path) != checked_)
    return nullptr;
  on_change_ = on_change;
  return options_.watch;
}

bool FileReader::is_being_copied_to(const InputFile& file) const {
  return !ended() && is_rotated_name(cursor_.path, file.path()) && starts_with_file(chain_.newest(), file);
}

void FileReader::refresh(bool follow_path) {
  if (ended()) return;
  chain_.refresh(follow_path);
  check_if_changed();
}

/// Whether the content check can be skipped. Checking a busy file at every refresh would cost more than
/// reading its records does. A read checks the fingerprints anyway, and a file that falls quiet is checked in
/// full.
bool FileReader::is_being_appended_to(const FileStatus& before) const {
  const FileStatus& now = chain_.status();
  const std::uint64_t offset = cursor_.mark.offset;
  return options_.follow && !checked_ && !chain_.has_successor() && offset >= FileMark::fingerprint_bytes &&
         now.size >= offset && now.identity() == before.identity() &&
         (now == before || now.size > before.size) && !has_settled(now);
}

void FileReader::check_if_changed() {
  if (checked_ == chain_.status()) return;
  checked_.reset();
  const FileStatus before = chain_.status();
  const bool settled = has_settled(before);
  check_content();
  if (settled && before == chain_.status()) checked_ = before;
  // The half-written record may have been replaced by one of the same length.
  if (checked_) reached_ = std::min(reached_, cursor_.mark.offset);
}

void FileReader::check_content() {
  Bytes head = head_of(chain_.current());
  const bool fits = cursor_.mark.matches(chain_.current());
  if (fits && head.view().starts_with(head_.view())) {
    head_ = std::move(head);
    return;
  }
  // If only unread bytes changed, a file counts as a copy only if it has those bytes as they were.
  const std::string_view copied = fits ? head_.view() : head_.view().substr(0, cursor_.mark.offset);
  if (auto copy = find_rotated(cursor_.path, cursor_.mark, copied, *claims_)) {
    chain_.switch_to_copy(std::move(*copy));
    cursor_.mark.inode = chain_.status().inode;
    reached_ = cursor_.mark.offset;
  } else if (fits) {
    head_ = std::move(head);
  } else {
    recover_from_truncation();
  }
}

void FileReader::recover_from_truncation() {
  const std::string event =
      cursor_.path + " was truncated or rewritten after position " + std::to_string(cursor_.framer.next - 1);
  // A busy writer adds lines between rotation's copy and its truncation, and those may have been read.
  if (const auto copy = find_shorter_copy(cursor_.path, cursor_.mark, head_.view(), *claims_)) {
    const FileStatus status = copy->status();
    if (const auto end = FileMark::at(*copy, status.size, status.inode)) remember_finished(*end);
    log_warning("{}, and its copy {} ends before that; reading it from the top", event, copy->path());
  } else if (options_.durable) {
    throw Failure(event +
                  ", and no copy of it is in its folder, so records may be lost. Put the old content " +
                  "back, under this or another name in that folder, or start with a new state directory");
  } else {
    log_warning("{}; reading it from the top. Records that were not read yet are lost", event);
  }
  chain_.start_over();
  begin_file(head_of(chain_.current()));
}

void FileReader::finish_file() {
  if (!chain_.has_successor()) return chain_.advance();
  // The newest file may be copied and truncated at any moment, and only bytes that were read before that can
  // reveal it.
  Bytes head = head_of(chain_.newest());
  chain_.open_missed();
  chain_.refresh(false);
  const bool newest_is_next = chain_.size() == 2;
  if (newest_is_next && head.empty() && options_.follow) return;
  FileMark end = cursor_.mark;
  // A file with only a header must not be known by its inode: a later file may reuse that, and has the same
  // header.
  const bool only_header = options_.framing.format == Format::csv && end.offset > 0 &&
                           cursor_.framer.next <= cursor_.first_position + 1;
  if (only_header) end.inode = 0;
  remember_finished(end);
  chain_.advance();
  begin_file(newest_is_next ? std::move(head) : head_of(chain_.current()));
}

void FileReader::remember_finished(const FileMark& end) {
  constexpr std::size_t most = 400;  // More than a year of daily rotations.
  if (cursor_.finished.size() >= most) cursor_.finished.erase(cursor_.finished.begin());
  cursor_.finished.push_back(end);
  claims_->add_finished(end);
}

void FileReader::begin_file(Bytes head) {
  cursor_.first_position = cursor_.framer.next;
  cursor_.mark.inode = chain_.status().inode;
  cursor_.rewind();
  framer_ = make_framer(options_.framing, cursor_.framer);
  head_ = std::move(head);
  checked_.reset();
  reached_ = 0;
}

}  // namespace tidegate
