#pragma once

#include <memory>
#include <vector>

#include "actors/gate.hpp"
#include "runtime/outputs/disk.hpp"
#include "runtime/state/manifest.hpp"

namespace tidegate {

/// Opens the pipeline's outputs, by output number; null for one that goes to no file. Without a checkpoint
/// files start empty. With one, the lines past it tell `start` what was already released, so that it is not
/// released again, and a torn end is cut off. Throws a Failure if those lines are gone, unless `allow_loss`.
/// Corrections that `state` holds and their file lacks are written.
std::vector<std::unique_ptr<OutputFile>> open_outputs(const Plan& plan, Disk& disk, const Manifest* saved,
                                                      bool allow_loss, GateStart& start,
                                                      const SavedState* state);

/// The same for one file of a partitioned output, from an offset on. Call it before `open_outputs`.
void recover_lines(const Plan& plan, std::size_t output, OutputFile& file, const std::string& path,
                   std::uint64_t from, GateStart& start);

/// Where an output stands now.
Manifest::Output mark_output(const OutputFile& file, const std::string& path);

}  // namespace tidegate
