#include <catch2/catch.hpp>
#include <random>

#include "base/keys.hpp"
#include "storage/history/row_store.hpp"
#include "tests/support/features.hpp"
#include "tests/support/memory_state.hpp"

namespace tidegate {
namespace {

struct SmallStore {
  void add(std::int64_t time) {
    const std::string key = std::to_string(time);
    store.set_horizon({time - 50});
    store.add({{.time = {time}, .visible = {time}, .position = {time}},
               hash_text(key),
               key,
               testing::cells_of(topology, {key})});
    store.history().finish_adding();
    store.prune_if_due();
  }

  std::string read(RowStore& from, std::int64_t key, std::int64_t time) const {
    Bytes out;
    const std::string text = std::to_string(key);
    from.history().read_json(0, hash_text(text), text, view_at(topology.plan.features[0], {time}), out);
    return std::string(out.view());
  }

  Topology topology{testing::plan_with({{.ttl = Duration{1000}}}),
                    {.durable = true,
                     .memory = std::make_shared<MemoryBudget>(
                         MemoryBudget::Options{.limit = 1U << 30U, .history_bytes = 2000})}};
  RowStore store{topology, 0, 0};
  testing::MemoryState state;
};

TEST_CASE_METHOD(SmallStore, "rows on disk expire, so the state follows the live ones") {
  for (std::int64_t time = 0; time < 30'000; ++time) {
    add(time);
    if (time % 100 == 99) state.save(store);
  }
  REQUIRE(store.is_on_disk());
  CHECK(store.history().rows() < 5000);
  CHECK(state.bytes() < 150'000);

  RowStore restored(topology, 0, 0);
  restored.restore(state, nullptr);
  CHECK(restored.is_on_disk());
  for (std::int64_t key = 29'000; key < 30'000; ++key)
    REQUIRE(read(restored, key, 29'999) == std::to_string(key));
  CHECK(restored.dropped_before() > EventTime{29'000});
}

TEST_CASE_METHOD(SmallStore, "runs that a crash has left ahead of their checkpoint are dropped") {
  for (std::int64_t time = 0; time < 300; ++time) add(time);
  state.save(store);
  const std::size_t streams = state.streams.size();
  for (std::int64_t time = 300; time < 600; ++time) add(time);
  Snapshot ahead;
  store.save(ahead);
  std::erase_if(ahead, [](const StreamWrite& write) { return !write.stored; });
  state.apply(ahead);
  REQUIRE(state.streams.size() > streams);

  RowStore restored(topology, 0, 0);
  restored.restore(state, nullptr);
  state.save(restored);
  CHECK(state.streams.size() == streams);
  CHECK(read(restored, 299, 599) == "299");
  CHECK(read(restored, 300, 599).empty());
}

TEST_CASE("long windows on disk give the answers of memory, late rows and restarts included") {
  const FeaturePlan feature{.aggregates = {{"n", AggregateFunction::count},
                                           {"s", AggregateFunction::sum, "v"},
                                           {"hi", AggregateFunction::max, "v"}},
                            .window = Duration{GENERATE(200, 3000)}};
  const Plan plan = testing::plan_with({feature});
  const Topology roomy(plan, {});
  const Topology small(plan, {.durable = true,
                              .memory = std::make_shared<MemoryBudget>(
                                  MemoryBudget::Options{.limit = 1U << 30U, .history_bytes = 8000})});
  RowStore in_memory(roomy, 0, 0);
  std::optional<RowStore> on_disk(std::in_place, small, 0, 0);
  testing::MemoryState state;
  std::mt19937 random(GENERATE(1U, 2U));
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random()) % limit; };
  const auto any_key = [&] { return std::to_string(below(1 + below(40))); };
  constexpr std::int64_t reach = 500;
  for (std::int64_t now = 0; now < 6000; ++now) {
    const std::string key = any_key();
    const std::string cells = testing::cells_of(roomy, {std::to_string(below(900)) + ".25"});
    const EventTime time{now - below(below(10) == 0 ? 400 : 5)};
    const Stamp stamp{.time = time, .visible = below(20) == 0 ? EventTime{now} : time, .position = {now}};
    for (RowStore* store : {&in_memory, &*on_disk}) {
      store->set_horizon({now - reach});
      store->add({stamp, hash_text(key), key, cells});
      store->history().finish_adding();
      store->prune_if_due();
    }
    if (now % 100 == 99) state.save(*on_disk);
    if (now % 2000 == 1999) on_disk.emplace(small, 0, 0).restore(state, nullptr);
    if (now % 7 != 0) continue;
    const std::string asked = any_key();
    const View view = view_at(feature, {now - below(reach)});
    const auto read = [&](RowStore& store) {
      Bytes out;
      const EventTime newest = store.history().read_json(0, hash_text(asked), asked, view, out);
      return std::string(out.view()) + std::to_string(newest.nanos);
    };
    REQUIRE(read(*on_disk) == read(in_memory));
  }
  CHECK(on_disk->is_on_disk());
}

}  // namespace
}  // namespace tidegate
