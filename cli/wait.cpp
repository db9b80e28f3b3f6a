#include <fmt/core.h>

#include <cstdlib>
#include <memory>
#include <string>

#include "base/failure.hpp"
#include "base/json.hpp"
#include "base/time_text.hpp"
#include "cli/commands.hpp"
#include "cli/http_flags.hpp"
#include "cli/report.hpp"
#include "cli/wait/sensors.hpp"
#include "cli/wait/watermark_wait.hpp"

namespace tidegate::cli {
namespace {

struct WaitFlags {
  std::string target, until, since, timeout, poll;
  WatermarkName name;
  HttpFlags http;
  iceberg::TableAddress table;
  bool json = false;
};

Duration read_duration(std::string_view flag, const std::string& text, Duration absent) {
  if (text.empty()) return absent;
  const auto duration = text == "never" ? forever : text == "0" ? Duration{0} : parse_duration(text);
  if (duration && duration->count() >= 0) return *duration;
  throw UsageError(fmt::format("{}: `{}` is not a duration, such as 30s or 2h", flag, text));
}

WatermarkSensor choose_sensor(const WaitFlags& flags, const ShouldCancel& should_cancel) {
  const int places = (flags.target.empty() ? 0 : 1) + (flags.table.catalog.empty() ? 0 : 1) +
                     (flags.http.address.empty() ? 0 : 1);
  if (places != 1)
    throw UsageError("wait for one of: a folder, a pipeline file, --catalog with --table, or --connect");
  if (!flags.http.address.empty()) return node_sensor(flags.http.client(), flags.name, should_cancel);
  if (flags.target.empty()) {
    iceberg::TableAddress table = flags.table;
    // A node's token, which the environment may hold too, must not go to a catalog.
    const char* set = std::getenv("TIDEGATE_CATALOG_TOKEN");
    if (set != nullptr) table.token = set;
    if (!flags.http.token.empty() || !flags.http.token_file.empty())
      table.token = http::find_token(flags.http.token, flags.http.token_file);
    return table_sensor(std::move(table), should_cancel);
  }
  return path_sensor(flags.target, flags.name.table, should_cancel);
}

void wait_command(const WaitFlags& flags) {
  const TimeReader times({});
  const auto until = times.read(flags.until);
  if (!until) throw UsageError(fmt::format("--until: {}", times.explain(flags.until)));
  const auto since = flags.since.empty() ? EventTime::min() : times.read(flags.since);
  if (!since) throw UsageError(fmt::format("--since: {}", times.explain(flags.since)));
  const Duration timeout = read_duration("--timeout", flags.timeout, forever);
  const Duration usual_poll = std::chrono::milliseconds{flags.http.address.empty() ? 500 : 100};
  const Duration poll = read_duration("--poll", flags.poll, usual_poll);
  if (poll == Duration{0}) throw UsageError("--poll must be more than zero");

  WatermarkWait waiting(*until, timeout, poll);
  const WatermarkWait::Result result =
      waiting.watch(choose_sensor(flags, [&] { return waiting.is_overdue(); }));
  const bool ended = result.watermark == EventTime::max();
  const std::string watermark = result.watermark.finite() ? format_time(result.watermark) : "";
  if (flags.json) {
    FinalHistory history = result.history;
    std::erase_if(history.changed,
                  [&](const ChangedPartition& change) { return change.changed_at <= *since; });
    const Json report = Json::object({{"reached", result.reached},
                                      {"until", format_time(*until)},
                                      {"watermark", Json::string_or_null(watermark)},
                                      {"ended", ended},
                                      {"incomplete", result.is_incomplete},
                                      {"fault", Json::string_or_null(result.fault)},
                                      {"forced", history.is_forced({*until - Duration{1}, *until})},
                                      {"changed", history.json()["changed"]}});
    print_report(report.dump());
  } else if (result.reached) {
    print_report(ended ? "ended" : watermark);
  }
  if (result.reached) return;
  if (result.is_incomplete) {
    throw Failure(
        fmt::format("the partition that ends at {} is not whole: {}. Write it with `tidegate replay --from "
                    "TIME --to TIME --overwrite`, or wait for another.",
                    format_time(*until), result.fault));
  }
  throw Failure(fmt::format("timed out after {} waiting for {}: {}{}{}", format_duration(timeout),
                            format_time(*until),
                            watermark.empty() ? "there is no watermark yet" : "the watermark is " + watermark,
                            result.fault.empty() ? "" : "; ", result.fault));
}

}  // namespace

void add_wait(CLI::App& app) {
  const auto flags = std::make_shared<WaitFlags>();
  CLI::App* command = app.add_subcommand("wait", "Block until a watermark has reached a time");
  const auto add = [&](const std::string& name, std::string& value, const std::string& type,
                       const std::string& purpose) {
    return command->add_option(name, value, purpose)->type_name(type);
  };
  add("PATH", flags->target, "", "A folder with markers, or a pipeline file with a [finalize] table");
  add("--until", flags->until, "TIME", "The end of the partition that is needed")->required();
  add("--since", flags->since, "TIME",
      "With --json, list only the partitions that have changed after this time");
  add("--timeout", flags->timeout, "DURATION", "Give up after this long (default: never); 0s looks once");
  add("--poll", flags->poll, "DURATION", "How often to look (default 500ms, or 100ms for a node)");
  CLI::Option* catalog = add("--catalog", flags->table.catalog, "URL", "An Iceberg REST catalog");
  catalog->needs(add("--table", flags->table.name, "NAMESPACE.TABLE", "The table in it")->needs(catalog));
  add("--warehouse", flags->table.warehouse, "NAME", "The catalog's warehouse")->needs(catalog);
  add("--prefix", flags->table.prefix, "PREFIX", "For a catalog that gives none")->needs(catalog);
  add("--property", flags->table.property, "NAME", "If it is not " + flags->table.property)->needs(catalog);
  CLI::Option* node = flags->http.add_connect(*command);
  command->get_option("--token")->remove_needs(node);
  command->get_option("--token-file")->remove_needs(node);
  command->get_option("--token-file")
      ->description(
          "Holds the token (default: $TIDEGATE_TOKEN for a node, $TIDEGATE_CATALOG_TOKEN for a catalog)");
  CLI::Option* table =
      add("--finalize", flags->name.table, "NAME", "Which [finalize] table, if there are several")
          ->excludes(catalog);
  CLI::Option* feature =
      add("--feature", flags->name.feature, "NAME", "A node's feature instead")->needs(node)->excludes(table);
  add("--source", flags->name.source, "NAME", "A node's source instead")
      ->needs(node)
      ->excludes(table, feature);
  add("--slice", flags->name.slice, "NAME", "One slice of that feature or source")
      ->needs(node)
      ->excludes(table);
  add_json_flag(*command, flags->json);
  command->footer(
      "Examples:\n"
      "  tidegate wait out/decisions --until 2026-01-01T11:00:00Z --timeout 2h\n"
      "  tidegate wait --catalog http://localhost:8181 --table shop.orders --until 2026-01-02\n"
      "  tidegate wait --connect localhost:8080 --feature merchant --until 2026-01-01T11:00:00Z\n\n"
      "Exits with 0 when the watermark is there, and with 1 at the timeout or for a partition that the\n"
      "table does not have whole.");
  command->callback([flags] { wait_command(*flags); });
}

}  // namespace tidegate::cli
