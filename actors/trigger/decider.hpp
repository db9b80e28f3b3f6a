#pragma once

#include "actors/trigger/held_batch.hpp"
#include "base/field_reader.hpp"
#include "messages/conclusions.hpp"
#include "plan/trigger_program.hpp"

namespace tidegate {

struct RuleInfo;

/// Draws the conclusions of one of the pipeline's triggers from its answers: derived values, rules, and what
/// the decision shows of its event. One thread uses it at a time.
class Decider {
 public:
  /// The topology must outlive it.
  Decider(const Topology& topology, std::size_t trigger);

  const TriggerProgram& program() const { return program_; }
  /// Whether the batch's decisions are more than their events and answers.
  bool concludes(const TriggerBatch& batch) const { return concludes_ || !batch.marks.empty(); }
  /// The result has a row for each of `rows`.
  Conclusions conclude(const HeldBatch& held, SelectionView rows);
  /// Each rule, with the values that it reads of this trigger. Some needs may be without an answer.
  std::vector<RuleInfo> explain(const HeldBatch& held, std::uint32_t index) const;

 private:
  Conclusions evaluate(const HeldBatch& held, SelectionView rows) const;
  void add_event(const TriggerBatch& batch, std::size_t row, TextColumn& events);

  struct ShownField {
    std::string label;  ///< The JSON that goes before its value.
    FieldId field;
    std::size_t column;  ///< Among the batch's fields, or past them.
  };

  const TriggerPlan& plan_;
  TriggerProgram program_;
  bool concludes_;
  FieldReader event_;
  std::vector<ShownField> shown_;
};

}  // namespace tidegate
