#include "scenarios/script/statement.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

#include "base/did_you_mean.hpp"
#include "base/failure.hpp"
#include "base/json_text.hpp"
#include "base/time_text.hpp"
#include "base/utf8.hpp"

namespace tidegate {
namespace {

constexpr std::string_view blanks = " \t\r";

Token without_leading_blanks(Token word) {
  return word.part(std::min(word.text.find_first_not_of(blanks), word.text.size()));
}

}  // namespace

std::vector<Statement> Statement::split(const std::string& file, std::string_view text) {
  if (text.starts_with(byte_order_mark)) text.remove_prefix(byte_order_mark.size());
  const char line_end = text.find('\n') == std::string_view::npos ? '\r' : '\n';
  std::vector<Statement> statements;
  for (int line = 1; !text.empty(); ++line) {
    const std::size_t length = std::min(text.find(line_end), text.size());
    Token rest = without_leading_blanks({text.substr(0, length), line, 1});
    text.remove_prefix(std::min(length + 1, text.size()));
    while (!rest.text.empty() && rest.text.front() != '#') {
      if (rest.column == 1 || statements.empty()) statements.push_back(Statement(file));
      const std::size_t size = statements.back().measure(rest, blanks);
      statements.back().words_.push_back(rest.part(0, size));
      rest = without_leading_blanks(rest.part(size));
    }
  }
  return statements;
}

std::size_t Statement::measure(Token rest, std::string_view delimiters) const {
  constexpr std::string_view openers = "\"([{";
  std::vector<std::size_t> open;
  std::size_t at = 0;
  for (; at < rest.text.size(); ++at) {
    const char byte = rest.text[at];
    if (open.empty() && delimiters.find(byte) != std::string_view::npos) break;
    const std::size_t inside = open.empty() ? openers.size() : openers.find(rest.text[open.back()]);
    if (inside < openers.size() && byte == "\")]}"[inside]) {
      open.pop_back();
    } else if (inside == 0) {
      at += byte == '\\' ? 1 : 0;
    } else if (openers.find(byte) != std::string_view::npos) {
      open.push_back(at);
    }
  }
  if (open.empty()) return at;
  fail(rest.part(open.back()), fmt::format("this `{}` is not closed on its line", rest.text[open.back()]));
}

Token Statement::peek() const {
  return done() ? words_.back().part(words_.back().text.size()) : words_[next_];
}

Token Statement::take(std::string_view what) {
  if (done()) fail(peek(), fmt::format("expected {}", what));
  return words_[next_++];
}

bool Statement::accept(std::string_view keyword) {
  if (peek().text != keyword) return false;
  ++next_;
  return true;
}

std::string_view Statement::choose(const std::vector<std::string_view>& keywords) {
  if (done()) fail(peek(), "the statement ends too early", did_you_mean({}, keywords));
  return keywords[one_of(words_[next_++], "word", keywords)];
}

void Statement::finish() const {
  if (done()) return;
  fail(peek(), fmt::format("unexpected `{}`", peek().text),
       peek().line == words_[next_ - 1].line ? "the statement is whole without it"
                                             : "an indented line goes on with the statement above it");
}

std::string Statement::rest() const {
  std::string text;
  for (std::size_t at = next_; at < words_.size(); ++at) {
    text.append(at == next_ ? "" : " ").append(words_[at].text);
  }
  return text;
}

std::size_t Statement::one_of(Token word, std::string_view what,
                              const std::vector<std::string_view>& known) const {
  const auto found = std::find(known.begin(), known.end(), word.text);
  if (found == known.end())
    fail(word, fmt::format("unknown {} `{}`", what, word.text), did_you_mean(word.text, known));
  return static_cast<std::size_t>(found - known.begin());
}

Duration Statement::duration(Token word) const {
  const auto span = parse_duration(word.text);
  if (!span) fail(word, fmt::format("`{}` is not a duration", word.text), "write 250ms, 1.5s, 1h30m or 7d");
  if (*span < Duration{0}) fail(word, fmt::format("`{}` is negative", word.text));
  if (*span > std::chrono::years{10}) fail(word, fmt::format("`{}` is more than ten years", word.text));
  return *span;
}

Duration Statement::positive_duration(Token word) const {
  const Duration span = duration(word);
  if (span == Duration{0}) fail(word, "this must be more than zero");
  return span;
}

double Statement::number(Token word) const {
  double value = -1;
  if (is_json_number(word.text)) std::from_chars(word.text.begin(), word.text.end(), value);
  if (value < 0) fail(word, fmt::format("`{}` is not a number from 0 up", word.text));
  return value;
}

std::int64_t Statement::integer(Token word, std::int64_t least, std::int64_t greatest) const {
  std::int64_t value = 0;
  const auto [end, error] = std::from_chars(word.text.begin(), word.text.end(), value);
  if (error != std::errc{} || end != word.text.end() || value < least || value > greatest)
    fail(word, fmt::format("`{}` is not a whole number from {} to {}", word.text, least, greatest));
  return value;
}

double Statement::share(Token word) const {
  if (!word.text.ends_with('%'))
    fail(word, fmt::format("`{}` is not a share", word.text), "write 5% or 0.1%");
  const double value = number(word.part(0, word.text.size() - 1)) / 100;
  if (value > 1) fail(word, "a share is at most 100%");
  return value;
}

bool Statement::is_call(Token word) {
  return word.text.ends_with(')') && word.text.find('(') != std::string_view::npos;
}

Call Statement::call(Token word) const {
  const std::size_t open = word.text.find('(');
  Call call{word.part(0, open)};
  Token rest = without_leading_blanks(word.part(open + 1, word.text.size() - open - 2));
  while (!rest.text.empty()) {
    const std::size_t size = measure(rest, ",");
    const std::size_t last = rest.text.substr(0, size).find_last_not_of(blanks);
    if (last == std::string_view::npos) fail(rest, "expected a value before the comma");
    call.arguments.push_back(rest.part(0, last + 1));
    rest = without_leading_blanks(rest.part(std::min(size + 1, rest.text.size())));
  }
  return call;
}

void Statement::fail(Token word, std::string_view cause, std::string_view hint) const {
  throw UsageError(
      fmt::format("{}:{}:{}: {}{}{}", *file_, word.line, word.column, cause, hint.empty() ? "" : "; ", hint));
}

}  // namespace tidegate
