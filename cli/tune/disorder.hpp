#pragma once

#include "cli/tune/tuning.hpp"

namespace tidegate {

/// Reads a source to its end, and fills in `records`, `watermark_records` and `disorder`.
Tuning::Source measure_disorder(const Plan& plan, std::size_t source);

}  // namespace tidegate
