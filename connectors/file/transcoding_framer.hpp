#pragma once

#include <algorithm>
#include <cstdint>
#include <memory>

#include "formats/input_formats.hpp"
#include "formats/transcoder.hpp"

namespace tidegate {

/// Decodes and frames an input that can only be read from its start to its end.
class TranscodingFramer {
 public:
  TranscodingFramer(const Framing& framing, std::int64_t first_position)
      : transcoder_(framing), framer_(make_framer(framing, {.next = first_position})) {}

  /// Returns the next whole records. `pull(count, into)` appends the input that is ready, and returns false
  /// at its end.
  template <class Pull>
  Chunk read(std::size_t bytes, Pull pull) {
    if (framer_->has_more()) return frame();
    while (!ended_) {
      const std::size_t held = held_.size();
      // A long record is framed again on each pass, so the amount that a pass reads grows with it.
      const std::size_t wanted = std::max({bytes, held, std::size_t{1}});
      const bool plain = transcoder_.is_plain();
      std::size_t got = wanted;
      if (transcoder_.needs_input()) {
        Bytes& into = plain ? held_ : transcoder_.input();
        const std::size_t before = into.size();
        at_end_ = !pull(wanted, into);
        got = into.size() - before;
        pulled_ += got;
      }
      if (got == 0 && !at_end_) break;
      if (!plain) transcoder_.decode(wanted, at_end_, held_);
      const std::size_t offered = held_.size();
      Chunk chunk = frame();
      if (!chunk.frames.empty() || (plain && (held_.size() < offered || got < wanted))) return chunk;
    }
    return {};
  }

  bool ended() const { return ended_; }
  /// Both count bytes before decoding: those taken from the input, and those whose whole records have been
  /// returned.
  std::uint64_t pulled() const { return pulled_; }
  std::uint64_t consumed() const { return consumed_; }
  std::int64_t next_position() const { return framer_->state().next; }

 private:
  Chunk frame() {
    const bool is_last = at_end_ && transcoder_.needs_input();
    Chunk chunk = framer_->frame(held_, is_last);
    if (transcoder_.needs_input() && !framer_->has_more()) consumed_ = pulled_;
    ended_ = is_last && !framer_->has_more();
    return chunk;
  }

  Transcoder transcoder_;
  std::unique_ptr<Framer> framer_;
  Bytes held_;
  std::uint64_t pulled_ = 0;
  std::uint64_t consumed_ = 0;
  bool at_end_ = false;
  bool ended_ = false;
};

}  // namespace tidegate
