#include "formats/decision_encoder.hpp"

#include <array>

#include "base/cells.hpp"

namespace tidegate {

OutputBatch::Label DecisionBatch::label(std::size_t row, OutputBatch& out) const {
  OutputBatch::Label label{.key = out.keep(triggers.key(row)),
                           .id = out.keep(triggers.id(row)),
                           .time = triggers.times[row],
                           .trigger = static_cast<std::uint32_t>(triggers.trigger),
                           .partition = static_cast<std::uint32_t>(triggers.partition),
                           .position = triggers.positions[row],
                           .waited = waited};
  label.has_slice = !triggers.slices.empty();
  if (label.has_slice) label.slice = out.keep(triggers.bytes[triggers.slices[row]]);
  if (conclusions != nullptr && !conclusions->rules.empty()) {
    Bytes cells;
    append_row(cells, triggers.fields, row);
    label.fields = out.keep(cells.view());
  }
  // How much each way for a wait to end says about why a trigger was released, in the order of Wait.
  static constexpr std::array<int, wait_names.size()> telling{1, 3, 2, 4, 6, 5, 0};
  for (std::size_t need = 0; need < answers.size(); ++need) {
    const Wait wait = answers[need].outcomes[row].wait;
    if (telling[static_cast<std::size_t>(wait)] <= telling[static_cast<std::size_t>(label.wait)]) continue;
    label.wait = wait;
    label.need = static_cast<std::uint16_t>(need);
  }
  return label;
}

}  // namespace tidegate
