#include "connectors/file/whole_file_reader.hpp"

#include <algorithm>
#include <utility>

#include "base/log.hpp"
#include "connectors/file/file_framing.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/file/source_messages.hpp"

namespace tidegate {

std::weak_ptr<const void> NewestFiles::add(const SourcePlan& source, const std::string& path) {
  const auto pattern = std::ranges::find_if(source.paths, [&](const std::string& one) {
    return unescape_pattern(one) != path && matches_pattern(one, path);
  });
  if (pattern == source.paths.end()) return {};
  return by_pattern_[*pattern] = std::make_shared<char>();
}

WholeFileReader::WholeFileReader(const SourcePlan& source, const ReadOptions& options,
                                 std::unique_ptr<WholeFile> file, FileCursor cursor,
                                 std::weak_ptr<const void> stays_open, std::shared_ptr<LaterFiles> later)
    : source_(source),
      options_(options),
      file_(std::move(file)),
      cursor_(std::move(cursor)),
      stays_open_(std::move(stays_open)),
      is_one_of_many_(!stays_open_.expired()),
      later_(std::move(later)) {
  const bool was_read = cursor_.at_end && cursor_.mark.offset > 0;
  if (is_ready() && was_read) finish_file();
  if (file_ && !is_whole_) log_info("{} is not whole yet, and is read when it is", cursor_.path);
}

bool WholeFileReader::is_ready() {
  if (!file_ || is_whole_) return file_ != nullptr;
  const WholeFile::State state = file_->look();
  // A later run may find that an unfinished file was given up, and has then lost nothing.
  cursor_.at_end = true;
  // Until a later file appears, the writer may start this one again.
  if (state == WholeFile::State::gone && (has_later() || (is_one_of_many_ && stays_open_.expired()))) {
    cursor_.kind = FileCursor::Kind::deleted;
    log_warning("source {}: {} was removed before it was whole", source_.name, cursor_.path);
    finish_file();
    return false;
  }
  // With nothing to wait for, the first read refuses the file.
  if (state != WholeFile::State::whole && options_.follow) return false;
  if (state == WholeFile::State::whole) cursor_.mark = file_->mark();
  cursor_.at_end = false;
  if (extent_ == 0) extent_ = file_->size() + 1;
  return is_whole_ = true;
}

std::uint64_t WholeFileReader::available() {
  // Nothing behind an unfinished file can be read yet.
  if (!is_ready() && file_) return available_;
  return available_ = std::max(available_, base_ + extent_ + (later_ ? later_->bytes : 0));
}

Chunk WholeFileReader::read(std::size_t bytes) {
  while (file_ || has_later()) {
    if (!file_) take_later_file();
    if (!is_ready()) {
      if (file_) break;
      continue;
    }
    const bool is_first = !parquet_ && !text_;
    if (is_first) start_reading();
    Chunk chunk = parquet_ ? read_parquet(bytes) : read_text(bytes);
    folders_.tag(chunk);
    if (is_first) file_->rest();
    if (parquet_ ? parquet_->ended() : text_->ended()) finish_file();
    if (!chunk.frames.empty() || (!file_ && !has_later())) return chunk;
  }
  return {};
}

void WholeFileReader::start_reading() {
  folders_ = FolderTagger(source_, cursor_.path);
  if (format_of_file(source_, cursor_.path) != Format::parquet) {
    text_.emplace(framing_of_file(source_, options_, cursor_.path), cursor_.first_position);
    return;
  }
  ParquetReader::Options how{.name = cursor_.path,
                             .fields = options_.fields,
                             .record_bytes = options_.record_bytes,
                             .is_among_few = file_->is_among_few(),
                             .is_remote = file_->is_remote()};
  for (const NamedField& field : source_.fields) {
    if (std::ranges::count(folders_.fields(), field.name, &FolderField::name) == 0)
      how.expected.push_back(field.name);
  }
  parquet_.emplace(*file_, std::move(how), cursor_.framer.next - cursor_.first_position);
}

Chunk WholeFileReader::read_parquet(std::size_t bytes) {
  Chunk chunk = parquet_->read(bytes, {cursor_.framer.next});
  cursor_.framer.next += static_cast<std::int64_t>(chunk.frames.size());
  within_ = static_cast<std::uint64_t>(parquet_->share_read() * static_cast<double>(extent_ - 1));
  return chunk;
}

/// Text may be compressed, so after a restart it is read from its top, and what was saved is passed over.
Chunk WholeFileReader::read_text(std::size_t bytes) {
  std::uint64_t offset = text_->pulled();
  Chunk chunk = text_->read(bytes, [&](std::size_t count, Bytes& into) {
    count = std::min<std::uint64_t>(count, file_->size() - offset);
    char* const room = into.room(count);
    file_->read(offset, count, room);
    into.commit(room + count);
    offset += count;
    return offset < file_->size();
  });
  std::erase_if(chunk.frames, [&](const Frame& frame) { return frame.position.value < cursor_.framer.next; });
  cursor_.framer.next = std::max(cursor_.framer.next, text_->next_position());
  within_ = std::min(text_->consumed(), extent_ - 1);
  return chunk;
}

void WholeFileReader::finish_file() {
  parquet_.reset();
  text_.reset();
  if (file_) file_->finish();
  file_.reset();
  cursor_.at_end = true;
  within_ = extent_;
}

void WholeFileReader::take_later_file() {
  const FileStore::Entry entry = std::move(later_->entries.extract(later_->entries.begin()).mapped());
  base_ += extent_;
  within_ = 0;
  extent_ = entry.size + 1;
  later_->bytes -= extent_;
  later_->current = entry.path;
  const std::int64_t next = cursor_.framer.next;
  cursor_ = {.path = entry.path, .first_position = next, .framer = {.next = next}};
  is_whole_ = false;
  file_ = later_->store.open(entry);
  if (file_) return;
  warn_of_removed(source_, entry.path);
  finish_file();
}

}  // namespace tidegate
