#pragma once

#include <absl/time/time.h>

#include <optional>
#include <string_view>

namespace tidegate {

/// A time that is followed by the name of its zone.
struct ZoneSuffix {
  std::string_view time;
  std::string_view name;
  bool is_abbreviation = false;  ///< Such as `CST`, which several zones use. It needs an offset before it.
};

/// Takes `[Europe/Paris]`, ` Europe/Berlin` or ` CET` off the end of a time. It does not look the name up.
std::optional<ZoneSuffix> split_zone_suffix(std::string_view text);

/// The zone of this name in the system's database. The name may come from any input.
std::optional<absl::TimeZone> find_zone(std::string_view name);

}  // namespace tidegate
