#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tidegate {

/// Reads a size such as `512MB`, `1.5GB`, `512MiB` or Kubernetes' `512Mi`. A plain number is bytes.
std::optional<std::uint64_t> parse_byte_size(std::string_view text);

/// In whole megabytes, rounded up, as `parse_byte_size` reads it.
std::string format_megabytes(std::uint64_t bytes);

}  // namespace tidegate
