#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/display_text.hpp"
#include "base/time_text.hpp"
#include "config/read_expression.hpp"
#include "config/read_paths.hpp"
#include "config/read_time.hpp"
#include "config/sections.hpp"
#include "config/table_reader.hpp"
#include "connectors/file/path_patterns.hpp"
#include "formats/recoder.hpp"
#include "plan/column_type.hpp"

namespace tidegate {
namespace {

void read_bound(const TableReader& table, std::string_view name, const TimeRules& rules, EventTime& bound) {
  const Setting* setting = table.find(name);
  if (setting == nullptr) return;
  bound = read_time_setting(table, *setting, rules).value_or(bound);
}

void read_times(const TableReader& table, SourcePlan& source) {
  const bool wrong_format = table.has("format") && !source.format;
  if (source.format != Format::debezium && !wrong_format && !table.has("kafka")) {
    table.require("time", R"(name the event-time field, as in time = "ts")");
  }
  source.time = table.text("time");
  source.arrival = table.text("arrival");

  TimeRules& rules = source.time_rules;
  rules.unit = table.time_unit();
  rules.format = table.text("time_format");
  rules.zone = table.text("time_zone");
  const bool good_format = check_time_rules(table, "time_format", {.format = rules.format},
                                            R"(write it like "%d/%m/%Y %H:%M:%S.%f")");
  const bool good_zone = check_time_rules(table, "time_zone", {.zone = rules.zone},
                                          R"(write it like "Europe/Berlin" or "+02:00")");

  if (!good_format || !good_zone) return;
  const Setting* from = table.find("complete_from");
  source.accepts_start = from != nullptr && from->text == "start";
  if (!source.accepts_start) read_bound(table, "complete_from", rules, source.complete_from);
  read_bound(table, "complete_until", rules, source.complete_until);
  if (source.complete_until < source.complete_from)
    table.add_error("complete_until", "`complete_until` is before `complete_from`", "swap them");
}

void read_dedup(const TableReader& table, SourcePlan& source) {
  const Setting* setting = table.find("dedup");
  if (setting == nullptr) return;
  constexpr std::string_view example = R"(write dedup = { id = "event_id", within = "1h" })";
  if (setting->kind != Setting::Kind::table)
    return table.add_error("dedup", "a source's `dedup` names an id and a duration", example);
  if (source.changelog != Changelog::append) {
    return table.add_error("dedup", "`dedup` is only for an `append` source",
                           "remove it: a changelog's `revision` tells a change that was sent again");
  }
  const TableReader dedup(setting, fmt::format("`dedup` of {}", table.title()), {"id", "within"},
                          table.errors());
  dedup.require("id", example);
  dedup.require("within", example);
  source.dedup = {dedup.text("id"), dedup.duration("within", DurationRange::positive).value_or(Duration{0})};
}

void read_history(const TableReader& table, const PipelineFolder& folder, SourcePlan& source) {
  const Setting* setting = table.find("history");
  if (setting == nullptr) return;
  constexpr std::string_view example =
      R"(write history = { path = "export/*.parquet", until = "2026-01-01T00:00:00Z" })";
  if (setting->kind != Setting::Kind::table)
    return table.add_error("history", "`history` names files and a time", example);
  const TableReader history(setting, fmt::format("`history` of {}", table.title()),
                            {"path", "until", "format"}, table.errors());
  history.require("path", example);
  history.require("until", example);
  if (source.time.empty())
    table.add_error("history", "the rows of `history` have no time but their own", "name a `time` field");
  for (const std::string& path : history.texts("path")) source.history.paths.push_back(folder.input(path));
  if (std::ranges::count(source.history.paths, "-") > 0)
    history.add_error("path", "a rebuild reads `history` again, so it cannot be standard input",
                      "name files");
  source.history.format = history.choice<Format>("format", format_names);
  check_paths(history, {.paths = source.history.paths});
  if (const Setting* until = history.find("until"))
    source.history.until = read_time_setting(history, *until, source.time_rules).value_or(EventTime{});
}

void read_slices(const TableReader& table, SourcePlan& source) {
  source.slice = table.text("slice");
  if (table.has("slices") && !table.has("slice")) {
    table.add_error("slices", "`slices` needs a `slice`",
                    R"(name the field that holds it, as in slice = "region")");
  }
  const bool counted = !source.paths.empty() && std::ranges::none_of(source.paths, may_match_many);
  for (const Setting& entry : table.entries("slices", "slices = { eu = [0, 1], us = [2] }")) {
    auto& partitions = source.slices[key_text_of(entry.name)];
    for (const Setting* item : entry.one_or_many()) {
      const std::size_t partition = table.integer_of(*item, 0).value_or(0);
      if (counted && partition >= source.paths.size()) {
        table.errors().add(item->location, fmt::format("{} has no partition {}", table.title(), partition),
                           fmt::format("its files are numbered from 0 to {}", source.paths.size() - 1));
      }
      if (std::ranges::find(partitions, partition) == partitions.end()) partitions.push_back(partition);
    }
    if (partitions.empty()) {
      table.errors().add(entry.location, fmt::format("slice `{}` has no partitions", entry.name),
                         "list their numbers");
    }
  }
}

void read_changelog(const TableReader& table, SourcePlan& source) {
  const bool debezium = source.format == Format::debezium;
  const auto written = table.choice<Changelog>("changelog", changelog_names);
  source.changelog = written.value_or(debezium ? Changelog::upsert : Changelog::append);
  source.revision = table.text("revision");
  source.primary_key = table.texts("primary_key");
  if (table.has("op")) source.op = table.text("op");
  if ((table.has("changelog") && !written) || (table.has("format") && !source.format)) return;

  if (debezium && source.changelog != Changelog::upsert) {
    table.add_error("changelog", "a `debezium` source is always `upsert`", "remove `changelog`");
  } else if (debezium && source.op != "op") {
    table.add_error("op", "`debezium` records carry their own operation", "remove `op`");
  } else if (source.changelog == Changelog::upsert) {
    table.require("primary_key", "an `upsert` source needs one, to know which row a change replaces");
  } else if (source.changelog == Changelog::append) {
    for (const std::string_view name : {"primary_key", "op"}) {
      if (!table.has(name)) continue;
      table.add_error(
          name, fmt::format("`{}` does nothing in an `append` source, where each record is a new row", name),
          R"(add changelog = "upsert" or "retract", or remove it)");
    }
  }
}

void read_debezium(const TableReader& table, SourcePlan& source) {
  if (source.format != Format::debezium) {
    if (table.has("format") && !source.format) return;
    for (const std::string_view name : {"table", "heartbeat_table", "decimals"}) {
      if (!table.has(name)) continue;
      table.add_error(name, fmt::format("`{}` is only for Debezium's messages", name),
                      R"(add format = "debezium", or remove it)");
    }
    return;
  }
  DebeziumRules& rules = source.debezium;
  rules.tables = table.texts("table");
  rules.heartbeat_table = table.text("heartbeat_table");
  if (std::ranges::find(rules.tables, rules.heartbeat_table) != rules.tables.end()) {
    table.add_error("heartbeat_table",
                    "the `heartbeat_table` is also in `table`, but heartbeats are not rows",
                    "name another table; the source's own rows move the watermark through `out_of_order`");
  }
  constexpr std::size_t greatest_scale = 16'383;
  for (const Setting& entry : table.entries("decimals", "decimals = { price = 2 }")) {
    const std::size_t scale = table.integer_of(entry, 0).value_or(0);
    if (scale > greatest_scale) {
      table.errors().add(entry.location, fmt::format("the scale of `{}` is too large", entry.name),
                         "give the number of digits after the point");
    }
    rules.decimals[entry.name] = static_cast<std::int32_t>(scale);
  }
}

void read_nulls(const TableReader& table, TextRules& rules) {
  const Setting* setting = table.find("nulls");
  if (setting == nullptr) return;
  std::vector<std::string>& marks = rules.nulls.emplace();
  for (const Setting* mark : setting->one_or_many()) {
    if (mark->kind != Setting::Kind::text)
      return table.add_error("nulls", "`nulls` is not a list of texts", R"(write it like ["NA", "-999"])");
    if (!mark->text.empty()) marks.push_back(mark->text);
  }
}

void read_types(const TableReader& table, SourcePlan& source) {
  for (const Setting& entry : table.field_entries("types", R"(types = { amount = "double" })")) {
    constexpr std::size_t longest_name = 1000;
    const std::string type = table.text_of(entry);
    if (!type.empty() && !ColumnType::parse(type)) {
      table.errors().add(entry.location, fmt::format("`{:.60}` is not a type", type),
                         fmt::format("use {}", column_type_names));
    } else if (entry.name.size() > longest_name) {
      table.errors().add(entry.name_location, "a field's name in `types` is over 1,000 bytes", "shorten it");
    }
    source.types.push_back({entry.name, type});
  }
}

void read_rolled(const TableReader& table, SourcePlan& source) {
  source.rolled = table.flag("rolled").value_or(false);
  if (!source.rolled || std::ranges::all_of(source.paths, has_wildcards)) return;
  table.add_error("rolled", "`rolled` joins the matches of a glob, but `path` has an entry that is none",
                  R"(write it like "logs/app-*.jsonl")");
}

void read_text_rules(const TableReader& table, SourcePlan& source) {
  TextRules& rules = source.text;
  rules.encoding = absl::AsciiStrToLower(table.text("encoding"));
  if (rules.encoding == "utf8") rules.encoding = "utf-8";
  if (!rules.encoding.empty() && !Recoder::knows(rules.encoding)) {
    table.add_error("encoding", "`encoding` is not known",
                    R"(write it like "windows-1252" or "utf-16le"; `iconv -l` lists all)");
  }
  const std::string delimiter = table.text("delimiter");
  if (delimiter.size() == 1 && delimiter.find_first_of("\"\r\n ") == std::string::npos) {
    rules.delimiter = delimiter.front();
  } else if (!delimiter.empty()) {
    table.add_error("delimiter", "`delimiter` is not one character that can part cells",
                    R"(write it like ";" or "\t")");
  }
  if (const auto mark = table.one_of("decimal", {".", ","})) rules.decimal = *mark == 0 ? '.' : ',';
  const std::string escape = table.text("escape");
  const bool is_mark = escape.size() == 1 && absl::ascii_ispunct(escape.front()) && escape != delimiter &&
                       escape.find_first_of(",;|") == std::string::npos;
  if (!escape.empty() && !is_mark) {
    table.add_error("escape", "`escape` is not one character that can go before a quote",
                    R"(write escape = "\\")");
  } else if (is_mark && escape != "\"") {
    // A doubled quote is always read.
    rules.escape = escape.front();
  }
  read_nulls(table, rules);
  for (const std::string_view name : {"encoding", "delimiter", "decimal", "escape", "nulls", "rolled"}) {
    if (table.has(name) && table.has("kafka") && (name == "rolled" || !table.has("history")))
      table.add_error(name, fmt::format("`{}` is only for files", name), "remove it");
  }
}

void refuse_inherited_settings(const Setting& setting, const TableReader& table) {
  table.text("from");
  for (const Setting& item : setting.items) {
    if (item.name == "from" || item.name == "fields") continue;
    table.errors().add(item.name_location,
                       fmt::format("`{}` is not for a source that is made `from` a trigger", item.name),
                       "remove it: its partitions, times and slices are those of the trigger's source");
  }
}

}  // namespace

SourcePlan read_source(const Setting& setting, const PipelineFolder& folder,
                       const std::shared_ptr<const RegistryPlan>& registry, FileErrors& errors) {
  const TableReader table(&setting, fmt::format("source `{}`", setting.name),
                          {"path",      "format",         "time",      "time_unit",  "time_format",
                           "time_zone", "out_of_order",   "max_ahead", "idle_after", "slice",
                           "slices",    "revision",       "changelog", "op",         "primary_key",
                           "arrival",   "complete_from",  "follow",    "table",      "heartbeat_table",
                           "decimals",  "kafka",          "encoding",  "delimiter",  "decimal",
                           "dedup",     "complete_until", "escape",    "nulls",      "rolled",
                           "schema",    "message",        "fields",    "from",       "types",
                           "history",   "max_delay"},
                          errors);
  SourcePlan source{.name = setting.name};
  if (table.has("from")) {
    refuse_inherited_settings(setting, table);
    read_computed_fields(table, source);
    return source;
  }
  source.kafka = read_topic(table);
  if (!table.has("kafka")) {
    table.require("path",
                  R"(give a file, a glob, a list of those, "-" for standard input, or a topic as `kafka`)");
  }
  for (const std::string& path : table.texts("path")) source.paths.push_back(folder.input(path));
  source.format = table.choice<Format>("format", format_names);
  source.follow = table.flag("follow").value_or(source.follow);
  source.out_of_order = table.duration("out_of_order", DurationRange::from_zero);
  source.max_ahead =
      table.duration("max_ahead", DurationRange::from_zero_or_never).value_or(source.max_ahead);
  source.idle_after = table.time_limit("idle_after").value_or(forever);
  source.max_delay = table.duration("max_delay", DurationRange::from_zero);
  read_times(table, source);
  read_history(table, folder, source);
  read_computed_fields(table, source);
  read_slices(table, source);
  read_changelog(table, source);
  read_dedup(table, source);
  read_debezium(table, source);
  read_text_rules(table, source);
  read_rolled(table, source);
  read_types(table, source);
  check_paths(table, source);
  check_topic_source(table, source);
  source.registry = registry;
  read_schema(table, folder, source);
  return source;
}

}  // namespace tidegate
