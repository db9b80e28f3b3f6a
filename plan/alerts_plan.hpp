#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.hpp"

namespace tidegate {

/// Who has to act.
enum class Owner : std::uint8_t { source, publisher, tidegate };
inline constexpr std::array<std::string_view, 3> owner_names{"source", "publisher", "tidegate"};

/// What a slice is expected to deliver.
struct Freshness {
  Duration max_lag = forever;      ///< Of what can be relied on, behind the clock.
  Duration max_silence = forever;  ///< Of the newest record.
};

struct AlertRule {
  std::string name;
  std::size_t source = 0;
  std::optional<std::size_t> feature;
  std::optional<std::size_t> upstream;  ///< The source that the feature's publisher reads.
  Freshness defaults;
  std::map<std::string, Freshness, std::less<>> slices;  ///< By key text. These are expected, seen or not.
  std::array<std::string, owner_names.size()> contacts;

  const Freshness& of(std::string_view slice) const {
    const auto own = slices.find(slice);
    return own == slices.end() ? defaults : own->second;
  }
};

/// The `[alerts]` tables.
struct AlertsPlan {
  std::vector<AlertRule> rules;
};

}  // namespace tidegate
