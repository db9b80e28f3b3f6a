#define CATCH_CONFIG_ENABLE_PAIR_STRINGMAKER

#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "base/keys.hpp"
#include "messages/answers.hpp"
#include "storage/aggregate/aggregator.hpp"
#include "storage/aggregate/exact_sum.hpp"
#include "storage/history/history.hpp"
#include "storage/history/packed_rows.hpp"
#include "storage/history/versions.hpp"
#include "tests/support/features.hpp"

// Blocks, trees and indexes, each against the plain visit of rows that it saves.
namespace tidegate {
namespace {

class Dice {
 public:
  explicit Dice(unsigned seed) : bits_(seed) {}
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(bits_() >> 1U) % limit; }
  bool one_in(std::int64_t count) { return below(count) == 0; }

  /// Times are coarse enough to tie. Some rows are far out of order, and some late.
  Stamp stamp(std::int64_t now) {
    const EventTime time{(now - below(one_in(4) ? 900 : 20)) / 3 * 3};
    return {time,
            one_in(4) ? std::max(time, EventTime{now}) : time,
            {now},
            0,
            static_cast<std::uint32_t>(below(2))};
  }
  View view(const FeaturePlan& feature, std::int64_t now) {
    View view = view_at(feature, {now - below(reach)});
    if (!feature.tumble && one_in(3)) view.visible_by = EventTime::max();
    return view;
  }
  std::string cells(const Topology& topology) {
    const std::array<std::string, 5> rare{"", "\"text\"", "1e-30", "9007199254740993", "1e40"};
    std::vector<std::string> values(topology.row_sets[0].columns.size());
    for (std::string& value : values)
      value = one_in(200) ? rare.at(below(rare.size()))
                          : std::to_string(below(2000) - 500) + (one_in(2) ? ".1" : "");
    return testing::cells_of(topology, values);
  }

  static constexpr std::int64_t reach = 1000;

 private:
  std::mt19937_64 bits_;
};

using TimeAndValues = std::pair<std::int64_t, std::string>;

TimeAndValues describe(const Topology& topology, const ColumnBatch& values, const ReadResult& result) {
  Bytes out;
  if (result.newest.finite() || !topology.plan.features[0].aggregates.empty())
    append_values_json(out, topology.features[0], values, 0);
  return {result.newest.nanos, std::string(out.view()).append(result.partial ? " partial" : "")};
}

TimeAndValues read(const Topology& topology, History& history, std::string_view key, const View& view) {
  ColumnBatch values(topology.features[0].width(), 1);
  const ReadResult result = history.read(0, hash_text(key), key, view, {values, 0});
  return describe(topology, values, result);
}

TimeAndValues finish(const Topology& topology, Aggregator& aggregator) {
  ColumnBatch values(topology.features[0].width(), 1);
  const ReadResult result{aggregator.total().newest, aggregator.finish(values, 0)};
  return describe(topology, values, result);
}

FeaturePlan aggregates(int kind) {
  FeaturePlan feature{.aggregates = {{"n", AggregateFunction::count},
                                     {"s", AggregateFunction::sum, "v"},
                                     {"lo", AggregateFunction::min, "v"},
                                     {"hi", AggregateFunction::max, "w"},
                                     {"ws", AggregateFunction::count, "w"}}};
  if (kind == 1) feature.window = Duration{700};
  if (kind == 2) feature.tumble = Duration{600};
  if (kind == 3) feature.ttl = Duration{800};
  return feature;
}

TEST_CASE("a key's newest row is the one that its whole list of versions gives") {
  const bool has_revision = GENERATE(false, true);
  const FeaturePlan feature{.ttl = GENERATE(false, true) ? std::optional(Duration{300}) : std::nullopt};
  const SourcePlan source{.revision = has_revision ? "r" : ""};
  const Topology topology(testing::plan_with({feature}, source), {});
  const auto history = make_latest_history(topology, topology.row_sets[0]);
  std::map<std::string, Versions> lists;
  Dice dice(1);
  const auto any_key = [&] { return "key-" + std::to_string(dice.one_in(3) ? dice.below(200) : 0); };
  for (std::int64_t now = -2000; now < 2000; ++now) {
    const std::string key = any_key();
    const std::string payload = testing::cells_of(
        topology,
        {'"' + std::to_string(now) + std::string(dice.below(dice.one_in(9) ? 400 : 30), 'x') + '"'});
    Stamp stamp = dice.stamp(now);
    if (dice.one_in(5)) stamp.op = dice.one_in(2) ? Op::erase : Op::retract;
    if (has_revision) stamp.revision = {static_cast<double>(dice.below(3))};
    if (has_revision) stamp.digest = 1 + dice.below(2);
    stamp.foreign = dice.one_in(20);
    lists[key].add(stamp, payload);
    const View horizon = view_at(feature, {now - Dice::reach});
    history->add({stamp, hash_text(key), key, payload}, horizon);
    if (!dice.one_in(10)) continue;
    history->finish_adding();
    if (dice.one_in(20)) history->prune({horizon});
    for (int turn = 0; turn < 5; ++turn) {
      const std::string asked = any_key();
      const View view = dice.view(feature, now);
      const Version* newest = lists[asked].newest(view, VersionOrder(source));
      REQUIRE(read(topology, *history, asked, view) ==
              (Truncations().stands(newest, view)
                   ? TimeAndValues(newest->stamp.time.nanos,
                                   values_json(topology.features[0], newest->payload.view()))
                   : TimeAndValues(EventTime::min().nanos, "")));
    }
  }
}

TEST_CASE("aggregates with late rows agree with a visit of every row") {
  const FeaturePlan feature = aggregates(GENERATE(0, 1, 2, 3));
  const Topology topology(testing::plan_with({feature}), {});
  const auto history = make_window_history(topology, topology.row_sets[0]);
  Aggregator plain = std::move(Aggregator::all_of(topology, 0).front());
  std::vector<std::pair<Stamp, std::string>> rows;
  Dice dice(2);
  for (std::int64_t now = -1500; now < 2000; ++now) {
    const auto& [stamp, cells] = rows.emplace_back(dice.stamp(now), dice.cells(topology));
    const View horizon = view_at(feature, {now - Dice::reach});
    history->add({stamp, hash_text("k"), "k", cells}, horizon);
    if (!dice.one_in(10)) continue;
    history->finish_adding();
    if (dice.one_in(80)) history->prune({horizon});
    const View view = dice.view(feature, now);
    plain.start();
    for (const auto& row : rows) {
      if (view.sees(row.first) && row.first.time >= view.first) plain.total().add(row.first, row.second);
    }
    REQUIRE(read(topology, *history, "k", view) == finish(topology, plain));
  }
}

TEST_CASE("a batch of reads that slides over a key's rows agrees with each read by itself") {
  FeaturePlan feature = aggregates(1);
  if (GENERATE(false, true)) feature.aggregates.resize(2);
  const Topology topology(testing::plan_with({feature}), {});
  const auto history = make_window_history(topology, topology.row_sets[0]);
  Dice dice(GENERATE(4U, 5U, 6U));
  const auto any_key = [&] { return std::to_string(dice.below(1 + dice.below(30))); };
  for (std::int64_t now = 0; now < 3000; ++now) {
    const std::string key = any_key();
    Stamp stamp = dice.stamp(now);
    if (!dice.one_in(40)) stamp.visible = stamp.time;
    history->add({stamp, hash_text(key), key, dice.cells(topology)}, view_at(feature, {now - Dice::reach}));
    if (now % 200 != 199) continue;
    history->finish_adding();
    AskBatch asks;
    Selection rows;
    constexpr std::uint32_t count = 300;
    for (std::uint32_t row = 0; row < count; ++row) {
      const std::string asked = any_key();
      rows.push_back(row);
      asks.keys.push_back(asked);
      asks.hashes.push_back(hash_text(asked));
      asks.times.push_back({now - count + row - dice.below(dice.one_in(10) ? 500 : 4)});
    }
    ColumnBatch values(topology.features[0].width(), count);
    std::array<EventTime, count> newest{};
    std::array<bool, count> partial{};
    REQUIRE(history->read_all(0, {asks,
                                  rows,
                                  {},
                                  reach_of(feature),
                                  {},
                                  values,
                                  Span::max_bytes,
                                  newest.data(),
                                  partial.data()}) == count);
    for (std::uint32_t row = 0; row < count; ++row) {
      Bytes out;
      append_values_json(out, topology.features[0], values, row);
      REQUIRE(
          TimeAndValues(newest[row].nanos, std::string(out.view()).append(partial[row] ? " partial" : "")) ==
          read(topology, *history, asks.keys[row], view_at(feature, asks.times[row])));
    }
  }
}

TEST_CASE("aggregates of a changelog agree with a visit of every row") {
  const int kind = GENERATE(0, 1, 2, 3, 4);
  const bool keyless = kind == 4;
  const FeaturePlan feature = aggregates(kind);
  SourcePlan source{.changelog = keyless ? Changelog::retract : Changelog::upsert};
  if (!keyless) source.primary_key = {"id"};
  const Topology topology(testing::plan_with({feature}, source), {});
  const auto history = make_table_history(topology, topology.row_sets[0]);
  Aggregator plain = std::move(Aggregator::all_of(topology, 0).front());
  std::map<std::string, Versions> rows;
  Truncations truncations;
  Dice dice(3);
  for (std::int64_t now = -1000; now < 1200; ++now) {
    const std::string id = std::to_string(dice.one_in(10) ? 0 : dice.below(300));
    const std::string cells = keyless ? Dice(std::stoi(id)).cells(topology) : dice.cells(topology);
    Stamp stamp = dice.stamp(now);
    if (dice.one_in(4)) stamp.op = Op::erase;
    if (now == 0 && !keyless) {
      stamp.op = Op::truncate;
      truncations.add(stamp);
    } else {
      rows[id].add(stamp, cells);
    }
    const View horizon = view_at(feature, {now - Dice::reach});
    history->add({stamp, hash_text("k"), "k", cells, id}, horizon);
    if (now == 600) history->prune({horizon});
    if (!dice.one_in(8)) continue;
    const View view = dice.view(feature, now);
    plain.start();
    const auto add = [&](const Version& version) {
      if (truncations.stands(&version, view)) plain.total().add(version.stamp, version.payload.view());
    };
    for (const auto& row : rows) {
      if (keyless) {
        row.second.for_each_standing(view, add);
      } else if (const Version* newest = row.second.newest(view, VersionOrder(source))) {
        add(*newest);
      }
    }
    REQUIRE(read(topology, *history, "k", view) == finish(topology, plain));
  }
}

TEST_CASE("a sum in two doubles is written as its expansion would be") {
  Dice dice(4);
  for (int turn = 0; turn < 3000; ++turn) {
    std::array<ExactSum, 2> halves;
    Expansion plain;
    const std::int64_t spread = 1 + dice.below(150);
    const std::int64_t lowest = dice.one_in(2) ? 0 : -dice.below(100);
    for (auto left = dice.below(8); left > 0; --left) {
      const Number term{std::ldexp(static_cast<double>(dice.below(2001) - 1000),
                                   static_cast<int>(lowest + dice.below(spread)))};
      halves.at(left % 2).add(term);
      plain.add(term);
    }
    halves[0].add(halves[1]);
    Bytes fast, slow;

    plain.append_to(slow);
    REQUIRE(halves[0].value(fast).json() == slow.view());
    REQUIRE(halves[0].rounded() == plain.rounded());
  }
}

TEST_CASE("rows read back from their blocks, whatever their stamps") {
  Dice dice(5);
  const auto any_number = [&] {
    return dice.one_in(20) ? EventTime::min().nanos : (std::int64_t{1} << dice.below(62)) - dice.below(3);
  };
  const auto fields = [](const RowView& row) {
    const Stamp& stamp = row.stamp;
    return std::tuple(stamp.time, stamp.visible, stamp.position, stamp.digest, stamp.partition,
                      stamp.revision, stamp.op, stamp.foreign + 2 * stamp.unfilled + 4 * stamp.degraded,
                      std::string(row.key), std::string(row.payload), std::string(row.identity),
                      std::string(row.matches));
  };
  PackedRows packed;
  std::vector<decltype(fields({}))> wanted, found;
  for (int turn = 0; turn < 3000; ++turn) {
    const std::string text(dice.below(300), 'k');
    const auto maybe_text = [&] { return dice.one_in(3) ? std::string_view(text) : ""; };
    const EventTime time{any_number()};
    const RowView row{{time,
                       dice.one_in(9) ? EventTime{any_number()} : time,
                       {any_number()},
                       dice.one_in(5) ? 7U : 0U,
                       static_cast<std::uint32_t>(dice.below(160)),
                       Number{dice.one_in(5) ? 1.5 : 0},
                       static_cast<Op>(dice.below(7)),
                       dice.one_in(5),
                       dice.one_in(5),
                       dice.one_in(5)},
                      0,
                      text,
                      maybe_text(),
                      maybe_text(),
                      maybe_text()};
    packed.add(row);
    wanted.push_back(fields(row));
  }
  packed.for_each([&](const RowView& row) { found.push_back(fields(row)); });
  CHECK(packed.blocks().size() > 1);
  CHECK((found == wanted));
}

}  // namespace
}  // namespace tidegate
