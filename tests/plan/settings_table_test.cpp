#include <catch2/catch.hpp>

#include "plan/agreed_settings.hpp"
#include "plan/alerts_plan.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/fingerprint.hpp"
#include "plan/saved_settings.hpp"

// The expected strings are what earlier versions stored for this plan. States and clusters hold such strings
// today, so one that changes here would rebuild their features or refuse their nodes.

using namespace tidegate;
using namespace std::chrono_literals;
using namespace std::string_literals;

namespace {

std::vector<SourcePlan> sources_with_every_setting() {
  return {{.name = "bare"},
          {.name = "full",
           .paths = {"/secret/in.csv"},
           .kafka = "events",
           .format = Format::debezium,
           .time = "at",
           .time_rules = {1ms, "%Y", "UTC"},
           .out_of_order = 5s,
           .max_ahead = 2min,
           .idle_after = 3min,
           .slice = "region",
           .slices = {{"eu", {0, 1}}, {"us", {2}}},
           .revision = "rev",
           .changelog = Changelog::retract,
           .op = "kind",
           .primary_key = {"id", "a,b"},
           .arrival = "seen",
           .complete_from = EventTime{1'000'000'000},
           .complete_until = EventTime{2'000'000'000},
           .dedup = SourceDedup{"uid", 1h},
           .follow = false,
           .debezium = {{"t1", "t2"}, "beat", {{"fee", 0}, {"price", 2}}},
           .text = {"latin-1", ';', ','}},
          {.name = "trimmed", .format = Format::csv, .accepts_start = true}};
}

std::vector<FeaturePlan> features_with_every_setting() {
  const StorePlan json{.host = "secret.example",
                       .user = "secret",
                       .password = "secret",
                       .database = 3,
                       .layout = StoreLayout::json,
                       .key_texts = {"{r}:", ":", ""},
                       .key_parts = {0, 1},
                       .time = "ts",
                       .precision = 1s};
  const StorePlan feast{.layout = StoreLayout::feast,
                        .key_texts = {"driver"},
                        .key_parts = {0},
                        .project = "rides",
                        .view = "stats",
                        .entity_types = {"int64"}};
  return {{.name = "all"},
          {.name = "sums",
           .source = 1,
           .key = {"user"},
           .aggregates = {{"n", AggregateFunction::count, ""}, {"total", AggregateFunction::sum, "price"}},
           .where = {{"type", {"sale", "gift"}}, {"channel", {""}}},
           .window = 1h,
           .tumble = 10min,
           .publish = PublishPlan{"kafka:sums", json, Changelog::retract}},
          {.name = "stored",
           .source = 2,
           .key = {"driver"},
           .values = std::vector{"rating"s, "trips"s},
           .ttl = 24h,
           .store = feast},
          {.name = "gate", .values = std::vector<std::string>{}, .publish = PublishPlan{}}};
}

Plan plan_with_every_setting() {
  const NeedPlan need{.name = "spent",
                      .feature = 1,
                      .key = {"buyer"},
                      .slice = "area",
                      .shift = -1min,
                      .until = Until::either,
                      .tolerance = 2s,
                      .match = {{"order", "shop"}, {"id", "seller"}},
                      .max_age = 1h,
                      .max_lag = 30s,
                      .default_on_timeout = true,
                      .default_json = R"({"n":0})"};
  const TriggerPlan trigger{.name = "pay",
                            .source = 2,
                            .where = {{"paid", {"true"}}},
                            .id = "id",
                            .key = {"buyer", "shop"},
                            .timeout = 7s,
                            .count_backlog = true,
                            .divert_degraded = true,
                            .expire_after = 48h,
                            .dedup = 5min,
                            .needs = {need, {.name = "plain"}}};
  const AlertRule alert{"fresh", 1, 1, 0, {1min, 2min}, {{"eu", {3min, 4min}}}, {"ann", "", "bob"}};
  const FinalizePlan table{
      .name = "hourly", .source = 1, .iceberg = iceberg::TableAddress{.name = "db.hours", .token = "secret"}};
  return {.file = "pipeline.toml",
          .sources = sources_with_every_setting(),
          .features = features_with_every_setting(),
          .triggers = {trigger, {.name = "idle"}},
          .outputs = {"kafka:d", "kafka:v", "kafka:l", "kafka:r", "kafka:c", "kafka:a"},
          .kafka = {{{"group.id", "g"}, {"transactional.id", "t"}, {"sasl.password", "secret"}}},
          .limits = {.held_triggers = 100, .slices = 50},
          .alerts = std::make_shared<AlertsPlan>(AlertsPlan{{alert}}),
          .finalize = {std::make_shared<FinalizePlan>(table),
                       std::make_shared<FinalizePlan>(FinalizePlan{.name = "daily"})}};
}

/// The fixed layout of the saved plan, which is all that earlier versions wrote.
std::string saved_by_earlier_versions() {
  return "\304\15pipeline.tomld2\3\304\4bare\0\0\304\0\304\0\0\0\323\200\0\0\0\0\0\0\0\0\304\4full\1\3\1"
         "\317\0\0\0\1*\5\362\0\304\6region\304\3rev\2\2\304\2id\304\3a,b\316;\232\312\0\2\304\2eu\2\0\1"
         "\304\2us\1\2\304\7trimmed\1\1\0\304\0\304\0\0\0\323\200\0\0\0\0\0\0\0\0\4\304\3all\0\0\0\0\0\0\0"
         "\0\0\304\4sums\1\1\304\4user\0\1\317\0\0\3F0\270\240\0\1\317\0\0\0\213\262\311p\0\0\2\304\1n\0"
         "\304\0\304\5total\1\304\5price\0\1\1\304\6stored\2\1\304\6driver\1\2\304\6rating\304\5trips\0\0"
         "\1\317\0\0N\224\221O\0\0\0\1\0\304\4gate\0\0\1\0\0\0\0\0\0\1\0\2\304\3pay\2\304\2id\2\304\5buyer"
         "\304\4shop\317\0\0\0\1\241;\206\0\2\304\5spent\1\1\304\5buyer\304\4area\323\377\377\377\362\7"
         "\270\250\0\2\316w5\224\0\2\304\5order\304\4shop\2\304\2id\304\6seller\304\7{\"n\":0}\304\5plain"
         "\0\0\304\0\0\0\0\0\0\304\4null\304\4idle\0\304\0\0\317\0\0\0\2T\13\344\0\0\1\304\5fresh\1\1\1\1"
         "\0\317\0\0\0\15\370GX\0\317\0\0\0\33\360\216\260\0\1\304\2eu\317\0\0\0)\350\326\10\0\317\0\0\000"
         "7\341\35`\0\304\3ann\304\0\304\3bob"s;
}

std::string lines_of(const SettingsByName& settings) {
  std::string lines = "\n";
  for (const auto& [name, value] : settings) lines.append(name).append(" = ").append(value).append("\n");
  return lines;
}

std::string saved_bytes(const Plan& plan) {
  Bytes bytes;
  Packer out(bytes);
  pack_saved_settings(out, plan);
  return std::string(bytes.view());
}

Plan read_saved(std::string_view bytes) {
  Unpacker in(bytes);
  return unpack_saved_settings(in);
}

}  // namespace

TEST_CASE("fingerprints are the bytes that existing manifests hold") {
  const PlanFingerprints fingerprints = fingerprints_of(plan_with_every_setting());
  REQUIRE(fingerprints.features.size() == 4);
  CHECK(fingerprints.features[0] ==
        "\304\6source\304\4bare\304\10debezium\304\0010\304\11changelog\304\0010\304\2op\304\2op\304\12al"
        "l_fields\304\0011"s);
  CHECK(fingerprints.features[1] ==
        "\304\6source\304\4full\304\10debezium\304\0011\304\4time\304\2at\304\11time_unit\304\0071000000"
        "\304\13time_format\304\2%Y\304\11time_zone\304\3UTC\304\5slice\304\6region\304\10revision\304\3r"
        "ev\304\11changelog\304\0012\304\10encoding\304\7latin-1\304\14decimal mark\304\00244\304\11delim"
        "iter\304\00259\304\2op\304\4kind\304\13primary_key\304\2id\304\13primary_key\304\3a,b\304\5table"
        "\304\2t1\304\5table\304\2t2\304\17heartbeat_table\304\4beat\304\7decimal\304\3fee\304\5scale\304"
        "\0010\304\7decimal\304\5price\304\5scale\304\0012\304\5dedup\304\3uid\304\6within\304\0153600000"
        "000000\304\5store\304\7written\304\3key\304\4user\304\12all_fields\304\0011\304\11aggregate\304"
        "\1n\304\4fold\304\0010\304\11aggregate\304\5total\304\4fold\304\0011\304\5field\304\5price\304\5"
        "where\304\7channel\304\6equals\304\0\304\5where\304\4type\304\6equals\304\4gift\304\6equals\304"
        "\4sale\304\6window\304\0153600000000000\304\6tumble\304\014600000000000"s);
  CHECK(fingerprints.features[2] ==
        "\304\6source\304\7trimmed\304\10debezium\304\0010\304\11changelog\304\0010\304\2op\304\2op\304\5"
        "store\304\4read\304\3key\304\6driver\304\12all_fields\304\0010\304\6values\304\6rating\304\6valu"
        "es\304\5trips\304\3ttl\304\01686400000000000"s);
  CHECK(fingerprints.features[3] ==
        "\304\6source\304\4bare\304\10debezium\304\0010\304\11changelog\304\0010\304\2op\304\2op\304\12al"
        "l_fields\304\0010"s);
  const std::string needs =
      "\304\4need\304\5spent\304\7feature\305\2C\304\6source\304\4full\304\10debezium\304\0011\304\4tim"
      "e\304\2at\304\11time_unit\304\0071000000\304\13time_format\304\2%Y\304\11time_zone\304\3UTC\304"
      "\5slice\304\6region\304\10revision\304\3rev\304\11changelog\304\0012\304\10encoding\304\7latin-1"
      "\304\14decimal mark\304\00244\304\11delimiter\304\00259\304\2op\304\4kind\304\13primary_key\304"
      "\2id\304\13primary_key\304\3a,b\304\5table\304\2t1\304\5table\304\2t2\304\17heartbeat_table\304"
      "\4beat\304\7decimal\304\3fee\304\5scale\304\0010\304\7decimal\304\5price\304\5scale\304\0012\304"
      "\5dedup\304\3uid\304\6within\304\0153600000000000\304\5store\304\7written\304\3key\304\4user\304"
      "\12all_fields\304\0011\304\11aggregate\304\1n\304\4fold\304\0010\304\11aggregate\304\5total\304"
      "\4fold\304\0011\304\5field\304\5price\304\5where\304\7channel\304\6equals\304\0\304\5where\304\4"
      "type\304\6equals\304\4gift\304\6equals\304\4sale\304\6window\304\0153600000000000\304\6tumble"
      "\304\014600000000000\304\3key\304\5buyer\304\5slice\304\4area\304\5shift\304\14-60000000000\304"
      "\5until\304\0012\304\11tolerance\304\0122000000000\304\7max_age\304\0153600000000000\304\7max_la"
      "g\304\01330000000000\304\5match\304\5order\304\5match\304\4shop\304\2to\304\2id\304\2to\304\6sel"
      "ler\304\4need\304\5plain\304\7feature\304@\304\6source\304\4bare\304\10debezium\304\0010\304\11c"
      "hangelog\304\0010\304\2op\304\2op\304\12all_fields\304\0011\304\5shift\304\0010\304\5until\304"
      "\0010\304\11tolerance\304\0010"s;
  CHECK(fingerprints.needs == std::vector{needs, ""s});
  CHECK(fingerprint_of_matches({{"order", "shop"}}) ==
        "\304\5match\304\2of\304\5field\304\5order\304\5field\304\4shop"s);
}

TEST_CASE("a fingerprint tells a feature that is published to a store from one that is read from a store") {
  const PlanFingerprints fingerprints = fingerprints_of(plan_with_every_setting());
  CHECK(is_published_to_store(fingerprints.features[1]));
  CHECK_FALSE(is_published_to_store(fingerprints.features[2]));
  CHECK_FALSE(is_published_to_store(fingerprints.features[3]));
}

TEST_CASE("agreed settings are the texts that existing clusters hold") {
  const AgreedSettings agreed = agreed_settings_of(plan_with_every_setting());
  CHECK(lines_of(agreed.settings) == R"(
features = all, sums, stored, gate
features.all.source = bare
features.gate.publish.changelog = upsert
features.gate.source = bare
features.gate.values = []
features.stored.key = driver
features.stored.source = trimmed
features.stored.store.key = driver
features.stored.store.layout = feast
features.stored.store.project = rides
features.stored.store.time = $time
features.stored.store.view = stats
features.stored.ttl = 1d
features.stored.values = [rating, trips]
features.sums.aggregates = n, total
features.sums.aggregates.n.function = count
features.sums.aggregates.total.field = price
features.sums.aggregates.total.function = sum
features.sums.key = user
features.sums.publish.changelog = retract
features.sums.publish.key = {r}:{}:{}
features.sums.publish.layout = json
features.sums.publish.time = ts
features.sums.source = full
features.sums.tumble = 10m
features.sums.where.channel = []
features.sums.where.type = [gift, sale]
features.sums.window = 1h
finalize = hourly, daily
finalize.hourly.property = tidegate.finalization-watermark
finalize.hourly.source = full
finalize.hourly.table = db.hours
kafka.group.id = g
kafka.transactional.id = t
outputs.corrections = kafka:c
outputs.decisions = kafka:d
outputs.diverted = kafka:v
outputs.feature-sums = kafka:sums
outputs.late = kafka:l
outputs.rejects = kafka:r
sources = bare, full, trimmed
sources.bare.changelog = append
sources.bare.follow = true
sources.bare.format = jsonl
sources.bare.idle_after = never
sources.bare.max_ahead = 1m
sources.bare.op = op
sources.full.arrival = seen
sources.full.changelog = retract
sources.full.complete_from = 1970-01-01T00:00:01Z
sources.full.complete_until = 1970-01-01T00:00:02Z
sources.full.decimals.fee = 0
sources.full.decimals.price = 2
sources.full.dedup.id = uid
sources.full.dedup.within = 1h
sources.full.follow = false
sources.full.format = debezium
sources.full.heartbeat_table = beat
sources.full.idle_after = 3m
sources.full.kafka = events
sources.full.max_ahead = 2m
sources.full.op = kind
sources.full.out_of_order = 5s
sources.full.primary_key = id, a,b
sources.full.revision = rev
sources.full.slice = region
sources.full.slices.eu = 0, 1
sources.full.slices.us = 2
sources.full.table = t1, t2
sources.full.time = at
sources.full.time_format = %Y
sources.full.time_unit = 1ms
sources.full.time_zone = UTC
sources.trimmed.changelog = append
sources.trimmed.complete_from = start
sources.trimmed.follow = true
sources.trimmed.format = csv
sources.trimmed.idle_after = never
sources.trimmed.max_ahead = 1m
sources.trimmed.op = op
triggers = pay, idle
triggers.idle.expire_after = never
triggers.idle.on_degraded = emit
triggers.idle.source = bare
triggers.pay.dedup = 5m
triggers.pay.expire_after = 2d
triggers.pay.id = id
triggers.pay.key = buyer, shop
triggers.pay.needs = spent, plain
triggers.pay.needs.plain.default = null
triggers.pay.needs.plain.feature = all
triggers.pay.needs.plain.on_timeout = best
triggers.pay.needs.plain.shift = 0s
triggers.pay.needs.plain.tolerance = 0s
triggers.pay.needs.plain.until = complete
triggers.pay.needs.spent.default = {"n":0}
triggers.pay.needs.spent.feature = sums
triggers.pay.needs.spent.key = buyer
triggers.pay.needs.spent.match.order = id
triggers.pay.needs.spent.match.shop = seller
triggers.pay.needs.spent.max_age = 1h
triggers.pay.needs.spent.max_lag = 30s
triggers.pay.needs.spent.on_timeout = default
triggers.pay.needs.spent.shift = -1m
triggers.pay.needs.spent.slice = area
triggers.pay.needs.spent.tolerance = 2s
triggers.pay.needs.spent.until = either
triggers.pay.on_degraded = divert
triggers.pay.source = trimmed
triggers.pay.where.paid = [true]
)");
  CHECK(lines_of(agreed.details) == R"(
features.stored.store.database = 0
features.stored.store.entities = driver{driver}:int64;
features.stored.store.precision = 1ns
features.sums.publish.database = 3
features.sums.publish.key = {{r}}:{region}:{user}
features.sums.publish.precision = 1s
features.sums.where.channel = [""]
sources.full.decimal = ,
sources.full.delimiter = ;
sources.full.encoding = latin-1
sources.full.primary_key = ["id", "a,b"]
)");
}

TEST_CASE("a plan that an earlier version saved is read, and is saved again as the same bytes") {
  const Plan plan = read_saved(saved_by_earlier_versions());
  CHECK(plan.features.at(1).tumble == 10min);
  CHECK(plan.triggers.at(0).needs.at(0).match.trigger_fields == std::vector{"id"s, "seller"s});
  CHECK(plan.alerts->rules.at(0).of("eu").max_silence == 4min);
  CHECK(saved_bytes(plan) == saved_by_earlier_versions());
}

TEST_CASE("settings without a position are saved behind the layout that earlier versions read") {
  const std::string bytes = saved_bytes(plan_with_every_setting());
  CHECK(bytes.starts_with(saved_by_earlier_versions()));
  CHECK(bytes.find("secret") == std::string::npos);
  const Plan plan = read_saved(bytes);
  CHECK(plan.sources.at(1).complete_until == EventTime{2'000'000'000});
  CHECK_FALSE(plan.sources.at(1).accepts_start);
  CHECK(plan.sources.at(2).complete_until == EventTime::max());
  CHECK(plan.sources.at(2).accepts_start);
}

TEST_CASE("a saved setting that only a later version knows is skipped") {
  Bytes later(saved_by_earlier_versions());
  Packer(later).text("sources.0.colour").text("blue");
  CHECK(saved_bytes(read_saved(later.view())) == saved_by_earlier_versions());
}
