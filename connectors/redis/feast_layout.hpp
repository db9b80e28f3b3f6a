#pragma once

#include "connectors/redis/store_layout.hpp"

namespace tidegate {

/// One hash for each entity, under version 3 of Feast's entity keys. `key_texts` holds the join keys' names.
class FeastLayout final : public ValueLayout {
 public:
  /// A glob for Feast's Redis keys, which start with a small 32-bit number.
  static constexpr std::string_view key_pattern{"?\0\0\0*", 5};

  /// `store` must outlive it.
  FeastLayout(const StorePlan& store, const FeaturePlan& feature);

  RedisCommand read_command(std::string_view key) const override;
  StoredValue decode(const RedisReply& reply) override;

  /// Whether the store has shown a value under the project, view and join keys that the pipeline names.
  bool is_confirmed() const { return is_confirmed_; }
  /// The Redis keys that the entity would have under each type of its join keys.
  std::vector<std::string> keys_of_any_type(std::string_view key) const;
  /// Takes note of the field names of one hash in the store.
  void inspect_hash(std::string_view redis_key, const RedisReply& fields);
  /// Why an entity may be absent only because of a wrong setting; empty if nothing suggests so.
  std::string suspected_mismatch() const { return is_confirmed_ ? "" : suspected_mismatch_; }

 private:
  /// Empty if the pipeline's settings could give this Redis key.
  std::string setting_that_differs(std::string_view redis_key) const;

  const StorePlan& store_;
  std::vector<std::string> names_;
  std::vector<std::size_t> by_name_;
  std::string key_prefix_;
  RedisCommand command_;
  bool is_confirmed_ = false;
  std::string suspected_mismatch_;
};

}  // namespace tidegate
