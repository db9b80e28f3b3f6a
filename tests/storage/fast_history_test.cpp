#define CATCH_CONFIG_ENABLE_PAIR_STRINGMAKER

#include <catch2/catch.hpp>
#include <map>
#include <random>
#include <string>
#include <vector>

#include "base/keys.hpp"
#include "storage/aggregate/summary.hpp"
#include "storage/history/history.hpp"
#include "storage/history/row_codec.hpp"
#include "storage/history/versions.hpp"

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
  std::string cells(const FeaturePlan& feature) {
    Bytes cells;
    const std::array<std::string, 5> rare{"", "\"text\"", "1e-30", "9007199254740993", "1e40"};
    for (const Column& column : columns_of(feature)) {
      append_cell(cells, column,
                  one_in(200) ? rare.at(below(rare.size())) : std::to_string(below(2000) - 500) + ".1");
    }
    return std::string(cells.view());
  }

  static constexpr std::int64_t reach = 1000;

 private:
  std::mt19937_64 bits_;
};

using TimeAndValues = std::pair<std::int64_t, std::string>;

TimeAndValues read(History& history, std::string_view key, const View& view) {
  Bytes out;
  const ReadResult result = history.look_up(hash_text(key), key, view, out);
  return {result.newest.nanos, std::string(out.view()).append(result.partial ? " partial" : "")};
}

TimeAndValues finish(const Aggregator& aggregator) {
  Bytes out;
  const EventTime time = aggregator.finish(out).newest;
  return {time.nanos, std::string(out.view()).append(aggregator.is_partial() ? " partial" : "")};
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
  const auto history = make_latest_history(source);
  std::map<std::string, Versions> lists;
  Dice dice(1);
  const auto any_key = [&] { return "key-" + std::to_string(dice.one_in(3) ? dice.below(200) : 0); };
  for (std::int64_t now = -2000; now < 2000; ++now) {
    const std::string key = any_key();
    const std::string payload = std::to_string(now) + std::string(dice.below(dice.one_in(9) ? 400 : 30), 'x');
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
      REQUIRE(read(*history, asked, view) ==
              (Truncations().stands(newest, view)
                   ? TimeAndValues(newest->stamp.time.nanos, newest->payload.view())
                   : TimeAndValues(EventTime::min().nanos, "")));
    }
  }
}

TEST_CASE("aggregates with late rows agree with a visit of every row") {
  const FeaturePlan feature = aggregates(GENERATE(0, 1, 2, 3));
  const auto history = make_window_history(feature);
  Aggregator plain(feature);
  std::vector<std::pair<Stamp, std::string>> rows;
  Dice dice(2);
  for (std::int64_t now = -1500; now < 2000; ++now) {
    const auto& [stamp, cells] = rows.emplace_back(dice.stamp(now), dice.cells(feature));
    const View horizon = view_at(feature, {now - Dice::reach});
    history->add({stamp, hash_text("k"), "k", cells}, horizon);
    if (!dice.one_in(10)) continue;
    history->finish_adding();
    if (dice.one_in(80)) history->prune({horizon});
    const View view = dice.view(feature, now);
    plain.start(nullptr);
    for (const auto& row : rows) {
      if (view.sees(row.first) && row.first.time >= view.first) plain.add(row.first.time, row.second);
    }
    REQUIRE(read(*history, "k", view) == finish(plain));
  }
}

TEST_CASE("aggregates of a changelog agree with a visit of every row") {
  const int kind = GENERATE(0, 1, 2, 3, 4);
  const bool keyless = kind == 4;
  const FeaturePlan feature = aggregates(kind);
  SourcePlan source;
  if (!keyless) source.primary_key = {"id"};
  const auto history = make_table_history(source, feature, false);
  Aggregator plain(feature);
  std::map<std::string, Versions> rows;
  Truncations truncations;
  Dice dice(3);
  for (std::int64_t now = -1000; now < 1200; ++now) {
    const std::string id = std::to_string(dice.one_in(10) ? 0 : dice.below(300));
    const std::string cells = keyless ? Dice(std::stoi(id)).cells(feature) : dice.cells(feature);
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
    plain.start(nullptr);
    const auto add = [&](const Version& version) {
      if (truncations.stands(&version, view)) plain.add(version.stamp.time, version.payload.view());
    };
    for (const auto& row : rows) {
      if (keyless) {
        row.second.for_each_standing(view, add);
      } else if (const Version* newest = row.second.newest(view, VersionOrder(source))) {
        add(*newest);
      }
    }
    REQUIRE(read(*history, "k", view) == finish(plain));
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
    halves[0].append_to(fast);
    plain.append_to(slow);
    REQUIRE(fast.view() == slow.view());
    REQUIRE(halves[0].rounded() == plain.rounded());
  }
}

TEST_CASE("a row is packed by hand as msgpack packs it") {
  Dice dice(5);
  const auto any_number = [&] { return (std::int64_t{1} << dice.below(62)) - dice.below(3); };
  for (int turn = 0; turn < 3000; ++turn) {
    const std::string key(dice.below(300), 'k');
    const std::string payload(dice.below(300), 'p');
    const EventTime time{any_number()};
    const auto partition = static_cast<std::uint32_t>(dice.below(160));
    const RowView row{
        {time, dice.one_in(9) ? EventTime{} : time, {any_number()}, 0, partition}, 0, key, payload};
    Bytes fast, slow;
    pack_row(fast, row);
    pack_row(Packer(slow), row);
    REQUIRE(fast.view() == slow.view());
  }
}

}  // namespace
}  // namespace tidegate
