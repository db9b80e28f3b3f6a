#include "config/sections.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <tuple>

#include "base/display_text.hpp"
#include "base/time_text.hpp"
#include "config/read_time.hpp"
#include "config/table_reader.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/flat_plan.hpp"

namespace tidegate {
namespace {

bool is_same_path(const std::string& one, const std::string& other) {
  return !one.empty() && !other.empty() && is_same_file(one, other);
}

void refuse_all(const TableReader& table, std::initializer_list<std::string_view> names,
                std::string_view why) {
  for (const std::string_view name : names) {
    if (table.has(name)) table.add_error(name, fmt::format("`{}` {}", name, why), "remove it");
  }
}

/// Reads a string setting. `check` returns what is wrong with it, or the empty string.
std::string checked_text(const TableReader& table, std::string_view name,
                         std::string (*check)(const std::string&), std::string_view hint) {
  std::string text = table.text(name);
  if (const std::string fault = text.empty() ? "" : check(text); !fault.empty())
    table.add_error(name, fmt::format("`{}` {}", name, fault), hint);
  return text;
}

Partitioning read_partitioning(const TableReader& table) {
  using namespace std::chrono_literals;
  const std::string word = table.text("partition");
  Partitioning partition{.zone = table.text("time_zone")};
  if (word == "hourly" || word == "hour") partition.length = 1h;
  if (word == "daily" || word == "day") partition.length = 24h;
  if (partition.length == 0s && !word.empty()) {
    partition.length = parse_duration(word).value_or(0s);
    if (partition.length < 1s || partition.length % 1s != 0s || 24h % partition.length != 0s) {
      table.add_error("partition",
                      fmt::format("`partition` is `{}`, which is no length that divides a day", word),
                      R"(write "hourly", "daily", or whole seconds such as "15m")");
    }
  }
  if (partition.zone.empty()) return partition;
  table.require("partition", "a `time_zone` applies to that");
  check_time_rules(table, "time_zone", {.zone = partition.zone},
                   R"(write it as "Europe/Berlin" or "+02:00")");
  return partition;
}

void read_finalize_rules(const TableReader& table, FinalizePlan& finalize) {
  FinalizeRules& rules = finalize.rules;
  const bool expects_statistics = table.has("commits") || (!table.has("output") && !table.has("land"));
  rules.strategy = table.choice<Strategy>("strategy", {"watermark", "statistics"})
                       .value_or(expects_statistics && !table.has("watermark_key") ? Strategy::statistics
                                                                                   : Strategy::watermark);
  constexpr std::size_t max_commits = 1000;
  rules.commits = table.positive_integer("commits").value_or(rules.commits);
  if (rules.commits > max_commits) table.add_error("commits", "`commits` is too large", "give at most 1000");
  if (rules.strategy == Strategy::watermark) refuse_all(table, {"commits"}, "is only for `statistics`");
  rules.margin = table.duration("margin", DurationRange::from_zero).value_or(rules.margin);
  rules.max_ahead = table.duration("max_ahead", DurationRange::from_zero_or_never);
  if (const Setting* slices = table.find("slices")) {
    for (const Setting* slice : slices->one_or_many()) {
      const bool is_number = slice->kind == Setting::Kind::integer;
      rules.slices.push_back(is_number ? slice->text : key_text_of(table.text_of(*slice)));
    }
  }
}

iceberg::OAuthSettings read_catalog_oauth(const TableReader& owner, const std::string& catalog) {
  refuse_all(owner, {"token"}, "is fetched when there is `oauth`");
  const TableReader table(owner.find("oauth"), fmt::format("`oauth` of {}", owner.title()),
                          {"url", "client_id", "client_secret", "scope", "audience"}, owner.errors());
  table.require("client_id", "give the name of the OAuth client");
  table.require("client_secret", R"(write client_secret = "${NAME}" to take it from the environment)");
  iceberg::OAuthSettings oauth{
      .url = checked_text(table, "url", iceberg::check_url, "write it as https://HOST/oauth/token"),
      .client_id = table.text("client_id"),
      .client_secret = table.text("client_secret"),
      .audience = table.text("audience")};
  if (table.has("scope")) oauth.scope = table.text("scope");
  if (oauth.url.empty()) oauth.url = iceberg::without_end_slash(catalog) + "/v1/oauth/tokens";
  if (catalog.starts_with("https:") && oauth.url.starts_with("http:"))
    table.add_error("url", "`url` is not encrypted, though the catalog is", "start it with https://");
  return oauth;
}

void read_catalog(const TableReader& table, FinalizePlan& finalize) {
  table.require("catalog", R"(give the REST catalog's URL, as in catalog = "http://localhost:8181")");
  table.require("table", R"(name the Iceberg table, as in table = "shop.orders")");
  iceberg::TableAddress& address = finalize.iceberg.emplace();
  address.catalog = checked_text(table, "catalog", iceberg::check_url, "write it as http://localhost:8181");
  address.name = checked_text(table, "table", iceberg::check_table_name, "write it as shop.orders");
  address.token = checked_text(table, "token", iceberg::check_header_value, "remove that");
  if (table.has("oauth")) address.oauth = read_catalog_oauth(table, address.catalog);
  address.warehouse = table.text("warehouse");
  address.prefix = table.text("prefix");
  if (table.has("property")) address.property = table.text("property");
  finalize.poll = table.duration("poll", DurationRange::positive).value_or(finalize.poll);
}

void read_snapshot_settings(const TableReader& table, FinalizePlan& finalize) {
  refuse_all(table, {"path"}, "is only for an `output` or a `source` of notifications");
  finalize.column = table.text("column");
  finalize.slice = table.text("slice");
  if (!table.has("slice")) refuse_all(table, {"slices"}, "needs a `slice` column");
  if (table.has("watermark_key")) finalize.watermark_key = table.text("watermark_key");
  finalize.empty_is_heartbeat = table.flag("empty_is_heartbeat").value_or(false);
  finalize.time_unit = table.time_unit();
}

void read_s3(const TableReader& table, FinalizePlan& finalize) {
  const TableReader s3(table.find("s3"), fmt::format("`s3` of {}", table.title()),
                       {"endpoint", "region", "access_key_id", "secret_access_key", "session_token"},
                       table.errors());
  finalize.s3 = {checked_text(s3, "endpoint", iceberg::check_url, "write it as http://localhost:9000"),
                 s3.text("region"),
                 checked_text(s3, "access_key_id", iceberg::check_header_value, "remove that"),
                 s3.text("secret_access_key"),
                 checked_text(s3, "session_token", iceberg::check_header_value, "remove that")};
  if (s3.has("access_key_id")) s3.require("secret_access_key", "it goes with `access_key_id`");
  if (s3.has("secret_access_key") || s3.has("session_token"))
    s3.require("access_key_id", "it goes with `secret_access_key`");
}

void read_notification_settings(const TableReader& table, const Plan& plan, FinalizePlan& finalize) {
  finalize.source = table.one_of("source", names_of(plan.sources));
  refuse_all(table, {"column"}, "is not for notifications, whose `min_time` and `max_time` speak of it");
  if (table.has("min_time")) finalize.min_time = table.text("min_time");
  if (table.has("max_time")) finalize.max_time = table.text("max_time");
  if (!finalize.iceberg) table.require("path", "give a folder for the markers, or a `catalog` and a `table`");
  if (finalize.source && plan.sources[*finalize.source].slice.empty())
    refuse_all(table, {"slices"}, "needs a source with a `slice`");
}

std::optional<std::size_t> find_output(const TableReader& table, const Plan& plan) {
  std::vector<std::string> own{"decisions", "diverted"};
  for (const FeaturePlan& feature : plan.features)
    own.insert(own.end(), {"feature-" + feature.name, feature.name});
  const auto index = table.one_of("output", {own.begin(), own.end()});
  if (!index) return std::nullopt;
  const std::size_t output = *index < 2 ? *index : output::first_feature + (*index - 2) / 2;
  if (sources_behind(plan, output).empty()) {
    table.add_error("output", fmt::format("no trigger writes to `{}`", own[*index]), "name another output");
    return std::nullopt;
  }
  if (std::ranges::any_of(plan.finalize, [&](const auto& other) { return other->output == output; })) {
    table.add_error("output", fmt::format("`{}` is already partitioned by another table", own[*index]),
                    "an output has one destination");
    return std::nullopt;
  }
  return output;
}

/// The partitioning column as a path in a decision; empty if it is the decision's own time.
std::string column_in_decision(const std::string& column, const Plan& plan) {
  if (column.empty() || column == "time") return {};
  std::string path =
      column.starts_with("event.") || column.starts_with("features.") ? column : "event." + column;
  const auto is_own_time = [&](const TriggerPlan& trigger) {
    return trigger.source == unresolved || path == "event." + plan.sources[trigger.source].time;
  };
  return std::ranges::all_of(plan.triggers, is_own_time) ? std::string() : path;
}

/// Without a `format`, an Iceberg table is Parquet, and so is a folder that is named like a Parquet file.
bool writes_parquet(const TableReader& table, const FinalizePlan& finalize, bool is_named_so) {
  const std::optional<std::size_t> format = table.one_of("format", {"jsonl", "parquet"});
  return format ? *format == 1 : is_named_so || finalize.iceberg.has_value();
}

void read_output_settings(const TableReader& table, const Setting& root, Plan& plan, FinalizePlan& finalize) {
  refuse_all(table, {"source", "slices", "land"}, "is not for a table that is an `output`");
  finalize.output = find_output(table, plan);
  if (!finalize.output) return;
  const std::size_t output = *finalize.output;
  const Setting* outputs = root.find("outputs");
  bool has_destination = outputs != nullptr && outputs->find(table.text("output")) != nullptr;
  if (output < output::first_feature) {
    finalize.column = column_in_decision(table.text("column"), plan);
  } else {
    const FeaturePlan& feature = plan.features[output - output::first_feature];
    has_destination = feature.publish.has_value();
    if (table.has("column") && table.text("column") != "time")
      table.add_error("column", "a published feature is partitioned by the time of its changes",
                      "remove `column`");
    if (feature.publish &&
        (feature.publish->format != PublishFormat::changes || !feature.publish->has_watermarks))
      table.add_error("output",
                      fmt::format("the `publish` of `{}` sets `format` or `watermarks`", feature.name),
                      "remove that; a finalized table has a `format` of its own");
    if (feature.store || (feature.publish && feature.publish->store))
      table.add_error("output", fmt::format("feature `{}` lives in a store", feature.name),
                      "name another output");
  }
  const bool is_named_so = format_of(plan, output) == OutputFormat::parquet;
  finalize.is_parquet = writes_parquet(table, finalize, is_named_so);
  if (output < output::first_feature) plan.outputs.formats[output] = OutputFormat::jsonl;
  std::string& destination = destination_of(plan, output);
  if (!has_destination) {
    if (!finalize.iceberg)
      table.require("path", "give the folder of the partitions, or a `catalog` and a `table`");
  } else if (destination == "-" || finalize.iceberg || destination.starts_with(topic_prefix) ||
             (table.has("path") && !is_same_path(destination, finalize.folder))) {
    table.add_error("output", "this output already has another destination",
                    "its lines go to the partitions instead, so remove that one");
  } else {
    finalize.folder = destination;
  }
  destination = finalize.destination();
}

void read_land_settings(const TableReader& table, Plan& plan, FinalizePlan& finalize) {
  refuse_all(table, {"source"}, "is not for a table with `land`");
  if (!finalize.iceberg)
    table.require("path", "give the folder of the partitions, or a `catalog` and a `table`");
  const bool is_named_so = format_of_path(finalize.folder) == OutputFormat::parquet;
  finalize.is_parquet = writes_parquet(table, finalize, is_named_so);
  finalize.land = table.one_of("land", names_of(plan.sources));
  if (!finalize.land) return;
  SourcePlan& source = plan.sources[*finalize.land];
  source.is_landed = true;
  if (table.text("column") != "_time") finalize.column = table.text("column");
  if (source.slice.empty()) refuse_all(table, {"slices"}, "needs a source with a `slice`");
  const std::string part =
      fmt::format("{}/{}/part-0.{}", finalize.folder, Partitioning{std::chrono::hours{1}}.name({0}),
                  finalize.is_parquet ? "parquet" : "jsonl");
  if (!finalize.folder.empty() &&
      std::ranges::any_of(source.paths, [&](const auto& path) { return would_read(path, part); }))
    table.add_error("path", fmt::format("the source `{}` would read what it lands", source.name),
                    "choose another folder");
}

void read_written_table(const TableReader& table, const Setting& root, Plan& plan, FinalizePlan& finalize) {
  if (finalize.iceberg)
    refuse_all(table, {"path", "poll"}, "is not for a table that tidegate writes in a `catalog`");
  table.has("output") ? read_output_settings(table, root, plan, finalize)
                      : read_land_settings(table, plan, finalize);
  if (finalize.iceberg && !finalize.is_parquet)
    table.add_error("format", "an Iceberg table is written as Parquet", "remove `format`");
  if (finalize.is_written() && !finalize.has_whole_files())
    refuse_all(table, {"commit_every"}, "is not for an output's local folder, which each checkpoint commits");
  finalize.commit_every =
      table.duration("commit_every", DurationRange::positive).value_or(finalize.commit_every);
}

/// Tables must not share a destination: each would take the other's watermark for its own.
void refuse_shared(const TableReader& table, const Plan& plan, const FinalizePlan& finalize) {
  for (const auto& other : plan.finalize) {
    const auto clash = [&](std::string_view name) {
      table.add_error(name, fmt::format("[finalize.{}] already has this `{}`", other->name, name),
                      "give each one its own");
    };
    if (is_same_path(finalize.folder, other->folder)) clash("path");
    if (finalize.late != "-" && is_same_path(finalize.late, other->late)) clash("late");
    const auto &mine = finalize.iceberg, &theirs = other->iceberg;
    if (mine && theirs &&
        std::tie(mine->catalog, mine->warehouse, mine->prefix, mine->name, mine->property) ==
            std::tie(theirs->catalog, theirs->warehouse, theirs->prefix, theirs->name, theirs->property)) {
      clash("table");
    }
  }
  const auto is_taken = [&](const std::string& path) { return is_same_path(finalize.late, path); };
  const auto is_read = [&](const SourcePlan& source) {
    return std::ranges::any_of(source.paths,
                               [&](const auto& pattern) { return would_read(pattern, finalize.late); });
  };
  if (finalize.late.empty() || finalize.late == "-") return;
  if (is_taken(plan.file) || std::ranges::any_of(destinations_of(plan), is_taken, &Destination::path) ||
      std::ranges::any_of(plan.sources, is_read)) {
    table.add_error("late", "this file is already an input or an output", "give it a file of its own");
  }
}

}  // namespace

void read_finalize(const Setting& setting, const Setting& root, const PipelineFolder& folder, Plan& plan,
                   FileErrors& errors) {
  const TableReader table(&setting, fmt::format("[finalize.{}]", setting.name),
                          {"output",   "source",    "path",      "partition",     "column",
                           "strategy", "commits",   "margin",    "max_ahead",     "late",
                           "slice",    "slices",    "min_time",  "max_time",      "catalog",
                           "table",    "warehouse", "prefix",    "token",         "property",
                           "poll",     "s3",        "time_unit", "watermark_key", "empty_is_heartbeat",
                           "oauth",    "format",    "land",      "time_zone",     "commit_every"},
                          errors);
  FinalizePlan finalize{.name = setting.name};
  const bool is_written = table.has("output") || table.has("land");
  if (!is_written)
    refuse_all(table, {"format", "commit_every"}, "is only for a table with `output` or `land`");
  finalize.partition = read_partitioning(table);
  read_finalize_rules(table, finalize);
  if (const std::string path = table.text("path"); path == "-") {
    table.add_error("path", "`path` is a folder", "give its name");
  } else if (path.starts_with("s3://") || path.starts_with("s3a://")) {
    finalize.folder = iceberg::without_end_slash("s3" + path.substr(path.find(':')));
    if (!is_written || !finalize.is_in_s3())
      table.add_error("path", "a folder in S3 needs a bucket, and `output` or `land`",
                      "write s3://BUCKET/FOLDER");
  } else if (!path.empty()) {
    finalize.folder = iceberg::without_end_slash(folder.output(path));
  }
  if (const std::string late = table.text("late"); !late.empty()) finalize.late = folder.output(late);

  const bool reads_snapshots = !is_written && !table.has("source");
  const bool has_catalog = table.has("catalog") || table.has("table");
  if (reads_snapshots && !has_catalog) {
    return table.require(
        "output",
        R"(say what to finalize: land = "SOURCE", output = "decisions", a `catalog` and a `table`, or a `source` )"
        "of commit notifications");
  }
  if (has_catalog) {
    read_catalog(table, finalize);
  } else {
    refuse_all(table, {"warehouse", "prefix", "token", "oauth", "property", "poll"},
               "is only for a `catalog`");
  }
  if (!table.has("source"))
    refuse_all(table, {"min_time", "max_time"}, "is only for a `source` of notifications");
  if (finalize.is_in_s3() || (has_catalog && !table.has("source"))) {
    read_s3(table, finalize);
  } else {
    refuse_all(table, {"s3"}, "is only for a table whose files are read or written there");
  }
  if (reads_snapshots) {
    read_snapshot_settings(table, finalize);
  } else {
    refuse_all(table, {"watermark_key", "empty_is_heartbeat"}, "is only for reading a table's snapshots");
    refuse_all(table, {"slice", "time_unit"}, "is the source's setting here");
    table.require("partition", R"(say how long a partition is: "hourly", "daily", or such as "15m")");
    if (is_written) {
      read_written_table(table, root, plan, finalize);
    } else {
      read_notification_settings(table, plan, finalize);
    }
    if (finalize.late.empty() && !finalize.folder.empty() && !finalize.is_in_s3())
      finalize.late = finalize.folder + "/_LATE";
  }
  refuse_shared(table, plan, finalize);
  plan.finalize.push_back(std::make_shared<const FinalizePlan>(std::move(finalize)));
}

}  // namespace tidegate
