#pragma once

#include <cstdint>
#include <functional>
#include <set>
#include <string>
#include <vector>

#include "runtime/state/manifest.hpp"

namespace tidegate {

inline constexpr const char* loss_flag = "--allow-state-loss";

/// What becomes of saved state under a pipeline that may have changed. State is matched by name.
class Redeployment {
 public:
  enum class Fate : std::uint8_t { kept, added, rebuilt, dropped };
  struct Item {
    Fate fate;
    std::string_view kind;
    std::string name;
    std::string reason;  ///< May be empty if it is kept.
    bool loses = false;  ///< It happens only with `loss_flag`.
  };
  /// Whether a partition can be read again from its first record.
  using CanRewind = std::function<bool(const std::string& cursor)>;

  Redeployment(const Manifest& saved, const Manifest& wanted, const CanRewind& can_rewind);

  const std::vector<Item>& items() const { return items_; }
  /// Empty if nothing would be lost.
  std::string refusal() const;

  bool keeps_stream(std::string_view name) const;
  /// Whether the source is read from its start again, for a feature's sake.
  bool rewinds(const std::string& source) const { return rewound_.contains(source); }

 private:
  void compare_features(const Manifest& saved, const Manifest& wanted, const CanRewind& can_rewind);
  void compare_triggers(const Manifest& saved, const Manifest& wanted);
  void keep(std::initializer_list<std::string_view> kinds, const std::string& owner);

  std::vector<Item> items_;
  std::set<std::string> rewound_;
  std::set<std::pair<std::string, std::string>> kept_;  ///< Kinds of stream, and their owners.
};

std::string_view name_of(Redeployment::Fate fate);
/// Such as "rebuilt feature `risk`: its definition changed".
std::string describe(const Redeployment::Item& item);

}  // namespace tidegate
