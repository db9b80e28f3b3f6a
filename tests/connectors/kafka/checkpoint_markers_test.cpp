#include "connectors/kafka/checkpoint_markers.hpp"

#include <catch2/catch.hpp>

namespace tidegate::kafka {
namespace {

TEST_CASE("a checkpoint marker keeps the text that topics already hold") {
  const auto [marker, text] = GENERATE(table<CheckpointMarker, std::string>({
      {{7, 42}, R"({"transaction":7,"run":"42"})"},
      {{1, 18446744073709551615U, 4096},
       R"({"transaction":1,"run":"18446744073709551615","bytes_left":4096})"},
      {{18446744073709551615U, 1}, R"({"transaction":18446744073709551615,"run":"1"})"},
  }));
  CHECK(marker.json() == text);
  CHECK(CheckpointMarker::parse(text) == marker);
}

TEST_CASE("other text is no checkpoint marker") {
  const std::string text =
      GENERATE(as<std::string>(), "", "[]", R"({"transaction":7})", R"({"transaction":-7,"run":"42"})",
               R"({"transaction":7,"run":"42")", R"({"transaction":7,"run":"42","bytes_left":"some"})");
  CHECK_FALSE(CheckpointMarker::parse(text));
}

}  // namespace
}  // namespace tidegate::kafka
