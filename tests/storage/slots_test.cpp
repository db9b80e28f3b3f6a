#include "storage/history/slots.hpp"

#include <catch2/catch.hpp>
#include <memory>

namespace tidegate {
namespace {

TEST_CASE("a slot lets go of the value that is taken, and its number is used again") {
  Slots<std::shared_ptr<int>> slots;
  const std::uint32_t first = slots.add(std::make_shared<int>(1));
  const std::uint32_t second = slots.add(std::make_shared<int>(2));
  CHECK(slots.take(first).use_count() == 1);
  CHECK(slots.add(std::make_shared<int>(3)) == first);
  CHECK(slots.add(nullptr) == 2);
  CHECK(*slots[first] == 3);
  CHECK(*slots[second] == 2);
}

}  // namespace
}  // namespace tidegate
