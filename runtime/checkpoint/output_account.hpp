#pragma once

#include <memory>
#include <optional>
#include <string>

#include "connectors/output/disk.hpp"
#include "storage/checkpoint/manifest.hpp"

namespace tidegate {

/// What a node's start needs to know to open its output files.
struct OutputStart {
  bool keeps_state() const;

  const Plan& plan;
  Disk& disk;
  const Manifest* saved = nullptr;  ///< Null without state, and with a new one.
  std::string writer;               ///< For the files' labels.
  bool allow_loss = false;
  bool overwrite = false;
  bool is_backfill = false;  ///< Nobody waits for its next decision.
};

/// How a start recovers one output's file.
struct OutputAccount {
  std::uint64_t kept = 0;  ///< The file is cut to this size.
  bool is_torn = false;    ///< What is cut off is only a line that a crash left unfinished.
  /// From here to `kept`, the lines were written after the checkpoint.
  std::optional<std::uint64_t> unsaved_from;
  bool continues = false;  ///< It is the file that the checkpoint speaks of.
  bool has_moved = false;  ///< That file is still at its old path.
  bool is_lost = false;    ///< That file is at neither path, and the loss was allowed.
};

/// `file` is null unless the output goes to a stored file that exists. It only reads. Throws a Failure if the
/// file holds lines that the state does not account for, or if lines that recovery needs are gone.
OutputAccount account_for_output(const OutputStart& start, std::size_t output, const OutputFile* file);

}  // namespace tidegate
