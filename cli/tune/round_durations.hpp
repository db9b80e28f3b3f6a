#pragma once

#include <vector>

#include "cli/tune/tuning.hpp"

// Durations that a person would write in a pipeline.
namespace tidegate {

/// Rounds up by at most a tenth, and to whole milliseconds.
Duration round_up(Duration span);

/// The timeouts to try: a few round ones that span the measured waits, and the pipeline's own.
std::vector<Duration> choose_candidates(const Tuning& tuning);

}  // namespace tidegate
