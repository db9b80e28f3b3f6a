// The targets for what people write: times, pipelines, scenarios, commands and addresses.
#include <algorithm>
#include <array>
#include <optional>

#include "admin/console/commands.hpp"
#include "admin/server/access_policy.hpp"
#include "base/time_formats.hpp"
#include "base/time_text.hpp"
#include "base/utf8.hpp"
#include "cli/init/first_pipeline.hpp"
#include "config/load.hpp"
#include "config/setting.hpp"
#include "config/warnings.hpp"
#include "connectors/file/dated_names.hpp"
#include "connectors/file/path_patterns.hpp"
#include "connectors/http/address.hpp"
#include "connectors/http/exchange.hpp"
#include "plan/iceberg_address.hpp"
#include "scenarios/script/scenario.hpp"
#include "scenarios/script/statement.hpp"
#include "tests/fuzz/targets.hpp"
#include "tests/support/scratch_directory.hpp"

namespace tidegate::fuzz {
namespace {

using testing::ScratchDirectory;

void check_time(const TimeReader& reader, std::string_view text) {
  static const TimeReader plain({});
  const auto time = reader.read(text);
  if (!time) return require(!reader.explain(text).empty(), "a refused time has a reason");
  require(time->finite() && plain.read(format_time(*time)) == time, "a time reads back");
}

void fuzz_time(std::string_view input) {
  static const std::array readers{TimeReader({}), TimeReader({.unit = std::chrono::seconds{1}}),
                                  TimeReader({.unit = Duration{1}, .zone = "Europe/Berlin"}),
                                  TimeReader({.unit = std::chrono::days{1}, .zone = "Europe/Berlin"})};
  for (const TimeReader& reader : readers) check_time(reader, input);
  for (const std::string& format : ambiguous_date_formats(input))
    check_time(TimeReader({.format = format}), input);
  read_utc_offset(input);
  glob_of_dated_names({std::string(take_part(input)), std::string(input)});
}

/// The first line is a `time_format`, and the others are times.
void fuzz_time_format(std::string_view input) {
  std::optional<TimeReader> reader;
  try {
    reader.emplace(TimeRules{.format = std::string(take_part(input)), .zone = "-03:30"});
  } catch (const std::invalid_argument&) {
    return;
  }
  while (!input.empty()) check_time(*reader, take_part(input));
}

void fuzz_duration(std::string_view input) {
  if (const auto span = parse_duration(input))
    require(parse_duration(format_duration(*span)) == span, "a duration reads back");
}

/// Whether a path or a pattern could lead out of its folder. `.*` and `\.\.` both match `..`.
bool may_lead_out(std::string_view path) {
  if (path.starts_with('/')) return true;
  while (!path.empty()) {
    const std::string_view part = take_part(path, '/');
    if (part != "." && (part.starts_with('.') || part.starts_with('\\'))) return true;
  }
  return false;
}

/// Looks at the settings as the loader gets them, with escapes and variables replaced.
bool reaches_outside(const Setting& setting) {
  // librdkafka loads a plugin as soon as it is named.
  return setting.name.find("plugin") != std::string::npos || may_lead_out(setting.text) ||
         std::ranges::any_of(setting.items, reaches_outside);
}

void fuzz_pipeline(std::string_view input) {
  static const ScratchDirectory scratch;
  const std::string file = scratch / "pipeline.toml";
  accepts([&] {
    if (reaches_outside(parse_settings(input, file))) return;
    const Plan plan = parse_pipeline(input, file);
    pipeline_warnings(plan);
    missing_input_warnings(plan);
  });
}

constexpr std::string_view scripted_pipeline = R"(
sources.s = { path = ["a", "b"], time = "t", slice = "region", out_of_order = "1s" }
sources.d = { path = "d", format = "debezium", primary_key = "id" }
features.f = { source = "s", key = "k", publish = { path = "f" } }
triggers.t = { source = "s", id = "id", needs.f = {} }
alerts.f = { max_lag = "1m" }
finalize.hours = { output = "decisions", path = "hours", partition = "hourly" }
)";

/// Whether it names a file in another folder, or so many keys that their weights take long to work out.
bool is_unfit(Statement statement) {
  const auto is_digit = [](char byte, int /*unused*/) { return byte >= '0' && byte <= '9'; };
  constexpr int many_digits = 6;
  for (std::string_view before; !statement.done();) {
    const std::string_view word = statement.take("a word").text;
    const bool is_file = before == "pipeline" || before == "redeploy" || before == "file";
    if (is_file &&
        (word.find_first_of("/\\") != std::string_view::npos || word.find("..") != std::string_view::npos))
      return true;
    if (word.find("key(") != std::string_view::npos &&
        std::search_n(word.begin(), word.end(), many_digits, 0, is_digit) != word.end())
      return true;
    before = word;
  }
  return false;
}

/// The script can name the pipeline `p`.
void fuzz_scenario(std::string_view input) {
  static const ScratchDirectory scratch;
  const std::string file = scratch / "script";
  scratch.write("p", scripted_pipeline);
  scratch.write("script", input);
  accepts([&] {
    if (std::ranges::none_of(Statement::split(file, input), is_unfit)) load_scenario(file);
  });
}

/// A form feed parts the triggers' file from the feature's. Without one, they are the same.
void fuzz_init(std::string_view input) {
  static const ScratchDirectory scratch;
  const std::string_view triggers = take_part(input, '\f');
  for (const std::string extension : {".jsonl", ".csv"}) {
    const std::string first = "triggers" + extension;
    const std::string second = "rows" + extension;
    scratch.write(first, triggers);
    scratch.write(second, input.empty() ? triggers : input);
    std::string text;
    const bool written = accepts([&] {
      text = write_first_pipeline(Sample::read({scratch / first}), {Sample::read({scratch / second})}, {},
                                  scratch.path());
    });
    // A refusal here is a finding.
    if (written) parse_pipeline(text, scratch / "pipeline.toml");
  }
}

void fuzz_command(std::string_view input) {
  accepts([&] {
    if (const auto words = console::split_words(input); !words.empty()) console::read_command(words);
  });
  const auto again = console::split_words(console::as_word(input));
  require(again.size() == 1 && (again.front().text == input || !is_utf8(input)), "a word reads back");
}

void fuzz_address(std::string_view input) {
  const std::string text(input);
  iceberg::check_url(text);
  iceberg::check_table_name(text);
  RepairRequest request;
  read_replay_start(input, request);
  http::Address address;
  if (!accepts([&] { address = http::parse_address(input, "--listen"); })) return;
  http::is_loopback(address.host);
  require(http::parse_address(address.text(), "--listen").port == address.port, "an address reads back");
}

/// The lines are a request's target, and its Host, Origin and Authorization.
void fuzz_request(std::string_view input) {
  try {
    http::parse_target(take_part(input));
    const http::Caller caller{std::string(take_part(input)), std::string(take_part(input)),
                              std::string(input), true};
    for (const char* token : {"", "token"}) http::AccessPolicy{token, "localhost"}.check_change(caller);
  } catch (const http::HttpError& refusal) {
    http::error_response(refusal.status(), refusal.what());
  }
}

/// The first line is a pattern, and the rest a path.
void fuzz_pattern(std::string_view input) {
  static const ScratchDirectory scratch;
  const std::string pattern(take_part(input));
  const std::string path(input);
  matches_pattern(pattern, path);
  const std::string escaped = escape_pattern(path);
  require(!has_wildcards(escaped) && unescape_pattern(escaped) == path, "an escaped path is itself");
  if (may_lead_out(pattern)) return;
  scratch.write("a[1].csv", "");
  const std::string whole = escape_pattern(scratch.path()) + "/" + pattern;
  expand_pattern(whole);
  folders_of_pattern(whole);
}

}  // namespace

std::vector<Target> text_targets() {
  return {{"time", fuzz_time},         {"time_format", fuzz_time_format}, {"duration", fuzz_duration},
          {"pipeline", fuzz_pipeline}, {"scenario", fuzz_scenario},       {"init", fuzz_init},
          {"command", fuzz_command},   {"address", fuzz_address},         {"pattern", fuzz_pattern},
          {"request", fuzz_request}};
}

}  // namespace tidegate::fuzz
