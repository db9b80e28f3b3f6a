#include "formats/parquet/run_writer.hpp"

#include <algorithm>
#include <catch2/catch.hpp>
#include <random>
#include <vector>

#include "formats/parquet/run_reader.hpp"

namespace tidegate::pages {
namespace {

TEST_CASE("Runs of any width and length read back") {
  std::mt19937 random(7);
  for (unsigned bits = 1; bits <= 16; ++bits) {
    for (const std::size_t longest_repeat : {1, 9, 2000}) {
      std::vector<std::uint16_t> numbers;
      for (const std::size_t count = 1 + random() % 5000; numbers.size() < count;) {
        const auto number = static_cast<std::uint16_t>(random() % (1U << bits));
        numbers.insert(numbers.end(), 1 + random() % longest_repeat, number);
      }
      Bytes runs;
      append_runs(numbers, bits, runs);
      std::vector<std::uint32_t> read(numbers.size());
      RunReader(runs.view(), bits).read(read);
      CAPTURE(bits, longest_repeat);
      CHECK(std::ranges::equal(read, numbers));
    }
  }
}

TEST_CASE("A page without nulls has its levels in one run") {
  Bytes runs;
  append_runs(std::vector<std::uint16_t>(8192, 1), 1, runs);
  CHECK(runs.view() == "\x80\x80\x01\x01");
}

}  // namespace
}  // namespace tidegate::pages
