#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/bytes.hpp"

namespace tidegate {

/// The state is a set of named streams, each a sequence of blocks. This is one stream's change.
struct StreamWrite {
  std::string stream;
  bool replace = false;  ///< The blocks that the stream had are dropped first.
  std::vector<Bytes> blocks;
};

using Snapshot = std::vector<StreamWrite>;

/// The kinds of stream. A stream is named KIND/NUMBER/OWNER, where the owner is named in the pipeline.
namespace stream {
inline constexpr std::string_view partition = "partition";  ///< Of a source.
inline constexpr std::string_view rows = "rows";            ///< Of a feature's shard.
inline constexpr std::string_view answers = "answers";      ///< Released by a feature's shard.
inline constexpr std::string_view progress = "progress";    ///< Of a feature.
inline constexpr std::string_view table = "table";          ///< Of a feature's table stage.
inline constexpr std::string_view feed = "feed";            ///< Of a published feature's shard.
inline constexpr std::string_view published = "published";  ///< Of a published feature.
inline constexpr std::string_view held = "held";            ///< Of a trigger's shard.
inline constexpr std::string_view dedup = "dedup";          ///< Of a trigger's partition.
/// Of a trigger's partition, while that is read again to rebuild a feature.
inline constexpr std::string_view rebuild_dedup = "rebuild_dedup";
inline constexpr std::string_view source_dedup = "source_dedup";  ///< Of a source's partition.
inline constexpr std::string_view log_order = "log_order";        ///< Of a Debezium source's partition.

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

/// Gives state back to the classes that saved it.
class SavedState {
 public:
  virtual ~SavedState() = default;
  /// Visits the stream's blocks in order; none if there is no such stream. A block lasts for the call.
  virtual void read(const std::string& stream, const std::function<void(std::string_view)>& visit) const = 0;
};

inline StreamWrite replace_stream(std::string stream, Bytes block) {
  StreamWrite write{std::move(stream), true, {}};
  write.blocks.push_back(std::move(block));
  return write;
}

}  // namespace tidegate
