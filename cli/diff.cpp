#include <absl/strings/ascii.h>
#include <fmt/core.h>

#include <cmath>
#include <memory>
#include <set>
#include <stdexcept>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "base/parse_exactly.hpp"
#include "cli/commands.hpp"
#include "cli/diff/compare_sides.hpp"
#include "cli/report.hpp"
#include "cli/run_flags.hpp"
#include "config/load.hpp"
#include "config/redirect.hpp"
#include "formats/recoder.hpp"

namespace tidegate::cli {
namespace {

struct DiffFlags {
  diff::BothSides<std::string> sides;
  std::vector<std::string> columns;
  std::vector<std::string> sources;
  std::vector<std::string> pipelines;  ///< Sides that are pipelines although their names do not say so.
  std::string from;
  std::string to;
  std::string tolerance;
  std::string decimal;
  bool json = false;
  diff::DiffOptions options;
};

diff::Tolerance read_tolerance(const std::string& text) {
  const bool is_percent = text.ends_with('%');
  const auto size = parse_exactly<double>(text.substr(0, text.size() - (is_percent ? 1 : 0)));
  if (!size || !std::isfinite(*size) || *size < 0) {
    throw UsageError(fmt::format(
        "--tolerance: `{}` is neither a difference, such as 0.005, nor a share, such as 0.1%", text));
  }
  return is_percent ? diff::Tolerance{.relative = *size / 100} : diff::Tolerance{.absolute = *size};
}

std::vector<diff::ColumnPair> read_column_pairs(const std::vector<std::string>& texts) {
  std::vector<diff::ColumnPair> pairs;
  diff::BothSides<std::set<std::string>> named;
  for (const std::string& text : texts) {
    const std::size_t mark = text.rfind('=');
    diff::ColumnPair pair{text.substr(0, mark), mark == std::string::npos ? text : text.substr(mark + 1)};
    if (pair.theirs.empty() || pair.ours.empty())
      throw UsageError(fmt::format("--column: `{}` is not THEIRS=OURS, such as action=verdict", text));
    if (!named[0].insert(diff::dotted_name(pair.theirs)).second ||
        !named[1].insert(diff::dotted_name(pair.ours)).second)
      throw UsageError(fmt::format("--column: `{}` names a column that is already paired", text));
    pairs.push_back(std::move(pair));
  }
  return pairs;
}

void read_spelling(DiffFlags& flags) {
  TextRules& text = flags.options.their_text;
  text.encoding = absl::AsciiStrToLower(text.encoding);
  if (!text.encoding.empty() && !Recoder::knows(text.encoding))
    throw UsageError(fmt::format("--encoding: `{}` is not known; `iconv -l` lists the names", text.encoding));
  if (!flags.decimal.empty()) text.decimal = flags.decimal.front();
  try {
    const TimeReader check(flags.options.their_times);
  } catch (const std::invalid_argument& error) {
    throw UsageError(fmt::format("--time-zone or --time-format: {}", error.what()));
  }
}

/// A source may be new on one side.
void redirect_source(diff::BothSides<diff::SideInput>& inputs, const std::string& assignment) {
  const std::string name = assignment.substr(0, assignment.find('='));
  const auto has_it = [&](const diff::SideInput& side) {
    return side.plan && std::ranges::count(side.plan->sources, name, &SourcePlan::name) > 0;
  };
  if (std::ranges::none_of(inputs, has_it))
    throw UsageError(fmt::format("--source: no pipeline has a source `{}`", name));
  for (diff::SideInput& side : inputs) {
    if (has_it(side)) redirect_sources(*side.plan, {assignment});
  }
}

/// Returns whether the sides differ.
bool compare_and_report(DiffFlags& flags) {
  if (flags.sides[0] == "-" && flags.sides[1] == "-") throw UsageError("only one side can be standard input");
  diff::BothSides<diff::SideInput> inputs;
  Plan times_from;
  for (const std::size_t side : {diff::old_side, diff::new_side}) {
    inputs[side].name = flags.sides[side];
    if (absl::AsciiStrToLower(flags.sides[side]).ends_with(".toml") ||
        std::ranges::count(flags.pipelines, flags.sides[side]) > 0)
      inputs[side].plan = times_from = load_pipeline(flags.sides[side], flags.sources);
  }
  for (const std::string& assignment : flags.sources) redirect_source(inputs, assignment);
  diff::Selection& selection = flags.options.selection;
  selection.columns = read_column_pairs(flags.columns);
  std::tie(selection.from, selection.to) = read_time_range(times_from, flags.from, flags.to);
  if (!flags.tolerance.empty()) flags.options.tolerance = read_tolerance(flags.tolerance);
  read_spelling(flags);
  const diff::Findings findings = diff::compare_sides(std::move(inputs), flags.options);
  print_report(flags.json ? findings_json(findings) : findings_text(findings));
  return findings.differs();
}

/// As with diff(1), the status 1 means only that there are differences, so every failure gives 2.
void diff_command(DiffFlags& flags) {
  bool differs = false;
  try {
    differs = compare_and_report(flags);
  } catch (const UsageError&) {
    throw;
  } catch (const std::exception& error) {
    throw UsageError(fmt::format("error: {}", error.what()));
  }
  if (differs) throw CLI::RuntimeError(1);
}

void add_flags_for_other_engines(CLI::App& command, DiffFlags& flags) {
  diff::DiffOptions& options = flags.options;
  command.add_option("--id", options.selection.id, "The column with another engine's ids (default: id)")
      ->type_name("COLUMN");
  command
      .add_option("--column", flags.columns,
                  "Compare only such pairs, as in cnt_1h=card.n_1h or action=verdict")
      ->allow_extra_args(false)
      ->type_name("THEIRS=OURS");
  command.add_option("--time-zone", options.their_times.zone, "The zone of its times (default UTC)")
      ->type_name("ZONE");
  command.add_option("--time-format", options.their_times.format, "The format of its times, as a source's")
      ->type_name("FORMAT");
  command.add_option("--encoding", options.their_text.encoding, "The encoding of the files (default UTF-8)")
      ->type_name("NAME");
  command.add_option("--decimal", flags.decimal, "The decimal mark of a CSV file")
      ->check(CLI::IsMember({".", ","}))
      ->type_name("MARK");
}

}  // namespace

void add_diff(CLI::App& app) {
  const auto flags = std::make_shared<DiffFlags>();
  diff::DiffOptions& options = flags->options;
  constexpr int most_threads = 1024;
  constexpr int most_examples = 10'000;
  CLI::App* command =
      app.add_subcommand("diff", "Show which verdicts and values differ between two pipelines or outputs");
  command
      ->add_option("OLD", flags->sides[diff::old_side],
                   "A pipeline (.toml), its decisions, or another engine's output")
      ->required();
  command->add_option("NEW", flags->sides[diff::new_side], "Likewise")->required();
  add_source_flag(*command, flags->sources);
  // For the Python package, which passes a dict through a descriptor.
  command->add_option("--pipeline", flags->pipelines)->allow_extra_args(false)->group("");
  command->add_option("--trigger", options.trigger, "Compare only this trigger's decisions")
      ->type_name("NAME");
  command->add_option("--from", flags->from, "Compare only triggers at or after this time")
      ->type_name("TIME");
  command->add_option("--to", flags->to, "Compare only triggers before this time")->type_name("TIME");
  command
      ->add_option("--tolerance", flags->tolerance,
                   "How far numbers may differ, such as 0.005 or 0.1% (default: by rounding errors)")
      ->type_name("SIZE");
  command->add_option("--examples", options.most_examples, "Examples of each difference (default 3)")
      ->check(CLI::Range(0, most_examples));
  command->add_option("--threads", options.threads, "Worker threads of a replay (default: one for each core)")
      ->check(CLI::Range(1, most_threads));
  add_flags_for_other_engines(*command, *flags);
  add_json_flag(*command, flags->json);
  command->footer(
      "It exits with 0 if the decisions are the same, 1 if they differ, and 2 if it could not compare "
      "them.\n\n"
      "Example:\n"
      "  tidegate diff pipeline.toml changed.toml\n"
      "  tidegate diff job.csv out/decisions.jsonl --id txn --column action=verdict");
  command->callback([flags] { diff_command(*flags); });
}

}  // namespace tidegate::cli
