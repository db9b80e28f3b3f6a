#include "formats/framer.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <cstring>
#include <utility>

#include "formats/framers.hpp"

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

std::unique_ptr<Framer> make_framer(const Framing& framing, FramerState state) {
  if (framing.format == Format::csv) return make_csv_framer(framing, std::move(state));
  if (framing.format == Format::msgpack) return make_msgpack_framer(framing, std::move(state));
  if (framing.format == Format::debezium) return make_debezium_framer(framing, state);
  return make_json_framer(framing, std::move(state));
}

bool is_compressed_name(std::string_view path) {
  const std::string extension =
      absl::AsciiStrToLower(std::string(path.substr(std::min(path.rfind('.'), path.size()))));
  return extension == ".gz" || extension == ".gzip" || extension == ".zst" || extension == ".zstd";
}

Format format_by_extension(std::string_view path) {
  const std::string name =
      absl::AsciiStrToLower(std::string(is_compressed_name(path) ? path.substr(0, path.rfind('.')) : path));
  if (name.ends_with(".csv") || name.ends_with(".tsv")) return Format::csv;
  if (name.ends_with(".msgpack") || name.ends_with(".mpk")) return Format::msgpack;
  return Format::jsonl;
}

}  // namespace tidegate
