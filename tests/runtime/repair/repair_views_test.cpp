#include "runtime/repair/repair_views.hpp"

#include <catch2/catch.hpp>
#include <set>

#include "base/cells.hpp"
#include "config/load.hpp"
#include "tests/support/memory_state.hpp"

namespace tidegate {
namespace {

constexpr std::string_view pipeline = R"toml(
sources.orders = { path = "orders.jsonl", time = "t" }
sources.risks = { path = "risks.jsonl", time = "t" }
features.risk = { source = "risks", key = "user", values = ["score"] }
triggers.review = { source = "orders", key = "user", timeout = "never", needs = { risk = {} } }
)toml";

using Keys = std::set<std::string>;

PackedRows rows_of(const Keys& keys) {
  Bytes cells;
  append_cell(cells, Value::of_integer(1));
  PackedRows rows;
  for (const std::string& key : keys) {
    rows.add({.stamp = {.time = EventTime{1}, .visible = EventTime{1}},
              .hash = hash_text(key),
              .key = key,
              .payload = cells.view()});
  }
  return rows;
}

Keys keys_of(const PackedRows& rows) {
  Keys keys;
  rows.for_each([&](const RowView& row) { keys.emplace(row.key); });
  return keys;
}

/// One slice's views, with a stand-in for the gate's live view and a state in memory.
struct ViewsFixture {
  /// Saves the views. Returns the writes, as `NAME=` for a replaced stream and `NAME+` for an appended one.
  std::string checkpoint(RepairViews& from) {
    Snapshot snapshot;
    from.save(snapshot);
    state.apply(snapshot);
    std::string writes;
    for (const StreamWrite& write : snapshot)
      writes.append(writes.empty() ? "" : " ").append(write.stream).append(write.replace ? "=" : "+");
    return writes;
  }
  std::string checkpoint() { return checkpoint(views); }
  bool has_blocks(const std::string& stream) const { return state.streams.contains(stream); }

  void stage(const Keys& keys, SliceExports exports = {}) {
    std::vector<SliceView> view;
    view.emplace_back(scope.blank_view(0)).add_all(rows_of(keys));
    views.stage(std::move(view), std::make_shared<ExportFilter>(scope, std::move(exports)));
  }
  void exchange(bool verifies) {
    std::vector<SliceView> copy;
    copy.emplace_back(scope.blank_view(0)).add_all(live);
    live = views.exchange(views.prepare_exchange(std::move(copy), {live}, verifies), {{}}).at(0).save();
  }

  const Topology topology{parse_pipeline(pipeline, "views.toml"), {.shards = 1, .durable = true}};
  const RepairScope scope{topology, topology.plan.features[0].source, ""};
  RepairViews views{scope, 0};
  PackedRows live = rows_of({"old"});
  const RepairRecord swapped{.report = {.state = RepairState::swapped}, .verified = {{.position = 7}}};
  testing::MemoryState state;
};

SliceExports one_export() {
  return {{{.files = "export.jsonl",
            .rules = {{.key = {"user"}}},
            .records = std::make_shared<const std::vector<ExportRecord>>(
                1, ExportRecord{.text = R"({"t":"2026-01-01T00:00:00Z","user":"new","score":1})"})}}};
}

}  // namespace

TEST_CASE_METHOD(ViewsFixture, "a staging view is never saved") {
  views.drop_standby();
  stage({"new"}, one_export());
  views.add_to_standby(0, rows_of({"later"}), EventTime::min());
  CHECK(checkpoint() == "repair/1/risks= export/0/risks=");
  CHECK_FALSE(has_blocks("repair/1/risks"));
  CHECK(SavedExports::read(state, "risks", 0)->standby.exports.empty());
  views.add_to_standby(0, rows_of({"latest"}), EventTime::min());
  CHECK(checkpoint().empty());
}

TEST_CASE_METHOD(ViewsFixture, "a swap saves both views and the exports, and later rows are appended") {
  stage({"new"}, one_export());
  CHECK(views.live_filter() == nullptr);
  exchange(true);
  CHECK(keys_of(live) == Keys{"new"});
  CHECK(views.live_filter() != nullptr);
  CHECK(checkpoint() == "repair/1/risks= repair/2/risks= export/1/risks= export/0/risks=");
  CHECK(checkpoint().empty());
  views.add_to_standby(0, rows_of({"later"}), EventTime::min());
  CHECK(checkpoint() == "repair/1/risks+");

  RepairViews restarted(scope, 0);
  restarted.restore(swapped, state, true);
  CHECK(keys_of(restarted.standby().at(0).save()) == Keys{"later", "old"});
  CHECK(keys_of(restarted.verified_rows()->at(0)) == Keys{"new"});
  CHECK(restarted.live_exports().exports.at(0).records->size() == 1);
}

TEST_CASE_METHOD(ViewsFixture, "the standby view is written again once the appended rows outgrow it") {
  stage({"new"});
  exchange(true);
  checkpoint();
  const Keys forty_kib{std::string(40 << 10, 'k')};
  views.add_to_standby(0, rows_of(forty_kib), EventTime::min());
  CHECK(checkpoint() == "repair/1/risks+");
  views.add_to_standby(0, rows_of(forty_kib), EventTime::min());
  REQUIRE(views.wants_copy());
  views.lend();
  views.take_back(views.copy_standby());
  CHECK(checkpoint() == "repair/1/risks=");
  CHECK(read_view(state, "repair/1/risks", scope).since.at(0).empty());
}

TEST_CASE_METHOD(ViewsFixture,
                 "a rollback keeps the later rows, and drops the export and the verified rows") {
  stage({"new"}, one_export());
  exchange(true);
  checkpoint();
  views.add_to_standby(0, rows_of({"later"}), EventTime::min());
  exchange(false);
  CHECK(keys_of(live) == Keys{"later", "old"});
  CHECK(views.live_filter() == nullptr);
  CHECK(views.verified_rows() == nullptr);
  checkpoint();
  CHECK_FALSE(has_blocks("repair/2/risks"));
  CHECK(keys_of(read_view(state, "repair/1/risks", scope).saved.at(0)) == Keys{"new"});
}

TEST_CASE_METHOD(ViewsFixture, "dropping the standby view empties its stream, and keeps the verified rows") {
  stage({"new"});
  exchange(true);
  checkpoint();
  views.drop_standby();
  checkpoint();
  CHECK_FALSE(has_blocks("repair/1/risks"));
  CHECK(has_blocks("repair/2/risks"));
}

TEST_CASE_METHOD(ViewsFixture, "a restart with other features keeps only the live view's exports") {
  stage({"new"}, one_export());
  exchange(true);
  checkpoint();

  RepairViews restarted(scope, 0);
  restarted.restore(swapped, state, false);
  CHECK(restarted.standby().empty());
  CHECK(restarted.verified_rows() == nullptr);
  CHECK(restarted.live_exports().exports.size() == 1);
  checkpoint(restarted);
  CHECK_FALSE(has_blocks("repair/1/risks"));
  CHECK_FALSE(has_blocks("repair/2/risks"));
}

}  // namespace tidegate
