#include "storage/history/history.hpp"

#include <catch2/catch.hpp>
#include <random>

#include "base/keys.hpp"
#include "storage/aggregate/cells.hpp"
#include "storage/aggregate/exact_sum.hpp"
#include "storage/history/dedup_memory.hpp"
#include "storage/history/feature_store.hpp"
#include "storage/history/key_table.hpp"

namespace tidegate {
namespace {

std::string sum_of(const std::vector<std::string>& numbers) {
  ExactSum sum;
  for (const std::string& number : numbers) sum.add(Number::parse(number).value_or(Number{}));
  Bytes out;
  sum.append_to(out);
  return std::string(out.view());
}

/// Keeps streams as a state directory would.
class Streams final : public SavedState {
 public:
  std::size_t apply(const Snapshot& snapshot) {
    std::size_t bytes = 0;
    for (const StreamWrite& write : snapshot) {
      if (write.replace) blocks_[write.stream].clear();
      for (const Bytes& block : write.blocks)
        bytes += blocks_[write.stream].emplace_back(block.view()).size();
    }
    return bytes;
  }
  template <class State>
  std::size_t save(State& state) {
    Snapshot snapshot;
    state.save(snapshot);
    return apply(snapshot);
  }
  std::size_t bytes() const {
    std::size_t total = 0;
    for (const auto& stream : blocks_) {
      for (const std::string& block : stream.second) total += block.size();
    }
    return total;
  }
  void read(const std::string& stream, const std::function<void(std::string_view)>& visit) const override {
    if (blocks_.contains(stream)) std::for_each(blocks_.at(stream).begin(), blocks_.at(stream).end(), visit);
  }

 private:
  std::map<std::string, std::vector<std::string>> blocks_;
};

Plan plan_with(FeaturePlan feature) {
  return {.sources = {{.name = "s"}}, .features = {std::move(feature)}};
}

RowView row_of(std::string_view key, std::int64_t time, std::string_view payload) {
  return {{.time = {time}, .visible = {time}, .position = {time}}, hash_text(key), key, payload};
}

std::string read(History& history, const FeaturePlan& feature, std::string_view key, std::int64_t time) {
  Bytes out;
  history.read(hash_text(key), key, view_at(feature, {time}), out);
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
  const auto history = make_window_history(feature);
  for (const std::string& json : cells) {
    Bytes payload;
    append_cell(payload, columns_of(feature).front(), json);
    history->add({{{1}, {1}}, 0, "key", payload.view()}, {});
  }
  Bytes out;
  history->read(0, "key", view_at(feature, {1}), out);
  CHECK(out.view() == R"({"sum":)" + sum + "}");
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
  const FeaturePlan feature;
  const SourcePlan source{.primary_key = {"id"}};
  const auto history = make_table_history(source, feature, false);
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
  const auto history = make_window_history(feature);
  std::mt19937 random(GENERATE(1U, 2U, 3U));
  const auto below = [&](std::int64_t limit) { return static_cast<std::int64_t>(random()) % limit; };
  std::vector<std::pair<std::int64_t, std::int64_t>> rows;
  for (std::int64_t now = 0; now < 4000; ++now) {
    const auto [time, value] = rows.emplace_back(now - below(200), below(1000));
    Bytes cell;
    append_cell(cell, columns_of(feature).front(), std::to_string(value));
    history->add(row_of("k", time, cell.view()), view_at(feature, {now - 300}));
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
    REQUIRE(read(*history, feature, "k", at) == R"({"n":)" + std::to_string(count) + R"(,"s":)" +
                                                    std::to_string(sum) + R"(,"hi":)" +
                                                    std::to_string(greatest) + "}");
  }
}

TEST_CASE("memory and stored state follow the live keys, not the rows that went by") {
  const bool keys_expire = GENERATE(false, true);
  const Topology topology(plan_with({.ttl = keys_expire ? std::optional(Duration{100}) : std::nullopt}),
                          {.durable = true});
  FeatureStore store(topology, 0, 0);
  Streams streams;
  const auto key_at = [&](std::int64_t time) { return std::to_string(keys_expire ? time : time % 100); };
  for (std::int64_t time = 0; time < 20'000; ++time) {
    store.set_horizon({time - 50});
    store.add(row_of(key_at(time), time, std::to_string(time)));
    store.prune_if_due();
    if (time % 100 == 99) streams.save(store);
  }
  CHECK(store.history().rows() < 400);
  CHECK(streams.bytes() < 25'000);

  FeatureStore restored(topology, 0, 0);
  restored.restore(streams, nullptr);
  CHECK(read(restored.history(), topology.plan.features[0], key_at(19'960), 19'999) == "19960");
  CHECK(restored.dropped_before() > EventTime{19'000});
}

TEST_CASE("a checkpoint holds only what changed") {
  const Topology topology(plan_with({}), {.durable = true});
  FeatureStore store(topology, 0, 0);
  Streams streams;
  for (std::int64_t key = 0; key < 10'000; ++key) store.add(row_of(std::to_string(key), key, "{}"));
  CHECK(streams.save(store) > 100'000);
  CHECK(streams.save(store) == 0);
  store.add(row_of("7", 20'000, "{}"));
  CHECK(streams.save(store) < 30);
}

TEST_CASE("dedup forgets old ids at the same points, restarted or not") {
  const auto fresh = [] { return std::make_unique<DedupMemory>("dedup/0/review", Duration{10}, true); };
  const auto unbroken = fresh();
  auto restarted = fresh();
  Streams streams;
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
