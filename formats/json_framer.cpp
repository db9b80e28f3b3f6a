#include <algorithm>
#include <optional>
#include <utility>

#include "base/failure.hpp"
#include "base/utf8.hpp"
#include "formats/input_formats.hpp"
#include "formats/loose_json.hpp"

namespace tidegate {
namespace {

using Place = FramerState::Place;

constexpr std::size_t none = std::string_view::npos;
constexpr std::string_view spaces = " \t\r\n";
/// In `FramerState::header`. `values_left` then counts the arrays that are open.
constexpr std::string_view document_mark = "document";

bool is_space(char byte) {
  return spaces.find(byte) != none;
}

/// Whether the text is an array of objects or has objects over several lines. Nothing if it is too soon to
/// say.
std::optional<bool> is_document(std::string_view text) {
  if (byte_order_mark.starts_with(text)) return std::nullopt;
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const std::size_t first = text.find_first_not_of(spaces);
  if (first == none) return std::nullopt;
  if (text[first] == '[') {
    const std::size_t next = text.find_first_not_of(spaces, first + 1);
    return next == none ? std::nullopt : std::optional(text[next] == '{' || text[next] == ']');
  }
  if (text[first] != '{' || run_together_length(text.substr(first)) != none) return false;
  const std::size_t end = text.find('\n', first);
  if (end == none) return std::nullopt;
  // Anything else is a line of JSONL, if perhaps a broken one.
  if (std::string_view("{[,").find(text[text.find_last_not_of(spaces, end)]) == none) return false;
  const std::size_t next = text.find_first_not_of(spaces, end);
  return next == none ? std::nullopt
                      : std::optional(text[next] == '"' || text[next - 1] == ' ' || text[next - 1] == '\t');
}

/// Where the object that starts the text ends, or `none`. A broken one ends where the next seems to start.
/// It is appended to `out` on one line.
std::size_t take_object(std::string_view text, Bytes& out) {
  std::size_t depth = 0;
  bool in_string = false;
  char previous = ':';
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char byte = text[at];
    if (in_string) {
      // A tab is as wrong in a string as the line break was.
      out.append(byte == '\n' || byte == '\r' ? '\t' : byte);
      if (byte == '\\' && at + 1 < text.size() && !is_space(text[at + 1])) out.append(text[++at]);
      in_string = byte != '"' && byte != '\n';
      continue;
    }
    if (is_space(byte)) continue;
    if (byte == '{' && depth == 1 && previous != ':') return at;
    constexpr std::string_view punctuation = "{}[]:,\"";
    // Two words must not become one.
    if (at > 0 && is_space(text[at - 1]) && punctuation.find(byte) == none &&
        punctuation.find(previous) == none) {
      out.append(' ');
    }
    out.append(previous = byte);
    in_string = byte == '"';
    depth += byte == '{' || byte == '[' ? 1 : 0;
    if ((byte == '}' || byte == ']') && --depth == 0) return at + 1;
  }
  return none;
}

/// Reads JSONL, or a document if that is what the input starts as. There a position counts records.
class JsonFramer final : public Framer {
 public:
  JsonFramer(const Framing& framing, FramerState state) : Framer(framing, std::move(state)) {}

  Chunk frame(Bytes& input, bool last) override {
    if (!lines_ && state_.header != document_mark && !choose(input, last)) return {};
    if (!lines_) return frame_document(input, last);
    Chunk chunk = lines_->frame(input, last);
    state_ = lines_->state();
    return chunk;
  }

 private:
  bool choose(Bytes& input, bool last) {
    const std::size_t most = std::min(framing_.record_bytes, std::size_t{64} << 10U);
    const auto document = state_.place == Place::top ? is_document(input.view().substr(0, most)) : false;
    if (!document && !last && input.size() < most) return false;
    // A later run may find that an empty file has become either.
    if (input.empty() && state_.place == Place::top) return false;
    if (document.value_or(false)) {
      drop_front(input, input.view().starts_with(byte_order_mark) ? byte_order_mark.size() : 0);
      state_.header = document_mark;
      state_.place = Place::between;
    } else {
      lines_ = make_jsonl_framer(framing_, state_);
    }
    return true;
  }

  Chunk frame_document(Bytes& input, bool last) {
    Chunk chunk;
    std::string_view rest = input.view();
    for (std::size_t used = 0; !rest.empty() && (used = take(rest, last, chunk)) > 0;)
      rest.remove_prefix(used);
    if (last && std::exchange(state_.values_left, 0) > 0) {
      reject(chunk, "", "the JSON array is not closed, so the file may be cut off");
    }
    drop_front(input, input.size() - rest.size());
    return chunk;
  }

  /// Returns the bytes used, or 0 if the record is not whole yet.
  std::size_t take(std::string_view text, bool last, Chunk& chunk) {
    const char first = text.front();
    if (first == '[') ++state_.values_left;
    if (first == ']' && state_.values_left > 0) --state_.values_left;
    if (first == '[' || first == ']' || first == ',' || is_space(first)) return 1;

    const std::string_view window = text.substr(0, framing_.record_bytes);
    const std::size_t begin = chunk.bytes.size();
    std::size_t end = first == '{' ? take_object(window, chunk.bytes) : window.find_first_of(",]{\r\n");
    if (end == none && text.size() > window.size()) {
      throw Failure(framing_.name + ": record " + std::to_string(state_.next) + ": " + too_long());
    }
    if (end == none && !last) {
      chunk.bytes.truncate(begin);
      return 0;
    }
    end = std::min(end, text.size());
    if (first == '{') {
      chunk.frames.push_back({{state_.next++}, chunk.bytes.since(begin), {}});
    } else {
      reject(chunk, text.substr(0, end), "not a JSON object");
    }
    return end;
  }

  std::unique_ptr<Framer> lines_;
};

}  // namespace

std::unique_ptr<Framer> make_json_framer(const Framing& framing, FramerState state) {
  return std::make_unique<JsonFramer>(framing, std::move(state));
}

}  // namespace tidegate
