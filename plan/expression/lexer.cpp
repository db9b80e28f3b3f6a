#include "plan/expression/lexer.hpp"

#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text_cursor.hpp"
#include "plan/expression/expression.hpp"

namespace tidegate::sql {
namespace {

constexpr std::array<std::string_view, 17> keywords{"and",  "or",   "not",  "is",    "null",   "in",
                                                    "like", "case", "when", "then",  "else",   "end",
                                                    "cast", "as",   "true", "false", "between"};
/// A longer one comes before its own start.
constexpr std::array<std::string_view, 18> symbols{"||", "!=", "<>", "<=", ">=", "[]", "+", "-", "*",
                                                   "/",  "%",  "=",  "<",  ">",  "(",  ")", ",", "."};

struct Slip {
  std::string_view written;
  std::string_view hint;
};

constexpr std::string_view plain_quotes = "write text in plain 'single quotes'";
constexpr std::array<Slip, 12> slips{{
    {"==", "write `=`"},
    {"&&", "write `and`"},
    {"::", "write `cast(x as double)`"},
    {"**", "write `pow(x, y)`"},
    {"^", "write `pow(x, y)`"},
    {"//", "write `floor(x / y)`"},
    {"`", R"(write an odd name in "double quotes")"},
    {"\u2018", plain_quotes},
    {"\u2019", plain_quotes},
    {"\u201C", plain_quotes},
    {"\u201D", plain_quotes},
    {"\u00A0", "it is a no-break space; write a plain one"},
}};

const Slip* find_slip(std::string_view rest) {
  const auto found =
      std::ranges::find_if(slips, [&](const Slip& slip) { return rest.starts_with(slip.written); });
  return found == slips.end() ? nullptr : &*found;
}

/// The length of the letters, digits and underscores that start the text.
std::size_t word_length(std::string_view text) {
  std::size_t length = 0;
  for (; length < text.size(); ++length) {
    const auto byte = static_cast<unsigned char>(text[length]);
    if (byte < 0x80 ? !absl::ascii_isalnum(byte) && byte != '_' : find_slip(text.substr(length)) != nullptr)
      break;
  }
  return length;
}

bool is_keyword(std::string_view word) {
  return std::ranges::find(keywords, absl::AsciiStrToLower(std::string(word))) != keywords.end();
}

class Lexer {
 public:
  explicit Lexer(std::string_view text) : text_(text) {}

  Token next() {
    skip_blanks();
    Token token{.offset = at_};
    if (at_ == text_.size()) return token;
    if (is_digit(peek()) || (peek() == '.' && is_digit(peek(1)))) {
      read_number(token);
    } else if (peek() == '\'') {
      token.kind = Token::Kind::text;
      token.value = read_quoted();
    } else if (peek() == '$') {
      read_variable(token);
    } else if (starts_part(0)) {
      read_name(token);
    } else {
      read_symbol(token);
    }
    token.written = since(token.offset);
    return token;
  }

 private:
  std::string_view rest(std::size_t ahead = 0) const {
    return text_.substr(std::min(at_ + ahead, text_.size()));
  }
  std::string_view since(std::size_t begin) const { return text_.substr(begin, at_ - begin); }
  char peek(std::size_t ahead = 0) const { return rest(ahead).empty() ? '\0' : rest(ahead).front(); }
  bool starts_part(std::size_t ahead) const { return peek(ahead) == '"' || word_length(rest(ahead)) > 0; }

  void skip_blanks() {
    while (absl::ascii_isspace(static_cast<unsigned char>(peek())) || rest().starts_with("--"))
      at_ = peek() == '-' ? std::min(text_.find('\n', at_), text_.size()) : at_ + 1;
  }

  void read_number(Token& token) {
    const auto skip_digits = [&] {
      while (is_digit(peek())) ++at_;
    };
    skip_digits();
    if (peek() == '.') ++at_;
    skip_digits();
    const std::size_t sign = peek(1) == '-' || peek(1) == '+' ? 1 : 0;
    if ((peek() == 'e' || peek() == 'E') && is_digit(peek(1 + sign))) at_ += 1 + sign;
    skip_digits();
    if (const std::size_t more = word_length(rest()); more > 0) {
      at_ += more;
      throw ExpressionError(
          token.offset, fmt::format("`{}` is not a number", since(token.offset)),
          R"(write a length of time in seconds, and a name that starts with a digit in "double quotes")");
    }
    token.kind = Token::Kind::number;
    token.value = since(token.offset);
  }

  std::string read_quoted() {
    const std::size_t begin = at_;
    const char quote = text_[at_++];
    std::string inside;
    for (; at_ < text_.size(); inside += text_[at_++]) {
      if (peek() != quote) continue;
      ++at_;
      if (peek() != quote) return inside;
    }
    throw ExpressionError(
        begin,
        fmt::format("the {} that starts here has no closing {}", quote == '"' ? "name" : "text", quote),
        fmt::format("close it; inside, write {0}{0} for one {0}", quote));
  }

  /// `begin` is the start of the whole name.
  std::string read_part(std::size_t begin) {
    const std::size_t part = at_;
    if (peek() == '"') {
      std::string name = read_quoted();
      if (name.empty()) throw ExpressionError(part, "a name is empty", "write the empty text as ''");
      return name;
    }
    at_ += word_length(rest());
    if (peek() == '-' && word_length(rest(1)) > 0 && !(part == begin && is_keyword(since(part))))
      refuse_hyphen(begin, part);
    return std::string(since(part));
  }

  [[noreturn]] void refuse_hyphen(std::size_t begin, std::size_t part) {
    std::string difference(since(begin));
    while (peek() == '-' && word_length(rest(1)) > 0) {
      difference.append(" - ").append(rest(1).substr(0, word_length(rest(1))));
      at_ += 1 + word_length(rest(1));
    }
    throw ExpressionError(
        begin, fmt::format("`{}` may be a difference or one name", since(begin)),
        fmt::format("write `{}` or `{}\"{}\"`", difference, text_.substr(begin, part - begin), since(part)));
  }

  void read_further_parts(std::size_t begin, std::string& path) {
    while (peek() == '.' && starts_part(1)) {
      ++at_;
      if (!path.empty()) path += '.';
      path += read_part(begin);
    }
  }

  void read_name(Token& token) {
    token.kind = Token::Kind::name;
    token.value = read_part(token.offset);
    read_further_parts(token.offset, token.value);
    if (!is_keyword(since(token.offset))) return;
    token.kind = Token::Kind::keyword;
    absl::AsciiStrToLower(&token.value);
  }

  void read_variable(Token& token) {
    ++at_;
    if (!starts_part(0))
      throw ExpressionError(token.offset, "`$` has no name after it", "write it like `$time`");
    token.kind = Token::Kind::variable;
    token.value = read_part(token.offset);
    read_further_parts(token.offset, token.path);
  }

  void read_symbol(Token& token) {
    const Slip* slip = find_slip(rest());
    const auto symbol =
        std::ranges::find_if(symbols, [&](std::string_view one) { return rest().starts_with(one); });
    if (slip == nullptr && symbol != symbols.end()) {
      token.kind = Token::Kind::symbol;
      token.value = *symbol == "<>" ? "!=" : *symbol;
      at_ += symbol->size();
      return;
    }
    const std::string_view hint =
        slip != nullptr ? slip->hint
        : peek() == '!' ? "write `not`"
        : peek() == '[' ? "write `x in (1, 2)`, or `items[].sku` for each element's `sku`"
                        : R"(write text in 'single quotes', and an odd name in "double quotes")";
    const std::string_view written = slip != nullptr ? slip->written : rest().substr(0, 1);
    throw ExpressionError(at_, fmt::format("an expression cannot have `{}`", written), std::string(hint));
  }

  std::string_view text_;
  std::size_t at_ = 0;
};

}  // namespace

std::vector<Token> split_tokens(std::string_view text) {
  Lexer lexer(text);
  std::vector<Token> tokens{lexer.next()};
  while (tokens.back().kind != Token::Kind::end) tokens.push_back(lexer.next());
  return tokens;
}

std::string enquote(std::string_view text, char quote) {
  std::string quoted(1, quote);
  for (const char byte : text) quoted.append(byte == quote ? 2 : 1, byte);
  return quoted + quote;
}

std::string spell_part(std::string_view part) {
  return !part.empty() && word_length(part) == part.size() ? std::string(part) : enquote(part, '"');
}

}  // namespace tidegate::sql

std::string tidegate::spell_name(std::string_view path) {
  bool is_plain = !path.empty() && !is_digit(path.front()) && !sql::is_keyword(path);
  for (std::string_view rest = path; is_plain;) {
    const std::size_t length = sql::word_length(rest);
    is_plain = length > 0 && (length == rest.size() || rest[length] == '.');
    if (length == rest.size()) break;
    rest.remove_prefix(length + 1);
  }
  return is_plain ? std::string(path) : sql::enquote(path, '"');
}
