#pragma once

#include <optional>
#include <vector>

#include "actors/source/expressions.hpp"
#include "actors/source/trigger_flaws.hpp"
#include "base/keys.hpp"
#include "messages/triggers.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Takes from records what one of the pipeline's triggers needs to be routed and answered. Any thread may use
/// it.
class TriggerMaker {
 public:
  /// What the watermark source has found of a record that is a trigger.
  struct Fired {
    std::uint32_t row = 0;
    bool expired = false;
    EventTime late_until =
        EventTime::max();  ///< The late rows before it in its partition are visible by then.
  };

  /// The topology must outlive it.
  TriggerMaker(const Topology& topology, std::size_t trigger, Expressions& expressions);

  std::size_t trigger() const { return trigger_; }
  bool matches(const SourceBatch& batch, std::size_t row) const { return filter_column(batch, where_)[row]; }
  bool lacks_id(const SourceBatch& batch, std::size_t row) const {
    return id_ && key_column(batch, *id_).flags[row].is_null;
  }
  /// Its text is a part of the batch, or of `spare`.
  std::string_view id(const SourceBatch& batch, std::size_t row, Bytes& spare) const;
  /// The hash of its key, which falls back on its id.
  std::uint64_t key_hash(const SourceBatch& batch, std::size_t row, Bytes& spare) const {
    return has_key(batch, row) ? key_column(batch, *key_).hashes[row] : hash_text(id(batch, row, spare));
  }
  /// The name of a key field that cannot be looked up, or null.
  const std::string* find_unusable_key(const SourceBatch& batch, std::size_t row) const;

  const TriggerFlaws& flaws() const { return flaws_; }

  /// With `ids`, the triggers are ones that were saved, and keep the ids that they had.
  TriggerBatch make(const SourceBatch& batch, std::span<const Fired> fired,
                    std::span<const std::string_view> ids = {}) const;

 private:
  struct Lookup {
    KeyId key;
    KeyShape shape;
    std::optional<KeyId> match;
    std::size_t match_number = 0;
    /// Set if a need reads the trigger's own source: the least `shift` among such needs.
    std::optional<Duration> own_shift;
    bool has_upto =
        false;  ///< A need's read ends at the trigger's position, so every trigger has to give it.
  };
  class Builder;

  bool has_key(const SourceBatch& batch, std::size_t row) const {
    return key_ && !key_column(batch, *key_).flags[row].is_null;
  }

  std::size_t trigger_;
  bool has_placeholders_;
  FilterId where_;
  TriggerFlaws flaws_;
  std::optional<KeyId> id_;
  std::optional<KeyId> key_;
  std::vector<Lookup> lookups_;
  std::vector<FieldId> fields_;  ///< Those that the router reads.
};

}  // namespace tidegate
