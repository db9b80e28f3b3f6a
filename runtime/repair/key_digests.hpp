#pragma once

#include <cstdint>

#include "base/text_map.hpp"
#include "storage/history/history.hpp"

namespace tidegate {

/// Returns a checksum for each key, over the changes to its rows after `horizon`, which pruning cannot have
/// touched. A version that no read can see adds nothing. Reading the key at each of its times would find the
/// same differences, but cost the square of its rows.
TextMap<std::uint64_t> key_digests(const Topology& topology, std::size_t feature, const History& history,
                                   EventTime horizon);

}  // namespace tidegate
