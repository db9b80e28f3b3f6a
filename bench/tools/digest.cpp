// usage: digest <LINES
// Prints the number of decisions and two digests: with `partition` and `position`, and without them.
// Neither depends on the order of lines or fields, nor on how many decimals spell a number or a time.

#include <simdjson.h>
#include <xxhash.h>

#include <bit>
#include <cinttypes>
#include <cstdint>
#include <cstdio>
#include <exception>
#include <iostream>
#include <string>
#include <string_view>

namespace {

using Type = simdjson::dom::element_type;

std::uint64_t hash(std::string_view text, std::uint64_t seed) {
  return XXH3_64bits_withSeed(text.data(), text.size(), seed);
}

std::uint64_t hash(std::uint64_t number, std::uint64_t seed) {
  return XXH3_64bits_withSeed(&number, sizeof number, seed);
}

std::string_view without_idle_decimals(std::string_view text) {
  constexpr std::size_t whole_seconds = 19;
  if (text.size() <= whole_seconds || text.back() != 'Z' || text[10] != 'T') return text;
  text.remove_suffix(1);
  while (text.size() > whole_seconds && (text.back() == '0' || text.back() == '.')) text.remove_suffix(1);
  return text;
}

/// `path` is the hash of the names that lead to the value.
std::uint64_t digest(simdjson::dom::element value, std::uint64_t path) {
  switch (value.type()) {
    case Type::OBJECT: {
      std::uint64_t sum = path;
      for (const auto field : simdjson::dom::object(value)) sum += digest(field.value, hash(field.key, path));
      return sum;
    }
    case Type::STRING:
      return hash(without_idle_decimals(std::string_view(value)), path);
    case Type::INT64:
    case Type::UINT64:
    case Type::DOUBLE:
      return hash(std::bit_cast<std::uint64_t>(double(value)), path + 1);
    case Type::BOOL:
      return hash(bool(value) ? "true" : "false", path + 2);
    case Type::NULL_VALUE:
      return hash("null", path + 2);
    default:
      return hash(simdjson::minify(value), path + 2);
  }
}

}  // namespace

int main() try {
  std::ios::sync_with_stdio(false);
  simdjson::dom::parser parser;
  std::uint64_t lines = 0;
  std::uint64_t whole = 0;
  std::uint64_t placeless = 0;
  for (std::string line; std::getline(std::cin, line); ++lines) {
    std::uint64_t place = 0;
    std::uint64_t rest = 0;
    for (const auto field : simdjson::dom::object(parser.parse(line))) {
      const bool is_place = field.key == "partition" || field.key == "position";
      (is_place ? place : rest) += digest(field.value, hash(field.key, 0));
    }
    // Hashed again, or two decisions could swap their answers unnoticed.
    whole += hash(rest, place);
    placeless += hash(rest, 0);
  }
  std::printf("%" PRIu64 " %016" PRIx64 " %016" PRIx64 "\n", lines, whole, placeless);
} catch (const std::exception& error) {
  std::fprintf(stderr, "digest: %s\n", error.what());
  return 1;
}
