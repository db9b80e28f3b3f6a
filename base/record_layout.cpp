#include "base/record_layout.hpp"

#include <algorithm>

#include "base/json_text.hpp"

namespace tidegate {
namespace {

// Each of these returns the end of what starts at `at`, or null. They may run a word past `end`.

const char* skip_string(const char* at, const char* end) {
  for (++at; at < end;) {
    const Word word = load<Word>(at);
    const auto equal = [&](unsigned char byte) { return (word ^ in_every_byte(byte)) - in_every_byte(1); };
    const Word special =
        (equal('"') | equal('\\') | (word - in_every_byte(' ')) | word) & in_every_byte(0x80);
    if (special == 0) {
      at += sizeof word;
      continue;
    }
    at += bytes_before(special);
    if (*at == '"') return at + 1;
    const std::size_t length = at < end ? character_length({at, end}) : 0;
    if (length == 0) return nullptr;
    at += length;
  }
  return nullptr;
}

[[gnu::always_inline]] inline const char* skip_digits(const char* at, const char* end) {
  Word others = non_digits(load<Word>(at));
  if ((others & 0xFFU) != 0) return nullptr;
  while (others == 0) {
    at += sizeof others;
    if (at >= end) return nullptr;
    others = non_digits(load<Word>(at));
  }
  return at + bytes_before(others);
}

const char* skip_number(const char* at, const char* end) {
  at += *at == '-' ? 1 : 0;
  at = *at == '0' ? at + 1 : skip_digits(at, end);
  if (at != nullptr && *at == '.') at = skip_digits(at + 1, end);
  if (at == nullptr || (*at != 'e' && *at != 'E')) return at;
  return skip_digits(at + (at[1] == '+' || at[1] == '-' ? 2 : 1), end);
}

const char* skip_word(const char* at) {
  if (std::memcmp(at, "null", 4) == 0 || std::memcmp(at, "true", 4) == 0) return at + 4;
  return std::memcmp(at, "false", 5) == 0 ? at + 5 : nullptr;
}

}  // namespace

RecordLayout::Piece::Piece(std::string_view between, std::size_t next_field)
    : text(between), field(next_field) {
  const std::size_t size = std::min(text.size(), sizeof head);
  std::memcpy(head.data(), text.data(), size);
  std::memset(head_mask.data(), 0xFF, size);
}

inline bool RecordLayout::Piece::starts(const char* at, const char* end) const {
  if (end - at < std::ssize(text)) return false;
  const Word first = (load<Word>(at) & head_mask[0]) ^ head[0];
  const Word second = (load<Word>(at + sizeof(Word)) & head_mask[1]) ^ head[1];
  return (first | second) == 0 &&
         (text.size() <= sizeof head || std::memcmp(at, text.data(), text.size()) == 0);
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

bool RecordLayout::read(std::string_view json, std::string_view* fields) const {
  const char* at = json.data();
  const char* const end = at + json.size();
  for (const Piece *piece = pieces_.data(), *last = &pieces_.back(); piece->starts(at, end); ++piece) {
    const char* const begin = at + piece->text.size();
    if (piece == last) return begin == end;
    const char first = *begin;
    at = first == '"' ? skip_string(begin, end) : first <= '9' ? skip_number(begin, end) : skip_word(begin);
    if (at == nullptr) return false;
    if (piece->field != 0)
      fields[piece->field] = first == 'n' ? std::string_view{} : std::string_view(begin, at);
  }
  return false;
}

}  // namespace tidegate
