#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "formats/avro/avro_codec.hpp"
#include "formats/schemas/message_schema.hpp"

namespace tidegate::avro {

inline constexpr std::string_view file_magic = "Obj\1";
inline constexpr std::size_t sync_bytes = 16;
inline constexpr std::size_t max_header_bytes = 4 * MessageSchema::max_bytes;

/// What a container file starts with. Its views are of the file's bytes.
struct FileHeader {
  std::string_view schema;
  Codec codec = Codec::null;
  std::string_view sync;  ///< Each block ends with these bytes.
};

/// Takes the header off `rest`, or returns nothing if it is not whole. Throws a Failure if the file is of
/// another kind, or has a codec that cannot be read.
std::optional<FileHeader> take_file_header(std::string_view& rest);

}  // namespace tidegate::avro
