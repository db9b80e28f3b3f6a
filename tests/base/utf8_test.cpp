#include "base/utf8.hpp"

#include <catch2/catch.hpp>

namespace tidegate {
namespace {

TEST_CASE("Text is shortened between characters, and only if it is too long") {
  CHECK(shortened("a€b", 5) == "a€b");
  CHECK(shortened("a€b", 4) == "a€...");
  CHECK(shortened("a€b", 3) == "a...");
  CHECK(shortened("€b", 2) == "...");
}

}  // namespace
}  // namespace tidegate
