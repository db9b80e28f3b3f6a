#include "formats/avro/avro_container.hpp"

#include <fmt/core.h>

#include "formats/avro/avro_input.hpp"

namespace tidegate::avro {

std::optional<FileHeader> take_file_header(std::string_view& rest) {
  if (!file_magic.starts_with(rest.substr(0, file_magic.size())))
    throw Failure("it is not an Avro container file, which starts with `Obj`");
  if (rest.size() < file_magic.size()) return std::nullopt;
  Input in(rest.substr(file_magic.size(), max_header_bytes));
  FileHeader header;
  std::string_view codec = "null";
  try {
    while (std::uint64_t count = in.take_block_count()) {
      for (; count > 0; --count) {
        const std::string_view name = in.take_bytes();
        const std::string_view value = in.take_bytes();
        if (name == "avro.schema") header.schema = value;
        if (name == "avro.codec") codec = value;
      }
    }
    header.sync = in.take(sync_bytes);
  } catch (const Undecodable&) {
    return std::nullopt;
  }
  const std::optional<Codec> known = codec_named(codec);
  if (!known) {
    throw Failure(
        fmt::format("the codec `{:.40}` cannot be read; write it with deflate, snappy or zstandard", codec));
  }
  header.codec = *known;
  rest.remove_prefix(static_cast<std::size_t>(in.at - rest.data()));
  return header;
}

}  // namespace tidegate::avro
