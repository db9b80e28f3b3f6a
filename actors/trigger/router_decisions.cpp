// How a router writes and counts the decisions of the triggers that have all their answers.
#include <algorithm>
#include <bit>

#include "actors/trigger/router.hpp"
#include "base/keys.hpp"

namespace tidegate {
namespace {

void count_outcomes(const DecisionBatch& decisions, Counters::Outcomes* counts) {
  const SelectionView rows = decisions.rows;
  for (const AnswerColumns& answers : decisions.answers) {
    // Counting runs of equal outcomes keeps each row from waiting for the last one's count.
    for (auto row = rows.begin(); row != rows.end();) {
      const AnswerOutcome outcome = answers.outcomes[*row];
      const auto end = std::find_if(row + 1, rows.end(), [&](std::uint32_t other) {
        return std::bit_cast<std::uint32_t>(answers.outcomes[other]) != std::bit_cast<std::uint32_t>(outcome);
      });
      const auto count = static_cast<std::uint64_t>(end - std::exchange(row, end));
      counts->statuses[static_cast<std::size_t>(outcome.status)] += count;
      counts->waits[static_cast<std::size_t>(outcome.wait)] += count;
    }
    ++counts;
  }
}

}  // namespace

void Router::write_decisions(ArrivalTime now) {
  if (deciding_ == nullptr) return;
  HeldBatch& held = *std::exchange(deciding_, nullptr);
  const TriggerBatch& batch = held.batch();

  const Duration waited = topology_.options.backfill ? Duration{0} : now - batch.read_at + batch.paused;
  TriggerState& trigger = triggers_[batch.trigger];
  // The rows lie a few apart in many columns, which the processor does not follow by itself.
  if (16 * decided_.size() >= held.size()) {
    for (const AnswerColumns& answers : held.answers()) {
      prefetch_all(answers.as_of);
      answers.values.prefetch();
    }
  }
  std::optional<Conclusions> concluded;
  if (!paused_ && trigger.decider->concludes(batch)) concluded = trigger.decider->conclude(held, decided_);
  const Conclusions* const conclusions = concluded ? &*concluded : nullptr;
  const auto output_at = [&](std::size_t at) {
    return output_of(held, decided_[at],
                     conclusions != nullptr ? conclusions->degraded[at] : held.slot(decided_[at]).degraded);
  };
  const bool may_differ = topology_.plan.triggers[batch.trigger].divert_degraded || !batch.marks.empty();
  std::size_t done = 0;
  while (done < decided_.size() && !paused_) {
    OutputBatch* const out = output_at(done);
    const bool is_silent = batch.marks_of(decided_[done]).is_silent;
    std::size_t end = may_differ ? done + 1 : decided_.size();
    while (end < decided_.size() && output_at(end) == out &&
           batch.marks_of(decided_[end]).is_silent == is_silent)
      ++end;
    DecisionBatch decisions{batch,       held.answers(), SelectionView(decided_).subspan(done, end - done),
                            waited,      wants_labels_,  replies_left_,
                            conclusions, done,           wants_json_};
    if (out != nullptr) {
      decisions.rows = decisions.rows.first(encode(decisions, *out));
      if (out == &outbox_.diverted) counters_.diverted += decisions.rows.size();
      counters_.decisions += decisions.rows.size();
      paused_ = out->lines().size() >= Span::full_batch_bytes;
    }
    if (!is_silent) count(decisions, now, held);
    release(held, decisions);
    done += decisions.rows.size();
  }
  for (; done < decided_.size(); ++done) ready_.emplace_back(batch.trigger, held.ticket(decided_[done]));
  decided_.clear();
}

std::size_t Router::encode(const DecisionBatch& decisions, OutputBatch& out) {
  DecisionEncoder& encoder =
      *triggers_[decisions.triggers.trigger].encoders[&out == &outbox_.diverted ? 1 : 0];
  const std::size_t count = encoder.encode(decisions, out);
  for (const DecisionEncoder::Misfit& misfit : encoder.misfits) {
    flaws_.report(decisions.triggers, misfit.row, misfit.text, outbox_.rejects);
    counters_.degraded += misfit.was_degraded ? 0 : 1;
  }
  encoder.misfits.clear();
  return count;
}

OutputBatch* Router::output_of(const HeldBatch& held, std::size_t index, bool is_degraded) {
  const TriggerPlan& plan = topology_.plan.triggers[held.batch().trigger];
  if (!plan.has_output || held.batch().marks_of(index).is_silent) return nullptr;
  return plan.divert_degraded && is_degraded ? &outbox_.diverted : &outbox_.decisions;
}

void Router::count(const DecisionBatch& decisions, ArrivalTime now, const HeldBatch& held) {
  const TriggerBatch& batch = held.batch();
  const SelectionView rows = decisions.rows;
  if (observe_) observe_(decisions);
  count_outcomes(decisions, counters_.needs.data() + held.first_need());
  const Conclusions* const conclusions = decisions.conclusions;
  const bool has_output = topology_.plan.triggers[batch.trigger].has_output;
  const bool corrects = has_output && !topology_.plan.outputs.corrections.empty();
  for (std::size_t at = 0; at < rows.size(); ++at) {
    const std::size_t concluded = decisions.first_conclusion + at;
    const bool is_degraded =
        conclusions != nullptr ? conclusions->degraded[concluded] : held.slot(rows[at]).degraded;
    counters_.degraded += has_output && is_degraded ? 1 : 0;
    if (metrics_) metrics_->decided(batch.trigger, is_degraded, now);
    if (corrects)
      add_releases(topology_, triggers_[batch.trigger].decider->program(), held, rows[at], outbox_.releases);
    if (conclusions == nullptr) continue;
    for (std::size_t rule = 0; rule < conclusions->rules.size(); ++rule) {
      if (conclusions->rules[rule].is_true(concluded))
        counters_.rules.add(topology_.first_rule[batch.trigger] + rule, 1);
    }
    if (const auto flaw = conclusions->flaws.find(concluded); flaw != conclusions->flaws.end())
      flaws_.report(batch, rows[at], flaw->second, outbox_.rejects);
  }
}

void Router::release(HeldBatch& held, const DecisionBatch& decisions) {
  const TriggerBatch& batch = held.batch();
  Ledger& ledger = triggers_[batch.trigger].queue.ledger;
  status_.decided += decisions.rows.size();
  if (!decided_events_.sources_of(batch.trigger).empty()) decided_events_.add(decisions);
  for (const std::uint32_t row : decisions.rows) {
    if (held.slot(row).keyed) outbox_.unholds.push_back({batch.trigger, hash_text(batch.key(row))});
    ledger.release({&held, row});
  }
}

void Router::resume(ArrivalTime now) {
  for (paused_ = false; !paused_ && !ready_.empty(); ready_.pop_front()) {
    const auto [trigger, ticket] = ready_.front();
    const Ledger::Entry entry = triggers_[trigger].queue.ledger.find(ticket, true);
    deciding_ = entry.batch;
    decided_.push_back(static_cast<std::uint32_t>(entry.index));
    write_decisions(now);
  }
}

}  // namespace tidegate
