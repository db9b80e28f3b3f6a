#include "cli/diff/compare_sides.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <memory>
#include <set>
#include <utility>
#include <vector>

#include "base/failure.hpp"
#include "base/temporary_folder.hpp"
#include "cli/diff/comparison.hpp"
#include "cli/diff/result_file.hpp"
#include "cli/diff/row_store.hpp"
#include "cli/diff/trial_replay.hpp"
#include "connectors/file/input_file.hpp"
#include "connectors/file/path_patterns.hpp"

namespace tidegate::diff {
namespace {

using Reading = RowMaker::Reading;

/// A folder that `--out` has written stands for its decisions.
std::vector<std::string> patterns_of(const std::string& argument) {
  if (!status_of(argument)) return {argument};
  std::vector<std::string> patterns;
  for (const char* name : {"/decisions.jsonl", "/diverted.jsonl"}) {
    if (status_of(argument + name)) patterns.push_back(escape_pattern(argument + name));
  }
  if (patterns.empty()) patterns.push_back(escape_pattern(argument));
  return patterns;
}

/// Brings both sides into one catalog and one store. The side whose columns stand for the other's comes last.
class Sides {
 public:
  Sides(BothSides<SideInput> inputs, const DiffOptions& options)
      : inputs_(std::move(inputs)), options_(options), catalog_(options.trigger) {
    for (const std::size_t side : {old_side, new_side}) open(side);
    choose_their_side();
    if (inputs_[old_side].plan && inputs_[new_side].plan) {
      catalog_.check_selection();
      check_shared_inputs(*inputs_[old_side].plan, *inputs_[new_side].plan);
    }
    const std::size_t last = their_side_.value_or(new_side);
    load(1 - last, Reading::ours);
    if (their_side_) {
      catalog_.check_selection();
      for (const ColumnPair& pair : options_.selection.columns) catalog_.check_column(pair.ours, 1 - last);
    }
    load(last, is_foreign_[last] ? Reading::foreign : their_side_ ? Reading::renamed : Reading::ours);
    catalog_.check_selection();
    if (inputs_[old_side].plan && inputs_[new_side].plan)
      warn_of_changed_inputs(*inputs_[old_side].plan, *inputs_[new_side].plan, results_);
  }

  Findings compare() && {
    const bool is_spelled_freely = is_foreign_[old_side] || is_foreign_[new_side];
    const ValueMatcher matcher(options_.tolerance,
                               is_spelled_freely ? std::optional(options_.their_times) : std::nullopt);
    std::vector<Comparison> comparisons;
    comparisons.reserve(catalog_.triggers.size());
    for (const TriggerColumns& trigger : catalog_.triggers)
      comparisons.emplace_back(trigger, matcher, Comparison::Options{their_side_, options_.most_examples});
    std::move(store_).for_each_id([&](BothSides<std::vector<Row>> rows) {
      const std::size_t trigger = rows[rows[old_side].empty() ? new_side : old_side].front().trigger;
      comparisons[trigger].add(std::move(rows));
    });
    for (Comparison& comparison : comparisons) findings_.triggers.push_back(std::move(comparison).finish());
    std::ranges::sort(findings_.triggers, {}, &TriggerFindings::name);
    return std::move(findings_);
  }

 private:
  void open(std::size_t side) {
    SideInput& input = inputs_[side];
    findings_.sides[side].name = input.name;
    if (input.plan) return enter_triggers(*input.plan, side);
    SourcePlan source{.name = side == old_side ? "OLD" : "NEW",
                      .paths = patterns_of(input.name),
                      .text = options_.their_text,
                      .fields = {{options_.selection.id, NamedField::Use::key}}};
    // A CSV file's header is the first line that names a source's time, so a title may stand above it.
    source.time = options_.selection.id;
    for (const ColumnPair& pair : options_.selection.columns) source.fields.push_back({pair.theirs});
    files_[side] = std::make_unique<ResultFile>(std::move(source));
    is_foreign_[side] = !files_[side]->first().empty() && !is_decision(files_[side]->first());
  }

  void enter_triggers(Plan& plan, std::size_t side) {
    for (TriggerPlan& trigger : plan.triggers) {
      trigger.has_output |= trigger.name == options_.trigger;
      const auto number = trigger.has_output ? catalog_.add(trigger.name) : std::nullopt;
      if (!number) continue;
      std::set<std::string>& names = catalog_.triggers[*number].rule_names[side].emplace();
      for (const Rule& rule : trigger.rules) names.insert(rule.name);
    }
  }

  void choose_their_side() {
    const auto is_empty = [&](std::size_t side) { return files_[side] && files_[side]->first().empty(); };
    if (is_foreign_[old_side] && is_foreign_[new_side]) {
      throw UsageError(fmt::format(
          "neither {} nor {} holds decisions; one side must be a pipeline (.toml) or its decisions",
          inputs_[old_side].name, inputs_[new_side].name));
    }
    if (is_foreign_[old_side] || is_foreign_[new_side]) {
      their_side_ = is_foreign_[old_side] ? old_side : new_side;
    } else if (!options_.selection.columns.empty()) {
      their_side_ = is_empty(new_side) ? new_side : old_side;
    }
    const bool could_be_foreign =
        is_foreign_[old_side] || is_foreign_[new_side] || is_empty(old_side) || is_empty(new_side);
    if (!could_be_foreign && options_.selection.id != Selection{}.id)
      throw UsageError(
          "--id is for another engine's output; decisions are matched by their trigger and `id`");
  }

  /// The folder goes as soon as the file is open, so that a signal leaves nothing behind.
  void replay_side(const Plan& plan, std::size_t side) {
    const TemporaryFolder folder("diff");
    const std::string path = folder.path() + "/decisions.jsonl";
    results_[side] = replay_into(
        plan, path,
        {.threads = options_.threads, .from = options_.selection.from, .to = options_.selection.to});
    files_[side] =
        std::make_unique<ResultFile>(SourcePlan{.name = plan.file, .paths = {escape_pattern(path)}});
  }

  void load(std::size_t side, Reading reading) {
    if (inputs_[side].plan) replay_side(*inputs_[side].plan, side);
    const bool is_theirs = reading == Reading::foreign;
    RowMaker maker(catalog_, options_.selection, side, reading,
                   is_theirs ? options_.their_times : TimeRules{});
    SideFindings& found = findings_.sides[side];
    const std::unique_ptr<ResultFile> file = std::move(files_[side]);
    file->for_each([&](const ResultFile::Record& record) {
      RowMaker::Made made =
          record.fault.empty() ? maker.make(record.json) : RowMaker::Made{.fault = std::string(record.fault)};
      if (!made.fault.empty() && ++found.unusable <= options_.most_examples)
        found.faults.push_back(fmt::format("{}: {}", file->place_of(record), made.fault));
      if (!made.row) return;
      // Their rows keep their order, in a partition that no decision has.
      if (is_theirs) made.row->partition = -1;
      ++found.rows;
      store_.add(side, *made.row);
    });
    maker.check_names(found.name);
    found.unmatched_columns = maker.unmatched_names();
  }

  BothSides<SideInput> inputs_;
  const DiffOptions& options_;
  Catalog catalog_;
  RowStore store_;
  BothSides<std::unique_ptr<ResultFile>> files_;
  BothSides<bool> is_foreign_{};
  BothSides<RunResult> results_;
  std::optional<std::size_t> their_side_;
  Findings findings_;
};

}  // namespace

Findings compare_sides(BothSides<SideInput> inputs, const DiffOptions& options) {
  return Sides(std::move(inputs), options).compare();
}

}  // namespace tidegate::diff
