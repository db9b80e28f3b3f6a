#include "base/pack.hpp"

#include <msgpack/null_visitor.hpp>
#include <msgpack/parse.hpp>
#include <msgpack/unpack.hpp>

#include "base/failure.hpp"

namespace tidegate {
namespace {

enum class Kind : std::uint8_t { other, integer, text };

struct Parsed : msgpack::null_visitor {
  Kind kind = Kind::other;
  std::int64_t integer = 0;
  std::string_view text;

  bool visit_positive_integer(std::uint64_t value) {
    return visit_negative_integer(static_cast<std::int64_t>(value));
  }
  bool visit_negative_integer(std::int64_t value) {
    kind = Kind::integer;
    integer = value;
    return true;
  }
  bool visit_bin(const char* data, std::uint32_t size) {
    kind = Kind::text;
    text = {data, size};
    return true;
  }
};

void expect(bool holds) {
  if (!holds) throw Failure("stored data does not have the expected shape");
}

}  // namespace

/// Keeps one parser for all values: msgpack::parse would allocate a stack for each.
struct Unpacker::Parser {
  Parsed value;
  msgpack::v2::detail::parse_helper<Parsed> context{value};
};

Unpacker::Unpacker(std::string_view bytes) : bytes_(bytes), parser_(std::make_unique<Parser>()) {}
Unpacker::~Unpacker() = default;

const Unpacker::Parser& Unpacker::next() {
  expect(!done());
  parser_->value.kind = Kind::other;
  expect(parser_->context.execute(bytes_.data(), bytes_.size(), offset_) == msgpack::PARSE_SUCCESS);
  return *parser_;
}

std::int64_t Unpacker::integer() {
  const Parsed& value = next().value;
  expect(value.kind == Kind::integer);
  return value.integer;
}

std::string_view Unpacker::text() {
  const Parsed& value = next().value;
  expect(value.kind == Kind::text);
  return value.text;
}

}  // namespace tidegate
