#include "formats/framer.hpp"

#include <algorithm>
#include <cstring>
#include <utility>

namespace tidegate {

Framer::Framer(Framing framing, FramerState state) : framing_(std::move(framing)), state_(std::move(state)) {}

void Framer::reject(Chunk& chunk, std::string_view raw, std::string_view reason) {
  const Span text = chunk.bytes.append(raw);
  chunk.frames.push_back({{state_.next++}, text, chunk.bytes.append(reason)});
}

std::string Framer::too_long() const {
  return "the record is longer than " + std::to_string(framing_.record_bytes) +
         " bytes (limits.record_bytes)";
}

std::string_view Framer::excerpt(std::string_view record) const {
  constexpr std::size_t shown = 200;
  return record.substr(0, std::min(shown, framing_.record_bytes));
}

void Framer::drop_front(Bytes& input, std::size_t count) {
  if (count == 0) return;
  std::memmove(input.data(), input.data() + count, input.size() - count);
  input.truncate(input.size() - count);
}

Chunk Framer::start_chunk() const {
  Chunk chunk;
  chunk.frames.reserve(expected_frames_);
  return chunk;
}

void Framer::take_input(Chunk& chunk, Bytes& input, std::size_t count) {
  expect_like(chunk);
  if (chunk.frames.empty()) return drop_front(input, count);
  const Bytes reasons = std::exchange(chunk.bytes, std::exchange(input, Bytes(input.view().substr(count))));
  if (reasons.empty()) return chunk.bytes.truncate(count);
  // The excerpt of a damaged record may reach beyond what is taken.
  const Span all_input = chunk.bytes.since(0);
  chunk.bytes.append(reasons.view());
  for (Frame& frame : chunk.frames) {
    if (frame.reject_reason.size > 0) frame.reject_reason.offset += all_input.size;
  }
}

}  // namespace tidegate
