#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/bytes.hpp"

namespace tidegate::debezium {

/// Appends Kafka Connect's form of a decimal as an exact JSON number. `base64` holds a big-endian
/// two's-complement integer, which counts units of 10^-scale. Returns false, having appended nothing, if it
/// does not, or is wider than any database's decimals.
bool append_decimal(Bytes& out, std::string_view base64, std::int32_t scale);
/// The same for the integer's bytes, of which there must be some.
void append_unscaled(Bytes& out, std::string bytes, std::int32_t scale);

}  // namespace tidegate::debezium
