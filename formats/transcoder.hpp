#pragma once

#include <memory>
#include <optional>
#include <string>

#include "formats/decompressor.hpp"
#include "formats/framer.hpp"
#include "formats/recoder.hpp"

namespace tidegate {

/// Undoes how an input was saved: compression, another encoding, and lines that end in a bare CR. It tells
/// them from the first bytes and from `encoding`, does no I/O, and holds little whatever the input unpacks
/// to.
class Transcoder {
 public:
  /// How much of an input it may have to see.
  static constexpr std::size_t detection_bytes = std::size_t{64} << 10U;

  /// Whether a file that starts like this has anything to undo. If it is still empty, its name decides.
  static bool is_needed(const Framing& framing, std::string_view start);

  explicit Transcoder(const Framing& framing);

  /// Whether it has turned out that there is nothing to undo, so that input may bypass it.
  bool is_plain() const { return knows_lines_ && !decompressor_ && !recoder_ && !bare_returns_; }
  /// Whether it has given all that it can of its input.
  bool needs_input() const { return needs_input_; }
  /// Append to it only while `needs_input` is true.
  Bytes& input() { return packed_; }

  /// Appends about `most` bytes or fewer. With `last`, no more input will come. Damage is a Failure.
  void decode(std::size_t most, bool last, Bytes& out);

 private:
  void unpack(std::size_t most, bool last);
  void recode(bool last);
  void end_lines(bool last, Bytes& out);

  std::string name_;
  std::string encoding_;
  Bytes packed_, unpacked_, text_;
  std::size_t packed_used_ = 0;
  std::size_t passed_ = 0;  ///< The text that was given out before its line ends were known.
  bool needs_input_ = true;
  bool knows_packing_ = false;
  bool knows_encoding_;
  bool knows_lines_ = false;
  bool is_text_;
  std::unique_ptr<Decompressor> decompressor_;
  std::optional<Recoder> recoder_;
  bool bare_returns_ = false;
  bool after_return_ = false;
};

}  // namespace tidegate
