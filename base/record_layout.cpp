#include "base/record_layout.hpp"

#include <algorithm>

#include "base/json_text.hpp"

namespace tidegate {

RecordLayout::Piece::Piece(std::string_view between, std::size_t next_field)
    : head_bits((1U << std::min(between.size(), sizeof head)) - 1), field(next_field), text(between) {
  std::memcpy(&head, text.data(), std::min(text.size(), sizeof head));
}

RecordLayout::RecordLayout(std::string_view json, std::span<const Scalar> scalars) {
  pieces_.reserve(scalars.size() + 1);
  const char* at = json.data();
  for (const Scalar& scalar : scalars) {
    pieces_.emplace_back(std::string_view(at, scalar.text.data()), scalar.field);
    at = scalar.text.data() + scalar.text.size();
  }
  pieces_.emplace_back(std::string_view(at, json.data() + json.size()), 0);
}

const char* RecordLayout::find_quote(const char* at, const char* end) {
  while (at < end && *at != '"') {
    const std::size_t length = character_length({at, end});
    if (length == 0) return nullptr;
    at = find_special(at + length, end);
  }
  return at < end ? at : nullptr;
}

const char* RecordLayout::skip_word(const char* at) {
  if (std::memcmp(at, "null", 4) == 0 || std::memcmp(at, "true", 4) == 0) return at + 4;
  return std::memcmp(at, "false", 5) == 0 ? at + 5 : nullptr;
}

bool RecordLayout::read(std::string_view json, std::string_view* fields) const {
  return !json.empty() && read(json, [fields](std::size_t field, ValueKind kind, std::string_view text) {
    if (kind == ValueKind::text) text = {text.data() - 1, text.size() + 2};
    fields[field] = kind == ValueKind::null ? std::string_view() : text;
  });
}

}  // namespace tidegate
