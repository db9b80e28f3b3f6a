#include <algorithm>
#include <utility>

#include "base/text_scan.hpp"
#include "base/trim.hpp"
#include "formats/input_formats.hpp"
#include "formats/line_framer.hpp"
#include "formats/loose_json.hpp"

namespace tidegate {
namespace {

/// The line break from `line` on, or an earlier `{` that follows a `}`. `end` if there is neither.
[[gnu::always_inline]] inline const char* find_line_end_or_seam(const char* line, const char* end) {
  const auto stops = [](TextVector bytes) { return (bytes == '\n') | (bytes == '{'); };
  for (const char* at = line + (*line == '{' ? 1 : 0); at < end; ++at) {
    at = find_marked(at, end, stops);
    if (at >= end) break;
    if (*at == '\n') return at;
    const char* before = at - 1;
    while (before > line && (*before == ' ' || *before == '\t' || *before == '\r')) --before;
    if (*before == '}') return at;
  }
  return end;
}

/// Cuts lines, and objects that run together on one line. Each of those takes a position as a line does.
/// While the state's `values_left` is 1, the current line has had such an object, and so the next ones end at
/// their closing braces.
class JsonlFramer final : public LineFramer {
 public:
  JsonlFramer(const Framing& framing, FramerState state) : LineFramer(framing, std::move(state)) {}

  Chunk frame(Bytes& input, bool last) override {
    const std::string_view text = input.view();
    Chunk chunk = start_chunk();
    std::size_t at = 0;
    while (state_.values_left != 0 ? reach_object(text, at) : reach_line(text, at, last)) {
      std::size_t end = at;
      if (state_.values_left == 0)
        end = static_cast<std::size_t>(find_line_end_or_seam(text.data() + at, text.data() + text.size()) -
                                       text.data());
      if (end < text.size() && text[end] != '\n') [[unlikely]] {
        if (take_object(input, at, chunk)) continue;
        end = std::min(text.find('\n', end), text.size());
        if (end < text.size() || last || end - at > framing_.record_bytes) state_.values_left = 0;
      }
      const std::string_view line(text.data() + at, end - at);
      if (line.size() > framing_.record_bytes) {
        add_in_place(chunk, input, excerpt(line), too_long());
        state_.place = Place::skipping;
        at = end;
        continue;
      }
      if (end == text.size() && !last) break;
      const bool is_trimmed = !line.empty() && line.front() > ' ' && line.back() > ' ';
      if (const std::string_view record = is_trimmed ? line : trimmed(line, blanks); record.empty()) {
        ++state_.next;
      } else {
        add_in_place(chunk, input, record);
      }
      at = past_line(text, end);
    }
    take_input(chunk, input, at);
    return chunk;
  }

 private:
  /// Moves `at` to the next object of the current line, or to the next line. Returns whether anything is
  /// there.
  bool reach_object(std::string_view text, std::size_t& at) {
    at = std::min(text.find_first_not_of(blanks, at), text.size());
    if (at < text.size() && text[at] == '\n') {
      state_.values_left = 0;
      ++at;
    }
    return at < text.size();
  }

  /// Takes the object at `at` if it is one of several on its line.
  [[gnu::noinline]] bool take_object(const Bytes& input, std::size_t& at, Chunk& chunk) {
    std::string_view window = input.view().substr(at, framing_.record_bytes);
    const std::size_t indent = std::min(window.find_first_not_of(blanks), window.size());
    window.remove_prefix(indent);
    const std::size_t length = state_.values_left != 0 ? object_length(window) : run_together_length(window);
    if (length == std::string_view::npos) return false;
    add_in_place(chunk, input, window.substr(0, length));
    state_.values_left = 1;
    at += indent + length;
    return true;
  }
};

}  // namespace

std::unique_ptr<Framer> make_jsonl_framer(const Framing& framing, FramerState state) {
  return std::make_unique<JsonlFramer>(framing, std::move(state));
}

}  // namespace tidegate
