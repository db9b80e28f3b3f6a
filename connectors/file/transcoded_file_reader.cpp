#include "connectors/file/transcoded_file_reader.hpp"

#include <optional>
#include <utility>

#include "base/failure.hpp"
#include "connectors/file/transcoding_framer.hpp"

namespace tidegate {
namespace {

class TranscodedFileReader final : public FilePartitionReader {
 public:
  TranscodedFileReader(InputFile file, FileCursor cursor, Framing framing, bool follow, FileClaims& claims)
      : file_(std::move(file)),
        cursor_(std::move(cursor)),
        framing_(std::move(framing)),
        follow_(follow),
        claims_(claims) {
    begin_file();
  }

  std::string name() const override { return cursor_.path; }

  Chunk read(std::size_t bytes) override {
    while (!ended()) {
      // The successor is looked for before the read, so that the read sees all that was written to the old
      // file.
      if (!successor_) successor_ = open_successor();
      Chunk chunk = read_current(bytes);
      const bool had_frames = !chunk.frames.empty();
      std::erase_if(chunk.frames,
                    [&](const Frame& frame) { return frame.position.value < cursor_.framer.next; });
      cursor_.framer.next = std::max(cursor_.framer.next, framer_->next_position());
      if (!chunk.frames.empty() || (!had_frames && !framer_->ended())) return chunk;
      if (!framer_->ended() || !successor_) continue;
      claims_.add_finished(cursor_.finished.emplace_back(cursor_.mark));
      claims_.release(file_.status());
      base_ += framer_->pulled();
      file_ = std::move(*successor_);
      successor_.reset();
      cursor_.first_position = cursor_.framer.next;
      cursor_.rewind();
      begin_file();
    }
    return {};
  }

  bool ended() const override { return framer_->ended() && !successor_; }

  std::uint64_t available() override {
    if (!successor_ && !ended()) successor_ = open_successor();
    return base_ + file_.status().size + (successor_ ? successor_->status().size : 0);
  }
  std::uint64_t consumed() const override { return base_ + framer_->consumed(); }
  std::string cursor() const override { return cursor_.encode(); }
  void stop_following() override { follow_ = false; }

 private:
  void begin_file() {
    claims_.hold(file_.status());
    cursor_.mark.inode = file_.status().inode;
    cursor_.framer = {.next = cursor_.framer.next};
    framer_ = std::make_unique<TranscodingFramer>(framing_, cursor_.first_position);
  }

  /// The file that rotation has put at the path, once it has data.
  std::optional<InputFile> open_successor() const {
    const std::optional<FileStatus> status = status_of(cursor_.path);
    if (!status || status->size == 0 || status->kind != FileStatus::Kind::regular || claims_.holds(*status)) {
      return std::nullopt;
    }
    return InputFile::open(cursor_.path);
  }

  Chunk read_current(std::size_t bytes) {
    std::uint64_t offset = framer_->pulled();
    const std::uint64_t before = offset;
    Chunk chunk = framer_->read(bytes, [&](std::size_t count, Bytes& into) {
      const std::size_t got = file_.read_at(offset, count, into);
      if (got > 0 && !cursor_.mark.matches(file_)) fail_as_rewritten();
      offset += got;
      return got == count || (follow_ && !successor_);
    });
    const std::uint64_t size = file_.status().size;
    if (size < cursor_.mark.offset) fail_as_rewritten();
    if (offset > std::max(before, cursor_.mark.offset)) {
      cursor_.mark = FileMark::at(file_, offset, cursor_.mark.inode).value_or(cursor_.mark);
    }
    cursor_.at_end = framer_->consumed() == size;
    return chunk;
  }

  [[noreturn]] void fail_as_rewritten() const {
    throw Failure(cursor_.path + " was truncated or rewritten after position " +
                  std::to_string(cursor_.framer.next - 1) +
                  ". A file that is compressed or not UTF-8 can be rotated only by renaming it");
  }

  InputFile file_;
  std::optional<InputFile> successor_;
  FileCursor cursor_;
  Framing framing_;
  bool follow_;
  FileClaims& claims_;
  std::unique_ptr<TranscodingFramer> framer_;
  std::uint64_t base_ = 0;
};

}  // namespace

bool needs_transcoding(const InputFile& file, const FileCursor& cursor, const Framing& framing) {
  // A decoded file's cursor has no offset in the decoded text, so only the same kind of reader can resume it.
  const bool was_decoded = cursor.mark.offset > 0 && cursor.framer.place == FramerState::Place::top;
  return was_decoded || Transcoder::is_needed(framing, file.head(Transcoder::detection_bytes).view());
}

std::unique_ptr<FilePartitionReader> make_transcoded_file_reader(InputFile file, FileCursor cursor,
                                                                 const Framing& framing, bool follow,
                                                                 FileClaims& claims) {
  return std::make_unique<TranscodedFileReader>(std::move(file), std::move(cursor), framing, follow, claims);
}

}  // namespace tidegate
