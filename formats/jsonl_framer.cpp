#include <algorithm>
#include <utility>

#include "base/trim.hpp"
#include "formats/framers.hpp"
#include "formats/line_framer.hpp"

namespace tidegate {
namespace {

/// Frames point into the input, which becomes the chunk's bytes: only the unfinished line is copied.
class JsonlFramer final : public LineFramer {
 public:
  JsonlFramer(const Framing& framing, FramerState state) : LineFramer(framing, std::move(state)) {}

  Chunk frame(Bytes& input, bool last) override {
    const std::string_view text = input.view();
    const auto span_of = [&](std::string_view part) {
      const auto begin = static_cast<std::size_t>(part.data() - text.data());
      return Span::between(begin, begin + part.size());
    };
    Chunk chunk;
    chunk.frames.reserve(expected_frames_);
    std::vector<std::size_t> overlong;
    std::size_t at = 0;
    while (reach_line(text, at, last)) {
      const std::size_t end = std::min(text.find('\n', at), text.size());
      const std::string_view line(text.data() + at, end - at);
      if (line.size() > framing_.record_bytes) {
        overlong.push_back(chunk.frames.size());
        chunk.frames.push_back({{state_.next++}, span_of(excerpt(line)), {}});
        state_.place = Place::skipping;
        at = end;
        continue;
      }
      if (end == text.size() && !last) break;
      if (const auto record = trimmed(line, blanks); !record.empty()) {
        chunk.frames.push_back({{state_.next}, span_of(record), {}});
      }
      ++state_.next;
      at = past_line(text, end);
    }
    expected_frames_ = chunk.frames.size() + chunk.frames.size() / 8;
    if (chunk.frames.empty()) {
      drop_front(input, at);
      return {};
    }
    chunk.bytes = std::exchange(input, Bytes(text.substr(at)));
    chunk.bytes.truncate(at);
    const Span reason = overlong.empty() ? Span{} : chunk.bytes.append(too_long());
    for (const std::size_t index : overlong) chunk.frames[index].reject_reason = reason;
    return chunk;
  }

 private:
  std::size_t expected_frames_ = 0;
};

}  // namespace

std::unique_ptr<Framer> make_jsonl_framer(const Framing& framing, FramerState state) {
  return std::make_unique<JsonlFramer>(framing, std::move(state));
}

}  // namespace tidegate
