#include <algorithm>
#include <utility>

#include "base/trim.hpp"
#include "formats/input_formats.hpp"
#include "formats/line_framer.hpp"

namespace tidegate {
namespace {

class JsonlFramer final : public LineFramer {
 public:
  JsonlFramer(const Framing& framing, FramerState state) : LineFramer(framing, std::move(state)) {}

  Chunk frame(Bytes& input, bool last) override {
    const std::string_view text = input.view();
    Chunk chunk = start_chunk();
    std::size_t at = 0;
    while (reach_line(text, at, last)) {
      const std::size_t end = std::min(text.find('\n', at), text.size());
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
};

}  // namespace

std::unique_ptr<Framer> make_jsonl_framer(const Framing& framing, FramerState state) {
  return std::make_unique<JsonlFramer>(framing, std::move(state));
}

}  // namespace tidegate
