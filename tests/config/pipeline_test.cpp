#include <catch2/catch.hpp>
#include <cstdlib>

#include "base/did_you_mean.hpp"
#include "base/failure.hpp"
#include "base/time_text.hpp"
#include "config/load.hpp"
#include "config/warnings.hpp"
#include "tests/support/scratch_directory.hpp"

using namespace tidegate;
using namespace std::chrono_literals;
using Catch::Contains;
using Catch::StartsWith;
using Texts = std::vector<std::string>;

namespace {

/// Lines to add to each table of a small valid pipeline. They start on lines 4, 8, 11 and 13, and `rest`
/// on 14.
struct Extra {
  std::string source;
  std::string feature;
  std::string trigger;
  std::string need;
  std::string rest;
};

std::string pipeline(const Extra& extra) {
  return "[sources.s]\npath = 'in-*.jsonl'\ntime = 't'\n" + extra.source +
         "\n[features.f]\nsource = 's'\nkey = 'k'\n" + extra.feature + "\n[triggers.t]\nsource = 's'\n" +
         extra.trigger + "\n[triggers.t.needs.f]\n" + extra.need + "\n" + extra.rest;
}

Plan load(const std::string& text) {
  return parse_pipeline(text, "/srv/p.toml");
}

std::string faults(const std::string& text, const std::string& file = "p.toml") {
  try {
    parse_pipeline(text, file);
  } catch (const UsageError& error) {
    return error.what();
  }
  return "no fault";
}

void check_one_fault(const std::string& text, const std::string& place, const std::string& words) {
  CAPTURE(text);
  CHECK_THAT(faults(text),
             StartsWith("p.toml:" + place + ": ") && Contains(words) && Contains("; ") && !Contains("\n"));
}

void check_fault(const Extra& extra, const std::string& place, const std::string& words) {
  check_one_fault(pipeline(extra), place, words);
}

std::string warnings(const Extra& extra) {
  std::string all;
  for (const std::string& warning : pipeline_warnings(load(pipeline(extra)))) all += warning + "\n";
  return all;
}

const std::string counted = "aggregates = { n = 'count()' }";

}  // namespace

TEST_CASE("A pipeline's defaults are filled in") {
  const Plan plan = load(pipeline({.source = "out_of_order = '2s'\nslice = 'region'"}));
  CHECK(plan.sources.at(0).paths == Texts{"/srv/in-*.jsonl"});
  CHECK_FALSE(plan.sources.at(0).format);
  CHECK_FALSE(plan.features.at(0).values);
  const TriggerPlan& trigger = plan.triggers.at(0);
  CHECK(trigger.timeout == 10s);
  CHECK(trigger.expire_after == 1h + 2s);
  CHECK(trigger.needs.at(0).key == Texts{"k"});
  CHECK(trigger.needs.at(0).slice == "region");
  CHECK(trigger.needs.at(0).default_json == "null");
  CHECK(plan.outputs.decisions == "-");
  CHECK(plan.outputs.late.empty());
  CHECK(load(pipeline({})).triggers.at(0).expire_after == forever);
}

TEST_CASE("Every setting of a source reaches the plan") {
  const Plan plan = load(R"(
    [sources.z]
    path = ["./a.csv", "/data/b.csv", "-"]
    format = "csv"
    time = "at.local"
    time_unit = "ms"
    time_format = "%d/%m/%Y"
    time_zone = "+02:00"
    out_of_order = "1.5s"
    max_ahead = "never"
    idle_after = "5s"
    slice = "region"
    slices = { eu = [0, 1], 'u"s' = 2 }
    revision = "rev"
    changelog = "retract"
    op = "kind"
    primary_key = ["a", "b"]
    complete_from = "02/01/2026"
    follow = false
    [sources.cdc]
    path = "cdc.txt"
    format = "debezium"
    primary_key = "id"
    complete_from = 2026-01-01T00:00:00.05Z
  )");
  const SourcePlan& source = plan.sources.at(0);
  CHECK(source.paths == Texts{"/srv/a.csv", "/data/b.csv", "-"});
  CHECK(source.format == Format::csv);
  CHECK(source.time == "at.local");
  CHECK(source.time_rules.unit == 1ms);
  CHECK(source.out_of_order == 1500ms);
  CHECK(source.max_ahead == forever);
  CHECK(source.idle_after == 5s);
  CHECK(source.slices == decltype(source.slices){{"eu", {0, 1}}, {"u\\\"s", {2}}});
  CHECK(source.revision == "rev");
  CHECK(source.changelog == Changelog::retract);
  CHECK(source.op == "kind");
  CHECK(source.primary_key == Texts{"a", "b"});
  CHECK(format_time(source.complete_from) == "2026-01-01T22:00:00Z");
  CHECK_FALSE(source.follow);
  CHECK(plan.sources.at(1).changelog == Changelog::upsert);
  CHECK(plan.sources.at(1).time.empty());
  CHECK(format_time(plan.sources.at(1).complete_from) == "2026-01-01T00:00:00.050Z");
}

TEST_CASE("Every setting of a feature reaches the plan, in the order written") {
  const Plan plan = load(pipeline({.feature = R"x(
    aggregates = { z = "count(*)", m = " avg( price (usd) ) ", a = "distinct(user.id)" }
    where = { status = ["ok", 42.0, true], user.country = "DE" }
    tumble = "1m"
    ttl = "1d"
    publish = { path = "out/f.jsonl", changelog = "append" }
    [features.a]
    source = "s"
    key = ["x", "y"]
    values = [])x"}));
  const FeaturePlan& feature = plan.features.at(0);
  REQUIRE(feature.aggregates.size() == 3);
  CHECK((feature.aggregates[0].name == "z" && feature.aggregates[0].field.empty()));
  CHECK((feature.aggregates[1].function == AggregateFunction::avg &&
         feature.aggregates[1].field == "price (usd)"));
  CHECK((feature.aggregates[2].function == AggregateFunction::distinct &&
         feature.aggregates[2].field == "user.id"));
  CHECK(feature.where.at(0).any_of == Texts{"ok", "42", "true"});
  CHECK(feature.where.at(1).field == "user.country");
  CHECK(feature.tumble == 1min);
  CHECK(feature.ttl == 24h);
  CHECK(feature.publish.value_or(PublishPlan{}).path == "/srv/out/f.jsonl");
  CHECK(feature.publish.value_or(PublishPlan{}).changelog == Changelog::append);
  CHECK(plan.features.at(1).values == Texts{});
}

TEST_CASE("Every setting of a trigger, the outputs and the limits reaches the plan") {
  const Plan plan = load(pipeline({.trigger = R"(
    id = "id"
    key = "card"
    timeout = "never"
    on_backlog = "count"
    on_degraded = "divert"
    expire_after = "2d"
    dedup = "1m"
    needs.seller.feature = "f")",
                                   .need = R"(
    key = "buyer"
    shift = "-1ns"
    until = "either"
    tolerance = "1s"
    match = { z = "a", b.c = "y" }
    max_age = "1d"
    max_lag = "1m"
    on_timeout = "default"
    default = { z = 1.0, a = ["x\n", -9007199254740993], on = 2026-01-01, m = { y = true, b = 0.1 } })",
                                   .rest = R"(
    [outputs]
    decisions = "d.jsonl"
    diverted = { path = "/v.jsonl" }
    late = "-"
    [limits]
    held_triggers_hard = 100
    slices = 7
    record_bytes = 1024)"}));
  const TriggerPlan& trigger = plan.triggers.at(0);
  CHECK((trigger.id == "id" && trigger.key == Texts{"card"} && trigger.count_backlog &&
         trigger.divert_degraded));
  CHECK((trigger.timeout == forever && trigger.expire_after == 48h && trigger.dedup == 1min));
  CHECK((trigger.needs.at(0).name == "seller" && trigger.needs.at(0).feature == 0));
  const NeedPlan& need = trigger.needs.at(1);
  CHECK((need.key == Texts{"buyer"} && need.shift == -1ns && need.until == Until::either &&
         need.tolerance == 1s));
  CHECK((need.max_age == 24h && need.max_lag == 1min && need.default_on_timeout));
  CHECK(need.match.record_fields == Texts{"b.c", "z"});
  CHECK(need.match.trigger_fields == Texts{"y", "a"});
  CHECK(need.default_json ==
        R"({"z":1.0,"a":["x\n",-9007199254740993],"on":"2026-01-01","m":{"y":true,"b":0.1}})");
  CHECK(Texts{plan.outputs.decisions, plan.outputs.diverted, plan.outputs.late} ==
        Texts{"/srv/d.jsonl", "/v.jsonl", "-"});
  CHECK((plan.limits.held_triggers == 100 && plan.limits.slices == 7 && plan.limits.record_bytes == 1024));
}

TEST_CASE("Strings read the environment once") {
  setenv("TIDEGATE_TEST_VALUE", "${A}", 1);
  CHECK(load(pipeline({.trigger = "id = 'x${TIDEGATE_TEST_VALUE}-$${B}-$C'"})).triggers.at(0).id ==
        "x${A}-${B}-$C");
  unsetenv("TIDEGATE_TEST_VALUE");
  check_fault({.trigger = "id = '${TIDEGATE_TEST_VALUE}'"}, "11:6", "`TIDEGATE_TEST_VALUE` is not set");
  check_fault({.trigger = "id = '${OPEN'"}, "11:6", "no closing");
}

TEST_CASE("Glob characters in the pipeline's folder are not wildcards") {
  const testing::ScratchDirectory scratch;
  std::filesystem::create_directory(scratch / "a[1]*");
  scratch.write("a[1]*/p.toml", pipeline({.rest = "[outputs]\nlate = 'late.jsonl'"}));
  const Plan plan = load_pipeline(scratch / "a[1]*/p.toml");
  CHECK_THAT(plan.sources.at(0).paths.at(0), Catch::EndsWith(R"(/a\[1\]\*/in-*.jsonl)"));
  CHECK(plan.outputs.late == (scratch / "a[1]*/late.jsonl").string());
  CHECK_THAT(missing_input_warnings(plan).at(0), StartsWith("source `s`: no file matches"));
  scratch.write("a[1]*/in-1.jsonl", "");
  CHECK(missing_input_warnings(plan).empty());
}

TEST_CASE("A file that cannot be read as a pipeline is a usage error") {
  const testing::ScratchDirectory scratch;
  CHECK_THROWS_AS(load_pipeline(scratch / "none.toml"), UsageError);
  CHECK_THROWS_WITH(load_pipeline(scratch / "none.toml"), Contains("none.toml") && Contains("No such file"));
  CHECK_THROWS_WITH(load_pipeline(scratch.path()), Contains("Is a directory"));
  check_one_fault("", "1:1", "no source");
  CHECK_THAT(faults(pipeline({.trigger = "timeout = 3s"})),
             StartsWith("p.toml:11:") && Contains("in quotes"));
}

TEST_CASE("A misspelt name gets one fault, with the likely word") {
  CHECK(faults(pipeline({.source = "out_of_ordr = '1s'"})) ==
        "p.toml:4:1: unknown setting `out_of_ordr` in source `s`; did you mean `out_of_order`?");
  check_one_fault("[source.s]\npath = 'a'", "1:2", "did you mean `sources`?");
  check_one_fault("[sources.s]\npath = 'a'\ntmie = 't'", "3:1", "did you mean `time`?");
  check_fault({.source = "format = 'json'"}, "4:10", "did you mean `jsonl`?");
  check_fault({.feature = "aggregates.m = 'mean(v)'"}, "8:17", "did you mean `avg`?");
  check_fault({.feature = "aggregates.m = 'count(distinct v)'"}, "8:23", "did you mean `distinct(v)`?");
  check_fault({.trigger = "needs.ff = {}"}, "11:7", "did you mean `f`?");
  check_fault({.need = "until = 'soon'"}, "13:9",
              "expected `complete`, `ingested`, `either`, `caught_up` or `none`");
  check_fault({.rest = "[triggers.u]\nsource = 'S'"}, "15:10", "did you mean `s`?");
  CHECK(did_you_mean("maxAge", {"max_lag", "max_age"}) == "did you mean `max_age`?");
}

TEST_CASE("A value of the wrong type or range is refused where it stands") {
  check_fault({.source = "out_of_order = 5"}, "4:16", "must be a duration");
  check_fault({.source = "out_of_order = 'never'"}, "4:16", "must be a duration");
  check_fault({.source = "out_of_order = '-1s'"}, "4:16", "negative");
  check_fault({.source = "follow = 'no'"}, "4:10", "true or false");
  check_fault({.source = "revision = ''"}, "4:12", "empty");
  check_fault({.source = "time_zone = 'Paris'"}, "4:13", "not a known time zone");
  check_fault(
      {.rest = "[finalize.h]\noutput = 'decisions'\npath = 'h'\npartition = 'daily'\ntime_zone = 'Paris'"},
      "18:13", "not a known time zone");
  check_fault({.source = "time_format = '%F %Q'"}, "4:15", "`%Q`");
  check_fault({.source = "complete_from = 12"}, "4:17", "`time_unit`");
  check_fault({.source = "complete_until = 'soon'"}, "4:18", "not a time");
  check_fault({.source = "dedup = '1h'"}, "4:9", "names an id and a duration");
  check_fault({.trigger = "dedup = '1m'"}, "11:9", "without an `id`");
  check_fault({.feature = "values = ['a', 1]"}, "8:16", "must be text");
  check_fault({.feature = "values = ['a', 'a']"}, "8:16", "twice");
  check_fault({.feature = "where = { a = [] }"}, "8:15", "matches no record");
  check_fault({.feature = "window = '0s'\n" + counted}, "8:10", "zero");
  check_fault({.feature = "aggregates.m = 'sum(a) + sum(b)'"}, "8:24", "not an aggregate");
  check_fault({.feature = "aggregates.m = 'sum()'"}, "8:21", "needs a field");
  check_fault({.trigger = "needs.g = 'f'"}, "11:11", "must be a table");
  check_fault({.need = "default = nan"}, "13:11", "finite");
  check_fault({.rest = "[limits]\nslices = 0"}, "15:10", "the least is 1");
  check_fault({.rest = "[triggers.'a/b']\nsource = 's'"}, "14:11", "cannot be a name");
}

TEST_CASE("Settings that cannot go together are refused") {
  check_fault({.source = "slices = { eu = [0] }"}, "4:10", "needs a `slice`");
  check_one_fault("[sources.s]\npath = 'a'\ntime = 't'\nslice = 'r'\nslices.eu = [1]", "5:14",
                  "no partition 1");
  check_fault({.source = "changelog = 'upsert'"}, "1:10", "no `primary_key`");
  check_fault({.source = "primary_key = 'id'"}, "4:15", "`append`");
  check_fault({.source = "changelog = 'retract'\nformat = 'debezium'\nprimary_key = 'k'"}, "4:13",
              "always `upsert`");
  check_fault({.source = "changelog = 'retract'"}, "6:10",
              "source `s` is `retract` with no `primary_key`, so it cannot tell feature `f`");
  check_fault({.source = "changelog = 'retract'", .feature = "window = '1h'\n" + counted}, "6:10",
              "which window");
  CHECK(faults(pipeline({.source = "changelog = 'retract'", .feature = counted})) == "no fault");
  check_fault({.feature = "values = ['v']\n" + counted}, "8:10", "not both");
  check_fault({.feature = "window = '1h'"}, "5:11", "no `aggregates`");
  check_fault({.feature = "tumble = '1h'\nwindow = '1h'\n" + counted}, "8:10", "not both");
  check_fault({.feature = "publish = { changelog = 'append', path = 'o' }"}, "8:25", "`tumble`");
  check_fault({.feature = counted, .need = "max_age = '1h'"}, "13:11", "aggregates");
  check_fault({.need = "key = ['a', 'b']"}, "13:7", "has 1 field, but this one has 2");
  check_fault({.need = "slice = 'r'"}, "13:9", "no slices");
  check_fault({.need = "match = { a = 'b' }"}, "13:9", "ingested");
  check_fault({.need = "tolerance = '1s'"}, "13:13", "ingested");
  check_fault({.source = "arrival = 'a'", .rest = "[sources.o]\npath = 'o'\ntime = 't'"}, "14:10",
              "no `arrival`");
  check_one_fault("sources.a = { path = '-', time = 't' }\nsources.b = { path = '-', time = 't' }", "2:15",
                  "standard input");
}

TEST_CASE("An output needs a file of its own") {
  check_fault({.rest = "[outputs]\nlate = 'in-late.jsonl'"}, "15:1", "an input of source `s`");
  check_fault({.rest = "[outputs]\nlate = 'p.toml'"}, "15:1", "the pipeline itself");
  check_fault({.feature = "publish.path = 'o'", .rest = "[outputs]\nlate = 'x/../o'"}, "15:1",
              "published feature `f`");
  CHECK(faults(pipeline({.rest = "[outputs]\nlate = '/dev/null'\nrejects = '/dev/null'\ndiverted = '-'"})) ==
        "no fault");

  const testing::ScratchDirectory scratch;
  scratch.write("in-1.jsonl", "");
  std::filesystem::create_symlink("in-1.jsonl", scratch / "link");
  CHECK_THAT(faults(pipeline({.rest = "[outputs]\nlate = 'link'"}), scratch / "p.toml"),
             Contains("an input"));
}

TEST_CASE("Several faults are reported at once, in the file's order") {
  CHECK_THAT(faults(pipeline({.source = "follow = 1", .feature = "tll = '1d'", .need = "shift = 'soon'"})),
             Catch::Matches("p.toml:4:10: .*\np.toml:8:1: .*\np.toml:13:9: .*"));
}

TEST_CASE("Warnings name what will hurt, and a sound pipeline has none") {
  const std::string ordered = "out_of_order = '10s'";
  const std::string ttl = "ttl = '1d'";
  CHECK(warnings({.source = ordered, .feature = ttl}).empty());
  CHECK_THAT(warnings({.source = ordered, .feature = ttl, .need = "shift = '2s'"}),
             Contains("`timeout` is 10s") && Contains("after 12s"));
  CHECK(warnings({.source = ordered, .feature = ttl, .need = "shift = '2s'\nuntil = 'none'"}).empty());
  CHECK_THAT(warnings({.feature = ttl}), Contains("cannot move") && Contains("set `expire_after`"));
  CHECK(warnings({.source = "follow = false", .feature = ttl, .trigger = "expire_after = '1h'"}).empty());
  CHECK_THAT(warnings({.source = ordered}), StartsWith("feature `f` keeps every key"));
  CHECK_THAT(warnings({.trigger = "timeout = 'never'"}), Contains("never times out"));
  CHECK_THAT(warnings({.trigger = "on_degraded = 'divert'"}), Contains("nowhere to go"));
  CHECK_THAT(warnings({.trigger = "on_degraded = 'divert'", .rest = "[outputs]\ndiverted = 'd'"}),
             !Contains("nowhere"));
}
