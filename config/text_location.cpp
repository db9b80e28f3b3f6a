#include <algorithm>
#include <charconv>
#include <cstdlib>

#include "base/utf8.hpp"
#include "config/setting.hpp"

// toml++ says only where a string starts, so its quotes, escapes and variables are walked again here.
namespace tidegate {
namespace {

/// Walks a valid TOML document. Columns count characters.
class DocumentCursor {
 public:
  DocumentCursor(std::string_view document, FileLocation start) : rest_(document) {
    if (rest_.starts_with(byte_order_mark)) rest_.remove_prefix(byte_order_mark.size());
    while (!rest_.empty() && location_ < start) skip();
  }

  FileLocation location() const { return location_; }
  std::string_view rest() const { return rest_; }
  bool take(std::string_view text) { return rest_.starts_with(text) && (skip(text.size()), true); }
  void skip(std::size_t bytes = 1) {
    for (; bytes > 0 && !rest_.empty(); --bytes) {
      const char passed = rest_.front();
      rest_.remove_prefix(1);
      if (passed == '\n') {
        location_ = {location_.line + 1, 1};
      } else if (rest_.empty() || !continues_character(rest_.front())) {
        ++location_.column;
      }
    }
  }

 private:
  std::string_view rest_;
  FileLocation location_;
};

/// Reads what follows a backslash. Of the bytes that it stands for, only their number and ASCII matter.
std::string take_escape(DocumentCursor& in) {
  constexpr std::string_view blanks = " \t\r\n";
  if (in.rest().find_first_of(blanks) == 0) {
    in.skip(in.rest().find_first_not_of(blanks));
    return {};
  }
  const std::string_view digits = in.take("u")   ? in.rest().substr(0, 4)
                                  : in.take("U") ? in.rest().substr(0, 8)
                                                 : "";
  in.skip(std::max<std::size_t>(digits.size(), 1));
  unsigned code = '?';
  std::from_chars(digits.data(), digits.data() + digits.size(), code, 16);
  std::string bytes(code < 0x80      ? 1
                    : code < 0x800   ? 2
                    : code < 0x10000 ? 3
                                     : 4,
                    code < 0x80 ? static_cast<char>(code) : '?');
  return bytes;
}

/// A string before its variables are replaced, and the location of each byte and of its end.
struct PlacedText {
  std::string text;
  std::vector<FileLocation> locations;
};

PlacedText take_string(DocumentCursor in) {
  const bool has_escapes = in.rest().starts_with('"');
  const bool is_multiline = in.rest().starts_with(R"(""")") || in.rest().starts_with("'''");
  const std::string_view quotes = in.rest().substr(0, is_multiline ? 3 : 1);
  in.skip(quotes.size());
  if (is_multiline && !in.take("\n")) in.take("\r\n");
  PlacedText placed;
  // Quotes just before the closing three belong to the text.
  while (!in.rest().empty() &&
         (!in.rest().starts_with(quotes) || (is_multiline && in.rest().substr(1).starts_with(quotes)))) {
    const FileLocation location = in.location();
    if (has_escapes && in.take("\\")) {
      placed.text += take_escape(in);
    } else {
      if (!in.rest().starts_with("\r\n")) placed.text += in.rest().front();
      in.skip();
    }
    placed.locations.resize(placed.text.size(), location);
  }
  placed.locations.push_back(in.location());
  return placed;
}

}  // namespace

FileLocation location_in(const Setting& setting, std::size_t offset) {
  if (setting.document == nullptr) return setting.location;
  const PlacedText placed = take_string({*setting.document, setting.location});
  std::size_t at = 0;
  while (at < placed.text.size()) {
    const std::string_view rest = std::string_view(placed.text).substr(at);
    std::size_t written = 1;
    std::size_t meant = 1;
    if (rest.starts_with("$${")) {
      written = 3;
      meant = 2;
    } else if (rest.starts_with("${")) {
      written = std::min(rest.find('}'), rest.size() - 1) + 1;
      const char* value = std::getenv(std::string(rest.substr(2, written - 3)).c_str());
      meant = value != nullptr ? std::string_view(value).size() : 0;
    }
    if (offset < meant) break;
    offset -= meant;
    at += written;
  }
  return placed.locations[at];
}

}  // namespace tidegate
