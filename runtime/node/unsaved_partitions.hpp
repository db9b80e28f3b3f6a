#pragma once

#include <map>
#include <memory>
#include <span>

#include "actors/gate.hpp"
#include "connectors/source_reader.hpp"

namespace tidegate {

/// Files are numbered as they appear, so a restored backup, which finds them all at once, may number them
/// otherwise than its outputs do. This knows each by a record that the outputs quote, and orders `readers`
/// as they were. They are the source's new partitions, from `first` on. `probes` read the same files, and are
/// used up. Returns `unsaved` by today's numbers, without those whose files are gone.
std::map<std::size_t, UnsavedPartition> match_unsaved_partitions(
    const SourcePlan& source, std::map<std::size_t, UnsavedPartition> unsaved, std::size_t first,
    std::span<std::unique_ptr<PartitionReader>> readers, std::span<std::unique_ptr<PartitionReader>> probes);

}  // namespace tidegate
