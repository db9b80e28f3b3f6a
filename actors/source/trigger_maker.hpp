#pragma once

#include "actors/source/selectors.hpp"
#include "messages/triggers.hpp"
#include "plan/topology.hpp"

namespace tidegate {

/// Takes from a record what one of the pipeline's triggers needs to be routed and answered.
class TriggerMaker {
 public:
  TriggerMaker(const Topology& topology, std::size_t trigger, FieldReader& fields);

  bool matches(const FieldReader& fields) { return where_.passes(fields); }
  const Filter& where() const { return where_; }
  bool lacks_id(const FieldReader& fields) const { return id_ != FieldId::none && fields[id_].empty(); }

  /// The text lasts until the next call.
  std::string_view id(const FieldReader& fields, std::size_t partition, Position position);
  /// Falls back on `id`. The text lasts until the next call.
  std::string_view key(const FieldReader& fields, std::string_view id);

  /// Of the last `key`.
  std::uint64_t key_hash() const { return key_hash_; }

  /// Appends a trigger whose time, position and expiry are set. The late rows so far in its partition are
  /// visible by `late_until`. Returns the name of a key field that cannot be looked up, or null.
  const std::string* append(Trigger trigger, std::string_view id, std::string_view key,
                            std::string_view event, const FieldReader& fields, TriggerBatch& batch,
                            EventTime late_until = EventTime::max()) const;

 private:
  struct NeedFields {
    std::vector<FieldId> key;
    std::vector<FieldId> match;
    const Need* need;
    KeyShape shape;
  };

  Filter where_;
  FieldId id_;
  std::vector<FieldId> key_;
  std::vector<NeedFields> needs_;
  Bytes id_text_;
  Bytes key_text_;
  std::string_view hashed_key_;
  std::uint64_t key_hash_ = 0;
  mutable Bytes lookup_text_;
};

}  // namespace tidegate
