#pragma once

#include "connectors/redis/store_layout.hpp"

namespace tidegate {

/// Feast's online store: one hash for each entity, under version 3 of Feast's entity keys. The plan's
/// `key_texts` holds the join keys' names. Under a wrong setting every entity would simply be absent, so the
/// layout also gathers evidence on whether the settings match the store.
class FeastLayout final : public ValueLayout {
 public:
  /// A glob for Feast's Redis keys, which start with a small 32-bit number.
  static constexpr std::string_view key_pattern{"?\0\0\0*", 5};

  /// `store` must outlive the layout.
  FeastLayout(const StorePlan& store, const FeaturePlan& feature);

  RedisCommand read_command(std::string_view key) const override;
  StoredValue decode(const RedisReply& reply) override;

  /// Whether the store has shown a value under the project, view and join keys that the pipeline names.
  bool is_confirmed() const { return is_confirmed_; }
  /// The Redis keys that the entity would have under each type of its join keys.
  std::vector<std::string> keys_of_any_type(std::string_view key) const;
  /// Compares the key and the field names of one hash in the store with the pipeline's settings.
  void inspect_hash(std::string_view redis_key, const RedisReply& fields);
  /// Why an entity may be absent only because of a wrong setting; empty if nothing suggests so.
  std::string suspected_mismatch() const { return is_confirmed_ ? "" : suspected_mismatch_; }

 private:
  /// Describes the setting that this Redis key contradicts; empty if the pipeline's settings could give the
  /// key.
  std::string setting_that_differs(std::string_view redis_key) const;

  const StorePlan& store_;
  std::vector<std::string> names_;
  /// The indexes of the join keys, sorted by name as Feast serializes them.
  std::vector<std::size_t> by_name_;
  std::string key_prefix_;
  RedisCommand command_;
  bool is_confirmed_ = false;
  std::string suspected_mismatch_;
};

}  // namespace tidegate
