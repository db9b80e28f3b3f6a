#include "storage/aggregate/sortable.hpp"

#include "base/failure.hpp"
#include "base/json_text.hpp"

namespace tidegate {
namespace {

__extension__ using WideBits = unsigned __int128;

/// With its sign bit flipped and its greatest byte first, an integer sorts by its bytes.
std::string sortable_prefix(SortableKind kind, WideInteger number, std::size_t size) {
  const WideBits bits = static_cast<WideBits>(number) ^ (WideBits{1} << (8 * size - 1));
  std::string bytes(1, static_cast<char>(kind));
  while (size-- > 0) bytes.push_back(static_cast<char>(bits >> (8 * size)));
  return bytes;
}

}  // namespace

std::string sortable_integer(WideInteger number) {
  return sortable_prefix(SortableKind::wide_integer, number, sizeof number);
}

std::string sortable_time(EventTime time, std::string_view text) {
  return sortable_prefix(SortableKind::time, time.nanos, sizeof time).append(text);
}

std::string sortable_text(std::string_view text) {
  return std::string(1, static_cast<char>(SortableKind::text)).append(text);
}

bool is_sortable(std::string_view bytes) {
  if (bytes.empty()) return false;
  const SortableKind kind = kind_of_sortable(bytes);
  if (kind == SortableKind::wide_integer) return bytes.size() == 1 + sizeof(WideInteger);
  return kind == SortableKind::text || (kind == SortableKind::time && bytes.size() > sizeof(EventTime));
}

WideInteger integer_of_sortable(std::string_view sortable) {
  WideBits bits = 0;
  for (const char byte : sortable.substr(1)) bits = bits << 8U | static_cast<unsigned char>(byte);
  return static_cast<WideInteger>(bits ^ (WideBits{1} << 127U));
}

void append_sortable(Bytes& out, std::string_view sortable) {
  const SortableKind kind = kind_of_sortable(sortable);
  if (kind == SortableKind::wide_integer) return append_wide_integer(out, integer_of_sortable(sortable));
  append_json_string(out, sortable.substr(kind == SortableKind::time ? 1 + sizeof(EventTime) : 1));
}

void SortableBounds::widen(std::int64_t count, std::string_view least, std::string_view greatest) {
  Range& range = ranges_[static_cast<std::size_t>(kind_of_sortable(least))];
  if (range.count == 0 || least < range.least) range.least = least;
  if (range.count == 0 || greatest > range.greatest) range.greatest = greatest;
  range.count += count;
}

void SortableBounds::merge(const SortableBounds& other) {
  for (const Range& range : other.ranges_) {
    if (range.count > 0) widen(range.count, range.least, range.greatest);
  }
}

void SortableBounds::pack(Packer& out) const {
  for (const Range& range : ranges_) out.integer(range.count).text(range.least).text(range.greatest);
}

void SortableBounds::unpack(Unpacker& in, std::int64_t most) {
  for (std::size_t kind = 0; kind < ranges_.size(); ++kind) {
    const std::int64_t count = in.integer();
    const std::string_view least = in.text();
    const std::string_view greatest = in.text();
    if (count == 0) continue;
    if (count < 0 || count > most || !is_sortable(least) || !is_sortable(greatest) ||
        least.front() != greatest.front()) {
      throw Failure("the state is damaged: folded rows have a bound that cannot be read");
    }
    widen(count, least, greatest);
    most -= count;
  }
}

}  // namespace tidegate
