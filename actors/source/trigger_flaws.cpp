#include "actors/source/trigger_flaws.hpp"

#include <fmt/core.h>

#include "actors/source/field_computer.hpp"
#include "plan/computed_fields.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {

TriggerFlaws::TriggerFlaws(const Plan& plan, const TriggerPlan& trigger, Expressions& expressions)
    : trigger_(trigger), expressions_(expressions), where_(expressions.want_filter(trigger.where)) {
  const SourcePlan& source = plan.sources[trigger.source];
  const auto want = [&](const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      if (expression_of(source, name)) fields_.push_back(expressions.projection().want(name));
    }
  };
  want({trigger.id, source.time, source.slice});
  want(trigger.key);
  for (const Condition& condition : trigger.where) want({condition.field});
  for (const NeedPlan& need : trigger.needs) {
    if (is_deferred(need)) continue;
    want(need.key);
    want({need.slice});
    want(need.match.trigger_fields);
  }
  if (!source.computed.empty()) want(TriggerProgram(plan, trigger).fields);
  can_doubt_ = source.from || !fields_.empty();
}

bool TriggerFlaws::is_doubted(const SourceBatch& batch, std::size_t row) const {
  return batch.records.frames[row].is_degraded ||
         (batch.flags[row].may_be_flawed && find_flaw(batch.records, fields_, row) != nullptr);
}

bool TriggerFlaws::is_flawed(const SourceBatch& batch, KeyId key, std::size_t row) const {
  return find_flaw(batch.records, expressions_.fields_of(key), row) != nullptr;
}

std::string TriggerFlaws::describe(const SourceBatch& batch, std::size_t row) const {
  if (const std::string* flaw = expressions_.find_excluding_flaw(batch, where_, row))
    return fmt::format("{}, so it does not pass the `where` of trigger `{}`", *flaw, trigger_.name);
  const std::string* flaw =
      filter_column(batch, where_)[row] ? find_flaw(batch.records, fields_, row) : nullptr;
  return flaw != nullptr ? fmt::format("{}, so its decision by `{}` is degraded", *flaw, trigger_.name) : "";
}

}  // namespace tidegate
