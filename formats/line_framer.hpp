#pragma once

#include <cstddef>
#include <string_view>

#include "formats/framer.hpp"

namespace tidegate {

/// What the formats that count lines have in common.
class LineFramer : public Framer {
 protected:
  using Place = FramerState::Place;
  using Framer::Framer;

  static constexpr std::string_view blanks = " \t\r";

  /// Moves `at` past a byte-order mark, or the rest of a line that was already counted.
  /// Returns whether a line starts there.
  bool reach_line(std::string_view text, std::size_t& at, bool last) {
    if (state_.place != Place::between) at += lead_in(text.substr(at), last);
    return state_.place == Place::between && at < text.size();
  }

  /// Where to go on after a line that stops at `end`, which is its line break or the end of the input.
  std::size_t past_line(std::string_view text, std::size_t end) {
    if (end < text.size()) return end + 1;
    state_.place = Place::unended;
    return end;
  }

 private:
  std::size_t lead_in(std::string_view text, bool last);
};

}  // namespace tidegate
