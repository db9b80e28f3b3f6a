#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/pack.hpp"
#include "base/time.hpp"
#include "plan/plan.hpp"

namespace tidegate {

/// The values that `erase` has removed, each as a salted hash. An erasure covers the records up to its own
/// time, so a replay brings nothing back, and a person who returns is counted again.
class Erasures {
 public:
  static constexpr const char* stream = "erasures";

  /// Also covers the fields that a need pairs with this one, such as the key of the table of cards.
  void add(const Plan& plan, const std::string& field, std::string_view key_text, EventTime until);

  bool empty() const { return fields_.empty(); }
  /// No later record is covered. Minus infinity if there are no erasures.
  EventTime until() const { return until_; }

  /// The fields of this source of which some value has been erased.
  std::vector<std::string> fields_of(const Plan& plan, std::size_t source) const;
  bool covers(const std::string& field, std::string_view key_text, EventTime time) const;

  void pack(Packer& out) const;
  static Erasures unpack(Unpacker& in);

 private:
  /// The name of a source that has a reader, or the empty text for all, and one of its fields.
  using Field = std::pair<std::string, std::string>;

  std::string digest_of(std::string_view key_text) const;

  std::string salt_;
  std::map<Field, std::map<std::string, EventTime>> fields_;  ///< The time of each erasure, by its digest.
  EventTime until_;
};

}  // namespace tidegate
