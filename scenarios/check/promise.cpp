#include "scenarios/check/promise.hpp"

#include <absl/container/btree_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/failure.hpp"
#include "base/field_reader.hpp"
#include "plan/fingerprint.hpp"
#include "runtime/checkpoint/past_run.hpp"
#include "scenarios/check/corrections.hpp"
#include "scenarios/check/landed_rows.hpp"
#include "scenarios/check/markers.hpp"
#include "scenarios/world/simulation.hpp"
#include "storage/history/partial_mark.hpp"

namespace tidegate {
namespace {

using Violation = std::optional<std::string>;
using LineViews = std::vector<std::string_view>;

/// The trigger, partition and position, as JSON.
using TriggerName = std::tuple<std::string_view, std::string_view, std::string_view>;

std::string describe(const TriggerName& name) {
  return fmt::format("the trigger {} at partition {}, position {},", std::get<0>(name), std::get<1>(name),
                     std::get<2>(name));
}

class DecisionReader {
 public:
  explicit DecisionReader(const std::vector<Plan>& plans) {
    std::map<std::string, std::vector<Lookup>> names;
    for (const Plan& plan : plans) {
      for (const TriggerPlan& trigger : plan.triggers) {
        if (plan.sources[trigger.source].from) on_derived_source_.insert(json_string(trigger.name));
        for (const NeedPlan& need : trigger.needs) {
          names[need.name].push_back({json_string(trigger.name),
                                      plan.sources[plan.features[need.feature].source].name,
                                      fields_.want("event." + need.slice)});
        }
      }
    }
    for (const auto& [name, lookups] : names) {
      const std::string path = "features." + name;
      needs_.push_back(
          {name, fields_.want(path), fields_.want(path + ".wait"), fields_.want(path + ".status"), lookups});
    }
  }

  TriggerName read(std::string_view line) {
    ensure(fields_.read(line) == nullptr, "a decision is not JSON");
    return {fields_[name_[0]], fields_[name_[1]], fields_[name_[2]]};
  }

  EventTime time() const { return times_.read(scalar_text(fields_[time_])).value_or(EventTime{}); }

  /// Compares the last line read with the one that `backfill` read last.
  Violation compare(const DecisionReader& backfill, bool was_redeployed,
                    const RepairedScope& repaired) const {
    const auto differs = [&](std::string_view what, FieldId field) -> Violation {
      if (fields_[field] == backfill.fields_[field]) return std::nullopt;
      return fmt::format("has `{}` {} where the backfill has {}", what, fields_[field],
                         backfill.fields_[field]);
    };
    // A held trigger keeps its id, and pruned history stays pruned, whatever a new pipeline says.
    if (auto violation = was_redeployed ? std::nullopt : differs("id", id_)) return violation;
    // Such an event holds what another trigger derived, perhaps from answers that timed out.
    const bool is_event_in_doubt =
        fields_[degraded_] == "true" && on_derived_source_.contains(fields_[name_[0]]);
    if (auto violation = is_event_in_doubt ? std::nullopt : differs("event", event_)) return violation;
    const auto is_alike = [&](const Need& need) {
      return fields_[need.answer] == backfill.fields_[need.answer];
    };
    if (!is_event_in_doubt && std::ranges::all_of(needs_, is_alike)) {
      for (const auto& [name, field] : conclusions_) {
        if (auto violation = differs(name, field)) return violation;
      }
    }
    for (const Need& need : needs_) {
      const bool is_expired = fields_[need.status] == R"("expired")";
      // A held trigger also keeps an event that was in doubt, though a rebuild makes that event again.
      const bool counts_old_event = !on_derived_source_.empty() && fields_[need.status] == R"("partial")";
      if ((is_expired || counts_old_event) && was_redeployed) continue;
      const auto is_repaired = [&](const Lookup& lookup) {
        return lookup.trigger == fields_[name_[0]] && repaired.covers(lookup.source, fields_[lookup.slice]);
      };
      if (std::ranges::any_of(need.lookups, is_repaired)) continue;
      if (fields_[need.wait] != R"("complete")" && backfill.fields_[need.wait] != R"("none")") continue;
      if (auto violation = differs(need.name, need.answer)) return violation;
    }
    return std::nullopt;
  }

 private:
  /// The source and slice that one trigger's need of this name reads.
  struct Lookup {
    std::string trigger;  ///< As JSON.
    std::string source;
    FieldId slice;
  };
  struct Need {
    std::string name;
    FieldId answer;
    FieldId wait;
    FieldId status;
    std::vector<Lookup> lookups;
  };

  FieldReader fields_;
  std::vector<FieldId> name_ = fields_.want_all({"trigger", "partition", "position"});
  TimeReader times_{{}};
  FieldId time_ = fields_.want("time");
  FieldId id_ = fields_.want("id");
  FieldId event_ = fields_.want("event");
  FieldId degraded_ = fields_.want("degraded");
  std::set<std::string, std::less<>> on_derived_source_;  ///< The names of such triggers, as JSON.
  std::map<std::string_view, FieldId> conclusions_{{"derived", fields_.want("derived")},
                                                   {"rules", fields_.want("rules")},
                                                   {"verdict", fields_.want("verdict")}};
  std::vector<Need> needs_;
};

Violation compare_decisions(const std::vector<Plan>& plans, const StoredFiles& written,
                            const std::vector<StoredFiles>& backfills, const RepairedScope& repaired,
                            const ErasedScope& erased) {
  struct Expected {
    LineViews by_plan;
    LineViews erased_by_plan;
    bool decided = false;
  };
  DecisionReader live(plans);
  DecisionReader reference(plans);
  absl::btree_map<TriggerName, Expected> expected;
  for (std::size_t plan = 0; plan < backfills.size(); ++plan) {
    for_each_decision(backfills[plan], [&](std::string_view line, WriteOrigin /*origin*/) {
      LineViews& lines = expected[reference.read(line)].by_plan;
      lines.resize(backfills.size());
      lines[plan] = line;
    });
    if (erased.backfills.empty()) continue;
    for_each_decision(erased.backfills[plan], [&](std::string_view line, WriteOrigin /*origin*/) {
      LineViews& lines = expected[reference.read(line)].erased_by_plan;
      lines.resize(backfills.size());
      lines[plan] = line;
    });
  }

  Violation violation;
  for_each_decision(written, [&](std::string_view line, WriteOrigin origin) {
    if (violation) return;
    const TriggerName name = live.read(line);
    const auto found = expected.find(name);
    if (found == expected.end()) {
      violation = "was decided, and the backfill has no such trigger";
    } else if (std::exchange(found->second.decided, true)) {
      violation = "was decided twice";
    } else if (origin.at < erased.began || live.time() > erased.until) {
      const LineViews& lines =
          origin.at < erased.began ? found->second.by_plan : found->second.erased_by_plan;
      if (origin.plan >= lines.size() || lines[origin.plan].empty()) return;
      reference.read(lines[origin.plan]);
      violation = live.compare(reference, origin.plan > 0, repaired);
    }
    if (violation) violation = describe(name) + ' ' + *violation;
  });
  if (violation) return violation;
  for (const auto& [name, trigger] : expected) {
    // If a redeployment adds or removes a trigger, its record may have been read under the plan in which it
    // is none.
    if (!trigger.decided && std::ranges::none_of(trigger.by_plan, &std::string_view::empty))
      return describe(name) + " was never decided";
  }
  return std::nullopt;
}

/// Order is promised within a slice of a published feature, and within a partition elsewhere.
LineViews comparable_lines(const Plan& plan, const StoredFiles& files, const std::string& output,
                           const RepairedScope& repaired) {
  const auto published = std::ranges::find_if(
      plan.features, [&](const FeaturePlan& feature) { return "feature-" + feature.name == output; });
  FieldReader fields;
  std::vector<FieldId> ids = fields.want_all({"$watermark", "slice", "source", "partition", "trigger"});
  FieldId slice_before = FieldId::none;
  if (published != plan.features.end() && published->publish &&
      published->publish->format != PublishFormat::changes) {
    const std::string& slice = plan.sources[published->source].slice;
    ids = {ids[0], fields.want(published->publish->format == PublishFormat::flat ? slice : "after." + slice),
           FieldId::none, FieldId::none, FieldId::none};
    slice_before = fields.want("before." + slice);
  }
  std::map<std::array<std::string_view, 3>, LineViews> groups;
  for_each_line(files, output, [&](std::string_view line, WriteOrigin /*origin*/) {
    ensure(fields.read(line) == nullptr, "an output's line is not JSON");
    const std::string_view slice = fields[fields[ids[1]].empty() ? slice_before : ids[1]];
    const bool is_repaired = published != plan.features.end()
                                 ? repaired.covers(plan.sources[published->source].name, slice)
                                 : repaired.ahead_of_clock.contains(scalar_text(fields[ids[2]]));
    // What a router rejects depends on answers that need not be `complete`.
    if (fields[ids[0]].empty() && fields[ids[4]].empty() && !is_repaired)
      groups[{slice, fields[ids[2]], fields[ids[3]]}].push_back(line);
  });
  LineViews all;
  for (const auto& [group, lines] : groups) all.insert(all.end(), lines.begin(), lines.end());
  return all;
}

/// A published total that counts the row of a trigger that timed out says so. That changes its key's lines.
void drop_partial_keys(LineViews& actual, LineViews& expected) {
  FieldReader fields;
  const std::vector<FieldId> ids = fields.want_all({"slice", "key"});
  const auto key_of = [&](std::string_view line) {
    ensure(fields.read(line) == nullptr, "an output's line is not JSON");
    return std::pair(fields[ids[0]], fields[ids[1]]);
  };
  std::set<std::pair<std::string_view, std::string_view>> partial;
  for (const std::string_view line : actual) {
    if (line.find(partial_mark) != std::string_view::npos) partial.insert(key_of(line));
  }
  for (LineViews* lines : {&actual, &expected})
    std::erase_if(*lines, [&](std::string_view line) { return partial.contains(key_of(line)); });
}

/// Such a feature is published again from its start.
bool is_redefined(const std::vector<Plan>& plans, const std::string& output) {
  std::set<std::string> definitions;
  for (const Plan& plan : plans) {
    for (std::size_t feature = 0; plans.size() > 1 && feature < plan.features.size(); ++feature) {
      if ("feature-" + plan.features[feature].name == output)
        definitions.insert(fingerprints_of(plan).features[feature]);
    }
  }
  return definitions.size() > 1;
}

bool has_derived_source(const Plan& plan) {
  return std::ranges::any_of(plan.sources, [](const SourcePlan& source) { return source.from.has_value(); });
}

/// What `replay --as-run` would read from the run's state.
std::shared_ptr<const PastRun> past_run_of(const Plan& plan, const SimulatedRun& run) {
  const auto past = std::make_shared<PastRun>();
  for (const SourcePlan& source : plan.sources) past->sources[source.name];
  for (const Node* node : run.nodes()) past->add(plan, *node->saved_state());
  return past;
}

Violation compare_lines(const std::vector<Plan>& plans, const std::string& output, const StoredFiles& written,
                        const std::vector<StoredFiles>& backfills, const RepairedScope& repaired) {
  LineViews expected = comparable_lines(plans.front(), backfills.front(), output, repaired);
  // Where a redeployment changes an output, neither backfill says what it should hold.
  for (std::size_t plan = 1; plan < backfills.size(); ++plan) {
    if (comparable_lines(plans.front(), backfills[plan], output, repaired) != expected) return std::nullopt;
  }
  LineViews actual = comparable_lines(plans.front(), written, output, repaired);
  if (has_derived_source(plans.front())) drop_partial_keys(actual, expected);
  const auto [found, wanted] = std::ranges::mismatch(actual, expected);
  if (found == actual.end() && wanted == expected.end()) return std::nullopt;
  return fmt::format("`{}` has {} where the backfill has {}", output,
                     found == actual.end() ? "no more" : *found,
                     wanted == expected.end() ? "no more" : *wanted);
}

}  // namespace

Violation compare_outputs(const std::vector<Plan>& plans, const StoredFiles& written,
                          const std::vector<StoredFiles>& backfills, const RepairedScope& repaired,
                          const ErasedScope& erased) {
  for (const auto& [name, file] : written) {
    if (file.was_rewritten)
      return fmt::format("a line that was written to `{}` was removed or changed", name);
  }
  if (Violation violation = compare_decisions(plans, written, backfills, repaired, erased)) return violation;
  const bool is_erased = erased.began.finite();
  if (plans.size() == 1 && repaired.slices.empty() && !is_erased &&
      !plans.front().outputs.corrections.empty()) {
    if (Violation violation = compare_corrections(plans.front(), written, backfills.front()))
      return violation;
  }
  if (Violation violation = plans.size() == 1 ? find_early_marker(plans.front(), written) : Violation())
    return violation;
  for (const auto& table : plans.front().finalize) {
    if (!table->land || plans.size() > 1) continue;
    const std::string& source = plans.front().sources[*table->land].name;
    const auto is_exempt = [&](std::string_view slice) {
      return is_erased || repaired.covers(source, slice);
    };
    if (Violation violation =
            compare_landed_rows(plans.front(), *table, written, backfills.front(), is_exempt))
      return violation;
  }
  std::set<std::string> outputs;
  for (const auto& [path, file] : backfills.front()) {
    // What a table reports depends on when its commits fall.
    if (!path.starts_with("finalize-")) outputs.insert(path.substr(0, path.find('/')));
  }
  for (const std::string& name : outputs) {
    // Alerts depend on when records arrived, which a backfill does not see.
    if (name == "decisions" || name == "diverted" || name == "corrections" || name == "alerts") continue;
    if (name.starts_with("feature-") && (is_erased || is_redefined(plans, name))) continue;
    if (Violation violation = compare_lines(plans, name, written, backfills, repaired)) return violation;
  }
  return std::nullopt;
}

Violation find_violation(const Scenario& scenario, const Logs& logs, const SimulatedRun& run) {
  const StoredFiles& written = run.files();
  RepairedScope repaired;
  FieldReader fields;
  const std::vector<FieldId> ids = fields.want_all({"source", "reason"});
  for_each_line(written, "rejects", [&](std::string_view line, WriteOrigin /*origin*/) {
    if (fields.read(line) == nullptr && fields[ids[1]].find(") ahead of the clock") != std::string_view::npos)
      repaired.ahead_of_clock.emplace(scalar_text(fields[ids[0]]));
  });
  for (const ScriptedRepair& repair : scenario.repairs) {
    if (!repair.request.files.empty() || repaired.ahead_of_clock.contains(repair.request.source))
      repaired.slices.push_back({repair.request.source, repair.request.slice});
  }
  // Whether a record is too far ahead depends on when it is read, so such a run is outside the promise,
  // unless the scenario repairs that source.
  for (const std::string& source : repaired.ahead_of_clock) {
    if (std::ranges::count(repaired.slices, source, &RepairedScope::Slice::source) == 0)
      return "nothing is promised, since the clock rejected a record under `max_ahead`";
  }
  std::vector<StoredFiles> backfills;
  ErasedScope erased{run.erasures().first_began};
  for (const Plan& plan : scenario.plans) {
    const std::shared_ptr<const PastRun> as_run = scenario.keeps_max_delay ? nullptr : past_run_of(plan, run);
    backfills.push_back(backfill(scenario, plan, logs, run.now(), as_run));
    // A value that was derived from an erased row stays in the rows of other keys.
    if (!erased.began.finite() || has_derived_source(plan)) continue;
    erased.until = run.erasures().all.until();
    erased.backfills.push_back(backfill(scenario, plan, logs, run.now(), as_run, run.erasures().all));
  }
  if (erased.backfills.size() < backfills.size()) erased = {erased.began};
  return compare_outputs(scenario.plans, written, backfills, repaired, erased);
}

}  // namespace tidegate
