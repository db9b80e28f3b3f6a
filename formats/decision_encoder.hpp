#pragma once

#include <functional>
#include <memory>
#include <span>

#include "messages/answers.hpp"
#include "messages/conclusions.hpp"
#include "messages/output_batch.hpp"
#include "messages/triggers.hpp"

namespace tidegate {

/// Triggers that are decided, by column.
struct DecisionBatch {
  const TriggerBatch& triggers;
  std::span<const AnswerColumns> answers;  ///< For each need, with a row for each trigger.
  SelectionView rows;                      ///< Those that are decided.
  Duration waited{0};
  bool wants_labels = true;
  std::size_t following = 0;  ///< About how many more will go to the same records.

  const Conclusions* conclusions = nullptr;  ///< Null if the answers are all there is to these decisions.
  std::size_t first_conclusion = 0;          ///< The row of `conclusions` that goes with the first of `rows`.

  bool wants_json = false;  ///< The records of a flat output need `OutputBatch::as_json`.

  /// For the record of one of the rows. Its texts are kept in `out`.
  OutputBatch::Label label(std::size_t row, OutputBatch& out) const;
};

using DecisionObserver = std::function<void(const DecisionBatch&)>;

/// Writes the decisions of one of the pipeline's triggers in one format. One thread uses it at a time.
class DecisionEncoder {
 public:
  virtual ~DecisionEncoder() = default;
  /// Appends the first of the decisions, until the lines of `out` are `Span::full_batch_bytes` long. Returns
  /// how many, which is at least one.
  virtual std::size_t encode(const DecisionBatch& decisions, OutputBatch& out) = 0;

  /// A value that did not fit its column.
  struct Misfit {
    std::size_t row;
    std::string text;
    bool was_degraded;  ///< Its decision was so before that.
  };
  std::vector<Misfit> misfits;  ///< The caller takes them after each `encode`.
};

/// One line of JSON for each decision. The topology must outlive the result.
std::unique_ptr<DecisionEncoder> make_json_encoder(const Topology& topology, std::size_t trigger);

}  // namespace tidegate
