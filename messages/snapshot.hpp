#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"
#include "base/stored_bytes.hpp"

namespace tidegate {

/// The state is a set of named streams, each a sequence of blocks. This is what one checkpoint changes in one
/// stream.
struct StreamWrite {
  std::string stream;
  bool replace = false;  ///< The blocks that the stream had are dropped first.
  std::vector<Bytes> blocks;
  /// In place of `blocks`, for a new stream that is on disk. It may be written ahead of its checkpoint, since
  /// it means nothing until another stream lists it.
  std::shared_ptr<const StoredStream> stored;

  /// Turns `stored` into `blocks`.
  void load() {
    if (!stored) return;
    for (const StoredBytes& block : stored->blocks) blocks.push_back(block.read());
    stored.reset();
  }
};

/// All that one checkpoint changes in the state.
using Snapshot = std::vector<StreamWrite>;

/// The kinds of stream. A stream is named KIND/NUMBER/OWNER: the owner is a source, feature or trigger of the
/// pipeline, and the number is a partition or a shard.
namespace stream {
inline constexpr std::string_view partition = "partition";  ///< A source partition's position and watermarks.
/// Which row set holds each feature's rows. It has no number and no owner, and is the mark of format 2.
inline constexpr std::string_view row_sets = "row_sets";
// A row set's shard, and its table stage, each have a log, a list of sorted runs, and those runs.
inline constexpr std::string_view rows_log = "log";
inline constexpr std::string_view rows_runs = "runs";
inline constexpr std::string_view rows_run = "run";
// A shard whose history has outgrown memory lists runs of another kind. That list is a mark of format 3.
inline constexpr std::string_view cold_runs = "cold_runs";
inline constexpr std::string_view cold_run = "cold_run";
inline constexpr std::string_view table_log = "table_log";
inline constexpr std::string_view table_runs = "table_runs";
inline constexpr std::string_view table_run = "table_run";
/// The answers that a feature's shard may still have to correct.
inline constexpr std::string_view answers = "answers";
inline constexpr std::string_view progress = "progress";  ///< Of a row set.
inline constexpr std::string_view feed = "feed";          ///< How far a shard's changes have been collected.
inline constexpr std::string_view published = "published";  ///< How far a feature has been published.
inline constexpr std::string_view held = "held";            ///< The held triggers of one shard.
/// The list of a shard's further streams of `held`, whose triggers are parked. It too is a mark of format 3.
inline constexpr std::string_view parked = "parked";
/// In a source that is made from a trigger: the records still to come in one partition, and its parent's
/// progress.
inline constexpr std::string_view pending = "pending";
inline constexpr std::string_view parent = "parent";
/// The ids that a trigger's `dedup` has seen in one partition.
inline constexpr std::string_view dedup = "dedup";
/// Like `dedup`, while the partition is read again to rebuild a feature.
inline constexpr std::string_view rebuild_dedup = "rebuild_dedup";
/// The ids that a source's own `dedup` has seen in one partition.
inline constexpr std::string_view source_dedup = "source_dedup";
inline constexpr std::string_view revision_ties = "revision_ties";
/// The watermarks of `max_delay` that have made records of one partition late.
inline constexpr std::string_view promises = "promises";
/// The newest change of each row in a Debezium source's partition.
inline constexpr std::string_view log_order = "log_order";

/// Digests of the last changes that one partition of a Debezium source has landed, in two generations.
inline constexpr std::string_view landed_changes = "landed_changes";
/// What a table that is written in whole files has yet to commit, and the rows of each of those commits.
inline constexpr std::string_view landing = "landing";
inline constexpr std::string_view landing_rows = "landing_rows";

inline std::string name(std::string_view kind, std::size_t number, std::string_view owner) {
  return std::string(kind).append("/").append(std::to_string(number)).append("/").append(owner);
}

struct Parts {
  std::string_view kind;
  std::string_view owner;
};

inline Parts split(std::string_view name) {
  const std::size_t kind_end = name.find('/');
  if (kind_end == std::string_view::npos) return {name, {}};
  return {name.substr(0, kind_end), name.substr(name.find('/', kind_end + 1) + 1)};
}
}  // namespace stream

/// The kind of stream that repairs keep; its owner is a source.
inline constexpr std::string_view repair_stream = "repair";

/// Read access to a checkpoint, from which classes restore what they saved.
class SavedState {
 public:
  virtual ~SavedState() = default;
  /// Visits the stream's blocks in order, or none if there is no such stream. A block is valid only during
  /// its visit.
  virtual void read(const std::string& stream, const std::function<void(std::string_view)>& visit) const = 0;
  /// During a block's visit: where it can be read for as long as its stream is not replaced, if anywhere.
  virtual std::optional<FilePlace> place_of(std::string_view /*block*/) const { return std::nullopt; }
};

inline StreamWrite replace_stream(std::string stream, Bytes block) {
  StreamWrite write{std::move(stream), true, {}};
  write.blocks.push_back(std::move(block));
  return write;
}

}  // namespace tidegate
