#pragma once

#include <memory>
#include <vector>

#include "actors/gate.hpp"
#include "runtime/checkpoint/output_account.hpp"

namespace tidegate {

/// By output number; null for one that goes to no file.
using OutputFiles = std::vector<std::unique_ptr<OutputFile>>;

/// Whether the output's file is written by FlatSink, so that the functions here pass it over.
bool is_for_flat_sink(const OutputStart& start, std::size_t output);

/// Throws a Failure if another process has the lock. `path` is that of the output.
void lock_output(OutputFile& file, const std::string& path);

/// Throws the Failure that `open_outputs` would, and changes nothing. A lock that `start.writer` itself holds
/// passes, since that state's own lock keeps a second node out.
void check_outputs(const OutputStart& start);

/// Opens and locks the pipeline's outputs. The lines past the checkpoint tell `gate` what was already
/// released, so that it is not released again, and a torn end is cut off. Corrections that `state` holds and
/// their file lacks are written. Throws a Failure if another process writes to a file, or as
/// `account_for_output` does.
OutputFiles open_outputs(const OutputStart& start, GateStart& gate, const SavedState* state);

/// Notes where the files end, so that lines which come later are known to be another's. Call it when all
/// is written and `checkpoint` is committed.
void close_outputs(const OutputStart& start, const OutputFiles& files, std::uint64_t checkpoint);

/// Recovers one file of a partitioned output, from an offset on. Call it before `open_outputs`.
void recover_lines(const Plan& plan, std::size_t output, OutputFile& file, const std::string& path,
                   std::uint64_t from, GateStart& start);

/// Where an output stands now.
Manifest::Output mark_output(const OutputFile& file, const std::string& path);

}  // namespace tidegate
