#include <algorithm>
#include <array>
#include <catch2/catch.hpp>
#include <memory>
#include <random>
#include <string>
#include <vector>

#include "base/keys.hpp"
#include "storage/history/history.hpp"
#include "tests/support/features.hpp"

// A key that is read often gets indexes and cursors. A new history has none for its first reads, so a copy of
// the rows gives the plain answer.
namespace tidegate {
namespace {

enum class Feed : std::uint8_t { append, upsert, revised, retract, keyless };
enum class Reach : std::uint8_t { ever, window, tumble, ttl };

constexpr std::uint32_t partitions = 2;

SourcePlan source_of(Feed feed) {
  if (feed == Feed::append) return {};
  SourcePlan source{.changelog = feed >= Feed::retract ? Changelog::retract : Changelog::upsert};
  if (feed != Feed::keyless) source.primary_key = {"id"};
  if (feed == Feed::revised) source.revision = "r";
  return source;
}

FeaturePlan feature_of(Reach reach, std::vector<Aggregate> aggregates) {
  FeaturePlan feature{.key = {"k"}, .aggregates = std::move(aggregates)};
  if (reach == Reach::window) feature.window = Duration{400};
  if (reach == Reach::tumble) feature.tumble = Duration{300};
  if (reach == Reach::ttl) feature.ttl = Duration{500};
  return feature;
}

/// One key's history, which gains random rows and is read at random views near a few moving points.
class HotKey {
 public:
  HotKey(Feed feed, const FeaturePlan& feature)
      : feed_(feed),
        topology_(testing::plan_with({feature}, source_of(feed)), {}),
        history_(make_history(topology_, topology_.row_sets[0])),
        bits_(static_cast<unsigned>(feed)) {}

  void run() {
    for (now_ = 0; now_ < 1500; ++now_) {
      add_row();
      if (now_ % 200 == 0) history_->prune_all({horizon()});
      const View view = any_view();
      const std::string found = read(*history_, view);
      if (!one_in(15)) continue;
      INFO("at " << now_);
      REQUIRE(found == read(plain_copy(), view));
    }
  }

 private:
  std::int64_t below(std::int64_t limit) { return static_cast<std::int64_t>(bits_() >> 1U) % limit; }
  bool one_in(std::int64_t count) { return below(count) == 0; }
  const FeaturePlan& feature() const { return topology_.plan.features[0]; }
  View horizon() const { return view_at(feature(), {now_ - 800}); }

  std::string any_cells() {
    std::vector<std::string> values(std::max<std::size_t>(topology_.row_sets[0].columns.size(), 1));
    for (std::string& value : values) value = one_in(20) ? "null" : std::to_string(below(300));
    return testing::cells_of(topology_, values);
  }

  /// Times are coarse enough to tie. In the second half nearly every new row is deleted at once.
  void add_row() {
    const EventTime time{(now_ - below(one_in(5) ? 300 : 8)) / 4 * 4};
    const auto partition = static_cast<std::uint32_t>(below(partitions));
    Stamp stamp{time, one_in(5) ? EventTime{now_} : time, {2 * now_}, 0, partition};
    std::string identity;
    if (feed_ != Feed::append) {
      identity = std::to_string(one_in(10) ? 0 : below(feed_ == Feed::keyless ? 40 : 400));
      if (one_in(4)) stamp.op = feed_ >= Feed::retract && one_in(2) ? Op::retract : Op::erase;
      stamp.foreign = feed_ != Feed::keyless && one_in(15);
      if (feed_ == Feed::revised) stamp.revision = {static_cast<double>(below(3))};
      if (feed_ == Feed::retract) stamp.digest = 1 + below(2);
      if (feed_ == Feed::upsert && now_ % 350 == 200) stamp.op = Op::truncate;
    }
    const bool is_fleeting = feed_ != Feed::append && stamp.op == Op::put && now_ > 750 && !one_in(40);
    add(stamp, identity);
    if (!is_fleeting) return;
    stamp.op = Op::erase;
    stamp.position = {2 * now_ + 1};
    add(stamp, identity);
  }

  void add(const Stamp& stamp, const std::string& identity) {
    const std::string cells = any_cells();
    history_->add({stamp, hash_text("k"), "k", cells, identity}, horizon());
    history_->finish_adding();
    rows_.push_back({stamp, identity, cells});
  }

  View any_view() {
    const std::int64_t at = now_ - (one_in(30) ? below(700) : (one_in(4) ? 600 : 0) + below(12));
    View view = view_at(feature(), {at});
    if (!feature().tumble && one_in(8)) view.visible_by = EventTime::max();
    if (one_in(2)) {
      view.own_partition = static_cast<std::uint32_t>(below(partitions));
      view.own_position = {2 * (at + below(40))};
      if (!feature().tumble && feed_ != Feed::append) view.upto = static_cast<Upto>(below(3));
    }
    if (one_in(3)) {
      for (Position& position : through_) position = one_in(3) ? Position{} : Position{2 * (at + below(200))};
      view.late_through = through_;
    }
    return view;
  }

  History& plain_copy() {
    constexpr int plain_reads = 4;
    if (!copy_ || ++copy_reads_ == plain_reads) {
      copy_ = make_history(topology_, topology_.row_sets[0]);
      copied_ = 0;
      copy_reads_ = 0;
    }
    for (; copied_ < rows_.size(); ++copied_) {
      const Row& row = rows_[copied_];
      copy_->add({row.stamp, hash_text("k"), "k", row.cells, row.identity}, {});
    }
    copy_->finish_adding();
    return *copy_;
  }

  static std::string read(History& history, const View& view) {
    Bytes out;
    const EventTime newest = history.read_json(0, hash_text("k"), "k", view, out);
    return std::to_string(newest.nanos) + std::string(out.view());
  }

  struct Row {
    Stamp stamp;
    std::string identity;
    std::string cells;
  };

  Feed feed_;
  Topology topology_;
  std::unique_ptr<History> history_;
  std::mt19937_64 bits_;
  std::int64_t now_ = 0;
  std::vector<Row> rows_;
  std::array<Position, partitions> through_;
  std::unique_ptr<History> copy_;
  std::size_t copied_ = 0;
  int copy_reads_ = 0;
};

TEST_CASE("the newest of a hot key's many rows is the one that a visit of them finds") {
  const Feed feed = GENERATE(Feed::upsert, Feed::revised, Feed::retract);
  const Reach reach = GENERATE(Reach::ever, Reach::ttl);
  CAPTURE(feed, reach);
  HotKey(feed, feature_of(reach, {})).run();
}

TEST_CASE("a hot key's aggregates are those of a visit of its rows, whichever late ones a read sees") {
  const Feed feed = GENERATE(Feed::append, Feed::upsert, Feed::revised, Feed::retract, Feed::keyless);
  const Reach reach = GENERATE(Reach::ever, Reach::window, Reach::tumble, Reach::ttl);
  if (feed == Feed::keyless && (reach == Reach::window || reach == Reach::tumble)) return;
  std::vector<Aggregate> aggregates{{"n", AggregateFunction::count},
                                    {"s", AggregateFunction::sum, "v"},
                                    {"m", AggregateFunction::max, "w"}};
  const bool keeps_values = GENERATE(false, true);
  if (keeps_values) {
    aggregates = {{"d", AggregateFunction::distinct, "v"},
                  {"q", AggregateFunction::median, "w"},
                  {"f", AggregateFunction::first, "v"},
                  {"l", AggregateFunction::last, "v"}};
  }
  CAPTURE(feed, reach, keeps_values);
  HotKey(feed, feature_of(reach, aggregates)).run();
}

}  // namespace
}  // namespace tidegate
