#include "plan/flat_plan.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/failure.hpp"
#include "plan/destinations.hpp"
#include "plan/finalize_plan.hpp"
#include "plan/pipeline_types.hpp"
#include "plan/topology.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {
namespace {

/// Gathers the columns of all that write to one output. Those with one name are one column.
class FlatTableBuilder {
 public:
  using Kind = ColumnType::Kind;
  using Origin = FlatOrigin::Kind;

  FlatTableBuilder(const Plan& plan, PipelineTypes& types) : plan_(plan), types_(types) {}

  FlatTable of_decisions(bool has_places) && {
    table_.origins.resize(plan_.triggers.size());
    // The columns of each kind stand together, whichever triggers have them.
    for (const auto step :
         {&FlatTableBuilder::add_identity, &FlatTableBuilder::add_event, &FlatTableBuilder::add_values,
          &FlatTableBuilder::add_statuses, &FlatTableBuilder::add_derived, &FlatTableBuilder::add_verdict}) {
      for (writer_ = 0; writer_ < plan_.triggers.size(); ++writer_) {
        if (plan_.triggers[writer_].has_output) (this->*step)(plan_.triggers[writer_]);
      }
    }
    for (writer_ = 0; plan_.outputs.names_version && writer_ < plan_.triggers.size(); ++writer_)
      add("version", ColumnType::of(Kind::varchar), {Origin::version});
    for (writer_ = 0; has_places && writer_ < plan_.triggers.size(); ++writer_) {
      add("$partition", ColumnType::of(Kind::bigint), {Origin::partition});
      add("$position", ColumnType::of(Kind::bigint), {Origin::position});
    }
    if (table_.row.children.empty()) throw Failure("a flat output needs a trigger whose decisions go to it");
    return finish();
  }

  FlatTable of_changes(std::size_t number) && {
    const FeaturePlan& feature = plan_.features[number];
    table_.origins.resize(1);
    const auto add_member = [&](const char* name, const ColumnType& type) {
      add(name, type, {Origin::member, 0, name});
    };
    add_member("op", ColumnType::of(Kind::varchar));
    add_member("key", ColumnType::of(Kind::varchar));
    if (!plan_.sources[feature.source].slice.empty()) add_member("slice", ColumnType::of(Kind::varchar));
    add_member("time", ColumnType::timestamp("UTC"));
    if (feature.tumble) add_member("window_start", ColumnType::timestamp("UTC"));
    add("partial", ColumnType::of(Kind::boolean), {Origin::partial});
    for (const ColumnType values = types_.values(number); const ColumnType& value : values.children)
      add(feature.name + "__" + value.name, value, {Origin::value, 0, value.name});
    return finish();
  }

 private:
  void add(const std::string& name, const ColumnType& type, FlatOrigin origin) {
    std::vector<ColumnType>& columns = table_.row.children;
    const auto column =
        static_cast<std::size_t>(std::ranges::find(columns, name, &ColumnType::name) - columns.begin());
    table_.row.add_member(name, type);
    std::vector<FlatOrigin>& origins = table_.origins[writer_];
    origins.resize(columns.size());
    if (origins[column].kind != Origin::none)
      throw Failure(fmt::format("a flat output would have two columns named `{}`; rename the need", name));
    origins[column] = std::move(origin);
  }

  FlatTable finish() {
    table_.row = table_.row.settled();
    for (std::vector<FlatOrigin>& origins : table_.origins) origins.resize(table_.row.children.size());
    return std::move(table_);
  }

  void add_identity(const TriggerPlan& trigger) {
    const bool has_nanos = plan_.sources[trigger.source].time_rules.unit == Duration{1};
    add("trigger", ColumnType::of(Kind::varchar), {Origin::trigger});
    add("id", ColumnType::of(Kind::varchar), {Origin::id});
    add("time", ColumnType::timestamp("UTC", has_nanos), {Origin::time});
    add("degraded", ColumnType::of(Kind::boolean), {Origin::degraded});
  }

  void add_event(const TriggerPlan& /*trigger*/) {
    for (const ColumnType event = types_.event(writer_); const ColumnType& field : event.children)
      add("event__" + field.name, field, {Origin::event, 0, field.name});
  }

  void add_values(const TriggerPlan& trigger) {
    const TriggerProgram program(plan_, trigger);
    for (std::size_t number = 0; number < trigger.needs.size(); ++number) {
      const NeedPlan& need = trigger.needs[number];
      const ColumnType values = types_.values(need.feature);
      const bool is_list = program.is_list[number];
      if (is_list && feature_layout(plan_, need.feature).is_whole_value) {
        add(need.name + "__values", ColumnType::list_of(values), {Origin::value, number});
        continue;
      }
      for (const ColumnType& value : values.children) {
        ColumnType type = is_list ? ColumnType::list_of(value) : value;
        // A default is written in the pipeline, where a time or a decimal can only be a text or a double.
        const bool takes_literals =
            type.kind == Kind::timestamp || type.kind == Kind::date || type.kind == Kind::decimal;
        if (!takes_literals) widen_to_hold(type, default_of(need, value.name));
        add(need.name + "__" + value.name, type, {Origin::value, number, value.name});
      }
    }
  }

  void add_statuses(const TriggerPlan& trigger) {
    for (std::size_t number = 0; number < trigger.needs.size(); ++number)
      add("status__" + trigger.needs[number].name, ColumnType::of(Kind::varchar), {Origin::status, number});
  }

  void add_derived(const TriggerPlan& trigger) {
    for (std::size_t number = 0; number < trigger.derive.size(); ++number)
      add("derived__" + trigger.derive[number].name, types_.derived(writer_, number),
          {Origin::derived, number});
  }

  void add_verdict(const TriggerPlan& trigger) {
    if (!has_verdicts(trigger)) return;
    add("verdict", ColumnType::of(Kind::varchar), {Origin::verdict});
    add("rules", ColumnType::list_of(ColumnType::of(Kind::varchar)), {Origin::rules});
  }

  const Plan& plan_;
  PipelineTypes& types_;
  FlatTable table_;
  std::size_t writer_ = 0;  ///< The trigger whose columns are being added.
};

}  // namespace

OutputFormat format_of(const Plan& plan, std::size_t output) {
  return output < plan.outputs.formats.size() ? plan.outputs.formats[output] : OutputFormat::jsonl;
}

std::vector<std::size_t> flat_outputs(const Plan& plan) {
  std::vector<std::size_t> outputs;
  for (const std::size_t output : {output::decisions, output::diverted}) {
    if (format_of(plan, output) != OutputFormat::jsonl) outputs.push_back(output);
  }
  for (const auto& table : plan.finalize) {
    if (table->is_parquet && table->output) outputs.push_back(*table->output);
  }
  return outputs;
}

std::vector<std::string> published_key_fields(const Plan& plan, std::size_t feature) {
  std::vector<std::string> fields = plan.features[feature].key;
  if (const std::string& slice = plan.sources[plan.features[feature].source].slice; !slice.empty())
    fields.insert(fields.begin(), slice);
  return fields;
}

const FlatTable* flat_table_of(const Plan& plan, std::size_t output) {
  return plan.flat && plan.flat->tables.contains(output) ? &plan.flat->tables.at(output) : nullptr;
}

FlatPlan plan_flat_outputs(const Plan& plan, InputTypes& inputs) {
  PipelineTypes types(plan, inputs);
  FlatPlan flat;
  for (const std::size_t output : flat_outputs(plan)) {
    FlatTableBuilder builder(plan, types);
    // A frame is put back in the order of its input, by the places of its triggers.
    flat.tables[output] =
        output < output::first_feature
            ? std::move(builder).of_decisions(format_of(plan, output) == OutputFormat::arrow)
            : std::move(builder).of_changes(output - output::first_feature);
  }
  return flat;
}

}  // namespace tidegate
