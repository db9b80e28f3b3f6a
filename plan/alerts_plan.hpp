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

/// Who has to act on an alert.
enum class Owner : std::uint8_t { source, publisher, tidegate };
inline constexpr std::array<std::string_view, 3> owner_names{"source", "publisher", "tidegate"};

/// The limits beyond which a slice's alert opens.
struct Freshness {
  Duration max_lag = forever;      ///< How far `SliceProgress::reliable` may be behind the clock.
  Duration max_silence = forever;  ///< How old the newest record may be.
};

/// One `[alerts.NAME]` table, which watches each slice of a feature or of a source.
struct AlertRule {
  std::string name;
  std::size_t source = 0;
  std::optional<std::size_t> feature;
  std::optional<std::size_t> upstream;  ///< The source that the feature's publisher reads.
  Freshness defaults;
  /// The limits of single slices, by key text. These slices are watched even before they have had a record.
  std::map<std::string, Freshness, std::less<>> slices;
  std::array<std::string, owner_names.size()> contacts;

  const Freshness& of(std::string_view slice) const {
    const auto own = slices.find(slice);
    return own == slices.end() ? defaults : own->second;
  }
};

/// One `[alerts.NAME]` table that watches the watermark of a `[finalize]` table.
struct FinalizeAlertRule {
  std::string name;
  std::string table;
  Duration max_lag = forever;
  std::array<std::string, owner_names.size()> contacts;
};

/// The `[alerts]` tables.
struct AlertsPlan {
  std::vector<AlertRule> rules;
  std::vector<FinalizeAlertRule> tables;
};

}  // namespace tidegate
