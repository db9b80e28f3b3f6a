#include "storage/history/history.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "base/keys.hpp"
#include "storage/aggregate/exact_sum.hpp"
#include "storage/history/dedup_memory.hpp"
#include "storage/history/key_table.hpp"
#include "storage/history/row_store.hpp"
#include "storage/history/run_order.hpp"
#include "tests/support/features.hpp"
#include "tests/support/memory_state.hpp"

namespace tidegate {
namespace {

std::string sum_of(const std::vector<std::string>& numbers) {
  ExactSum sum;
  for (const std::string& number : numbers) sum.add(Number::parse(number).value_or(Number{}));
  Bytes spare;
  return sum.value(spare).json();
}

using testing::cells_of;
using testing::MemoryState;
using testing::plan_with;

RowView row_of(std::string_view key, std::int64_t time, std::string_view payload) {
  return {{.time = {time}, .visible = {time}, .position = {time}}, hash_text(key), key, payload};
}

std::string read(History& history, const Topology& topology, std::string_view key, std::int64_t time,
                 std::size_t feature = 0) {
  Bytes out;
  history.read_json(feature, hash_text(key), key, view_at(topology.plan.features[feature], {time}), out);
  return std::string(out.view());
}

TEST_CASE("a sum is exact, in whatever order its terms come") {
  auto [terms, expected] = GENERATE(table<std::vector<std::string>, std::string>({
      {{"0.1", "0.2", "0.3"}, "0.6"},
      {{"-1e18", "0.25", "1e18"}, "0.25"},
      {{"18446744073709551615", "18446744073709551615", "9007199254740993"}, "36902495346673844223"},
      {{"-9223372036854775808", "9223372036854775807"}, "-1"},
      {{"-1.5e308", "1.5e308", "1.5e308"}, "1.5e+308"},
      {{"1.5e308", "1.5e308"}, "null"},
      {{"1", "1.1102230246251565e-16", "1e-40"}, "1.0000000000000002"},
  }));
  std::sort(terms.begin(), terms.end());
  do {
    CHECK(sum_of(terms) == expected);
  } while (std::next_permutation(terms.begin(), terms.end()));
}

TEST_CASE("a window's sum is exact on both sides of where plain addition stops being so") {
  const auto [cells, sum] = GENERATE(table<std::vector<std::string>, std::string>(
      {{{"1099511627775", "1099511627775", "-1"}, "2199023255549"},
       {{"9007199254740992", "1", "1"}, "9007199254740994"},
       {{"-9007199254740993", "2", "0"}, "-9007199254740991"},
       {{"3", "0.1", "-3"}, "0.1"},
       {{"1", "", "2"}, "3"}}));
  const FeaturePlan feature{
      .aggregates = {{.name = "sum", .function = AggregateFunction::sum, .field = "n"}}};
  const Topology topology(plan_with({feature}), {});
  const auto history = make_history(topology, topology.row_sets[0]);
  for (const std::string& json : cells) history->add(row_of("key", 1, cells_of(topology, {json})), {});
  CHECK(read(*history, topology, "key", 1) == R"({"sum":)" + sum + "}");
}

TEST_CASE("keys with one hash stay apart") {
  KeyTable<int> table;
  table.find_or_add(7, "a") = 1;
  table.find_or_add(7, "a key too long to be kept inline") = 2;
  table.find_or_add(7, "c") = 3;
  table.erase_if([](std::string_view key, int& /*value*/) { return key == "a"; });
  CHECK(table.find(7, "a") == nullptr);
  CHECK(*table.find(7, "a key too long to be kept inline") == 2);
  CHECK(*table.find(7, "c") == 3);
}

TEST_CASE("a visit of one key of a table shows only that key's versions") {
  const Topology topology(
      plan_with({{.key = {"k"}}}, {.changelog = Changelog::upsert, .primary_key = {"k", "id"}}), {});
  const auto history = make_table_history(topology, topology.row_sets[0]);
  history->add(row_of("a", 1, "first"), {});
  history->add(row_of("b", 2, "other"), {});
  history->add(row_of("a", 3, "second"), {});
  std::vector<std::string> payloads;
  for (const std::string_view key : {"a", "absent"})
    history->visit_key(hash_text(key), key, [&](const RowView& row) { payloads.emplace_back(row.payload); });
  CHECK(payloads == std::vector<std::string>{"first", "second"});
}

TEST_CASE("long windows agree with a scan, with rows and reads out of order") {
  const FeaturePlan feature{.aggregates = {{"n", AggregateFunction::count},
                                           {"s", AggregateFunction::sum, "v"},
                                           {"hi", AggregateFunction::max, "v"}},
                            .window = Duration{1500}};
  const Topology topology(plan_with({feature}), {});
  const auto history = make_history(topology, topology.row_sets[0]);
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random()) % limit; };
  std::vector<std::pair<std::int64_t, std::int64_t>> rows;
  for (std::int64_t now = 0; now < 4000; ++now) {
    const auto [time, value] = rows.emplace_back(now - below(200), below(1000));

    history->add(row_of("k", time, cells_of(topology, {std::to_string(value)})),
                 view_at(feature, {now - 300}));
    if (now % 13 != 0 || now < 600) continue;
    history->finish_adding();

    const std::int64_t at = now - below(300);
    std::int64_t count = 0, sum = 0, greatest = 0;
    for (const auto& [row_time, row_value] : rows) {
      if (row_time <= at - 1500 || row_time > at) continue;
      ++count;
      sum += row_value;
      greatest = std::max(greatest, row_value);
    }
    REQUIRE(read(*history, topology, "k", at) == R"({"n":)" + std::to_string(count) + R"(,"s":)" +
                                                     std::to_string(sum) + R"(,"hi":)" +
                                                     std::to_string(greatest) + "}");
  }
}

TEST_CASE("memory and stored state follow the live keys, not the rows that went by") {
  const bool keys_expire = GENERATE(false, true);
  const Topology topology(plan_with({{.ttl = keys_expire ? std::optional(Duration{100}) : std::nullopt}}),
                          {.durable = true});
  RowStore store(topology, 0, 0);
  MemoryState streams;
  const auto key_at = [&](std::int64_t time) { return std::to_string(keys_expire ? time : time % 100); };
  for (std::int64_t time = 0; time < 20'000; ++time) {
    store.set_horizon({time - 50});
    store.add(row_of(key_at(time), time, cells_of(topology, {std::to_string(time)})));
    store.prune_if_due();
    if (time % 100 == 99) streams.save(store);
  }
  CHECK(store.history().rows() < 400);
  CHECK(streams.bytes() < 25'000);

  RowStore restored(topology, 0, 0);
  restored.restore(streams, [](const RowView& /*row*/) {});
  CHECK(read(restored.history(), topology, key_at(19'960), 19'999) == "19960");
  CHECK(restored.dropped_before() > EventTime{19'000});
}

TEST_CASE("a checkpoint holds only what changed") {
  const Topology topology(plan_with({FeaturePlan{}}), {.durable = true});
  RowStore store(topology, 0, 0);
  MemoryState streams;
  for (std::int64_t key = 0; key < 10'000; ++key)
    store.add(row_of(std::to_string(key), key, cells_of(topology, {"{}"})));
  CHECK(streams.save(store) > 100'000);
  CHECK(streams.save(store) == 0);
  store.add(row_of("7", 20'000, cells_of(topology, {"{}"})));
  CHECK(streams.save(store) < 30);
}

FeaturePlan sum_over(std::optional<Duration> window, std::string field = "v") {
  return {.key = {"k"}, .aggregates = {{"s", AggregateFunction::sum, std::move(field)}}, .window = window};
}

TEST_CASE("aggregates of one source, key and filter share their rows, and all of one key their actors") {
  FeaturePlan filtered = sum_over({});
  filtered.where = {{"kind", {"card"}}};
  FeaturePlan by_shop = sum_over({});
  by_shop.key = {"shop"};
  const Plan plan = plan_with({sum_over(Duration{10}), sum_over({}, "w"), filtered, by_shop, {.key = {"k"}}});
  const Topology topology(plan, {});
  CHECK(topology.row_sets[0].features == std::vector<std::size_t>{0, 1});
  CHECK(topology.row_sets[0].columns.size() == 2);
  CHECK(topology.groups.size() == 2);
  CHECK(topology.groups[0].row_sets == std::vector<std::size_t>{0, 1, 3});

  SECTION("a feature that is built later gets rows of its own, under a name that is free") {
    SavedRowSets saved = topology.describe_row_sets();
    saved.erase("f0");
    const Topology later(plan, {.saved_row_sets = saved});
    CHECK(later.row_set_of(1).name == "f0");
    CHECK(later.row_set_of(1).columns.size() == 2);
    CHECK(later.row_set_of(0).name == "f0+");
  }
}

TEST_CASE("features that share rows answer as they would alone, and a restart changes nothing") {
  const std::vector features{sum_over(Duration{7}), sum_over(Duration{900}), sum_over({})};
  const Topology shared(plan_with(features), {.durable = true});
  REQUIRE(shared.row_sets.size() == 1);
  auto store = std::make_unique<RowStore>(shared, 0, 0);
  MemoryState state;
  std::mt19937 random(1);
  std::vector<std::pair<std::int64_t, std::int64_t>> rows;
  for (std::int64_t now = 0; now < 3000; ++now) {
    const auto [time, value] =
        rows.emplace_back(now - static_cast<std::int64_t>(random() % 20), random() % 100);
    store->set_horizon({now - 50});
    store->add(row_of("k", time, cells_of(shared, {std::to_string(value)})));
    store->prune_if_due();
    if (now % 500 == 499) {
      state.save(*store);
      store = std::make_unique<RowStore>(shared, 0, 0);
      store->restore(state, [](const RowView& /*row*/) {});
    }
    for (std::size_t feature = 0; now % 37 == 0 && feature < features.size(); ++feature) {
      std::int64_t sum = 0;
      for (const auto& row : rows)
        sum +=
            row.first <= now - 9 && now - 9 - row.first < features[feature].window.value_or(forever).count()
                ? row.second
                : 0;
      REQUIRE(read(store->history(), shared, "k", now - 9, feature) ==
              R"({"s":)" + std::to_string(sum) + "}");
    }
  }
  CHECK(store->history().rows() < 2000);
}

TEST_CASE("a key's rows can be found in a sorted run by its index, without reading the other blocks") {
  const Topology topology(plan_with({sum_over(Duration{1000})}), {.durable = true});
  RowStore store(topology, 0, 0);
  for (int row = 0; row < 30'000; ++row)
    store.add(row_of(std::to_string(row % 10'000), row / 10'000, cells_of(topology, {"1"})));
  store.compact();
  MemoryState state;
  state.save(store);

  const std::vector<std::string>& run = state.streams.at("run/0.0/f0");
  std::vector<std::uint32_t> firsts;
  for (Unpacker index(run.front()); !index.done();) firsts.push_back(run_order(hash_text(index.text())));
  REQUIRE(firsts.size() == run.size() - 1);
  REQUIRE(firsts.size() > 10);
  for (int number = 0; number < 10'000; number += 97) {
    const std::string key = std::to_string(number);
    // A key may begin in the block before the first that starts with it.
    const auto [begin, end] = std::ranges::equal_range(firsts, run_order(hash_text(key)));
    int found = 0;
    for (auto block = std::max<std::ptrdiff_t>(begin - firsts.begin(), 1); block <= end - firsts.begin();
         ++block)
      for_each_row(run[block], [&](const RowView& row) { found += row.key == key ? 1 : 0; });
    REQUIRE(found == 3);
  }
}

TEST_CASE("dedup forgets old ids at the same points, restarted or not") {
  const auto fresh = [] { return std::make_unique<DedupMemory>("dedup/0/review", Duration{10}, true); };
  const auto unbroken = fresh();
  auto restarted = fresh();
  MemoryState streams;
  std::vector<bool> old_id_repeats;
  for (std::int64_t time = 0; time < 10'000; ++time) {
    const bool is_old = time % 500 == 499;
    const std::string id = std::to_string(is_old ? 0 : time);
    const EventTime at{is_old ? 0 : time};
    const DedupMemory::Repeat repeat = unbroken->add(id, at, {time - 100});
    REQUIRE(restarted->add(id, at, {time - 100}) == repeat);
    if (!is_old) continue;
    old_id_repeats.push_back(repeat != DedupMemory::Repeat::none);
    streams.save(*restarted);
    restarted = fresh();
    restarted->restore(streams);
  }
  CHECK(old_id_repeats.front());
  CHECK_FALSE(old_id_repeats.back());
}

}  // namespace
}  // namespace tidegate
