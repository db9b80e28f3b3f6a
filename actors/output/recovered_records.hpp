#pragma once

#include <string_view>

#include "messages/output_batch.hpp"

namespace tidegate {

// A state holds records that wait for a topic, a store or a pipe as their lines alone. This is where recovery
// gets their labels back, as far as topics and stores need them.

/// Throws a Failure unless they are whole lines of this output.
OutputBatch recover_records(std::size_t output, std::string_view lines);

/// A decision's line does not show its key, so for a topic it is saved behind that key and a tab.
std::size_t saved_size(const OutputBatch& records, std::size_t record);
Bytes saved_for_topic(const OutputBatch& records);
OutputBatch recover_for_topic(std::size_t output, std::string_view saved);

}  // namespace tidegate
