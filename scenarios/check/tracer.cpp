#include "scenarios/check/tracer.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/field_reader.hpp"
#include "base/json_text.hpp"
#include "plan/derived_sources.hpp"

namespace tidegate {
namespace {

template <class Choice, class Names>
Choice choice_named(const Names& names, std::string_view json) {
  return static_cast<Choice>(std::ranges::find(names, scalar_text(json)) - names.begin());
}

/// The fields of one trigger's decisions.
struct Layout {
  struct Need {
    std::string name;
    FieldId wait;
    FieldId status;
  };

  std::size_t input = 0;
  FieldId slice = FieldId::none;
  std::vector<Need> needs;
};

Layout layout_of(const TriggerPlan& trigger, std::size_t input, FieldReader& fields) {
  Layout layout{input};
  for (const NeedPlan& need : trigger.needs) {
    if (layout.slice == FieldId::none && !need.slice.empty())
      layout.slice = fields.want("event." + need.slice);
    const std::string path = "features." + need.name;
    layout.needs.push_back({need.name, fields.want(path + ".wait"), fields.want(path + ".status")});
  }
  return layout;
}

}  // namespace

void Tracer::sample(const std::string& source, const std::string& slice, Trace::Sample sample) {
  const auto [place, is_new] = places_.try_emplace({source, slice}, trace_.watermarks.size());
  if (is_new) trace_.watermarks.push_back({source, slice});
  std::vector<Trace::Sample>& samples = trace_.watermarks[place->second].samples;
  if (samples.empty() || samples.back().watermark != sample.watermark) samples.push_back(sample);
}

void Tracer::sample_watermarks(const Node& node, ArrivalTime now) {
  const std::vector<SourcePlan>& sources = node.topology().plan.sources;
  for (std::size_t index = 0; index < sources.size(); ++index) {
    const SourceProgress& progress = node.feeder().sources()[index].progress;
    const std::string& name = sources[index].name;
    if (sources[index].slice.empty()) {
      sample(name, "", {now, progress.watermark({})});
      continue;
    }
    const Watermarks watermarks = progress.watermarks();
    const std::map<std::string, EventTime> in_order(watermarks.slices().begin(), watermarks.slices().end());
    for (const auto& known : in_order) sample(name, known.first, {now, progress.watermark(known.first)});
  }
}

void Tracer::add_triggers(const Scenario& scenario, const Logs& logs, const StoredFiles& files) {
  FieldReader fields;
  const FieldId name = fields.want("trigger");
  const FieldId id = fields.want("id");
  const FieldId partition = fields.want("partition");
  const FieldId position = fields.want("position");
  const FieldId degraded = fields.want("degraded");
  std::vector<std::map<std::string, Layout>> layouts;
  for (const Plan& plan : scenario.plans) {
    auto& by_name = layouts.emplace_back();
    for (const TriggerPlan& trigger : plan.triggers) {
      by_name[trigger.name] = layout_of(
          trigger, input_named(scenario, plan.sources[root_source(plan, trigger.source)].name), fields);
    }
  }
  for (const TriggerPlan& trigger : scenario.plans.back().triggers) {
    trace_.timeouts.push_back({trigger.name, trigger.timeout});
  }

  const auto number = [&](FieldId field) { return std::stoull(std::string(fields[field])); };
  for_each_decision(files, [&](std::string_view line, WriteOrigin origin) {
    ensure(fields.read(line) == nullptr, "a decision is not JSON");
    Trace::Trigger& trigger = trace_.triggers.emplace_back();
    trigger = {.name = unquote(fields[name]),
               .id = unquote(fields[id]),
               .release = origin.at,
               .degraded = fields[degraded] == "true"};
    const Layout& layout = layouts[origin.plan].at(trigger.name);
    if (!fields[layout.slice].empty()) trigger.slice = key_text(fields[layout.slice]);
    // A backfill reads records ahead of their arrival.
    trigger.arrival =
        std::min(origin.at, logs[layout.input].at(number(partition)).at(number(position) - 1).arrival);
    for (const Layout::Need& need : layout.needs) {
      trigger.needs.push_back({need.name, choice_named<Wait>(wait_names, fields[need.wait]),
                               choice_named<Status>(status_names, fields[need.status])});
    }
  });
}

}  // namespace tidegate
