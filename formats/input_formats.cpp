#include "formats/input_formats.hpp"

#include <absl/strings/ascii.h>
#include <algorithm>

#include "base/failure.hpp"

namespace tidegate {
namespace {

constexpr std::array input_formats{
    InputFormat{Format::jsonl, {}, make_json_framer, make_json_decoder},
    InputFormat{
        Format::parquet, {".parquet", ".arrow", ".feather"}, refuse_parquet_stream, make_arrow_decoder},
    InputFormat{Format::csv, {".csv", ".tsv"}, make_csv_framer, make_csv_decoder},
    InputFormat{Format::msgpack, {".msgpack", ".mpk"}, make_msgpack_framer, make_msgpack_decoder},
    InputFormat{Format::debezium, {}, make_debezium_framer, make_debezium_decoder},
    InputFormat{Format::avro, {".avro"}, make_avro_framer, make_schema_decoder},
};

/// With its dot, and in lower case.
std::string extension_of(std::string_view path) {
  return absl::AsciiStrToLower(std::string(path.substr(std::min(path.rfind('.'), path.size()))));
}

}  // namespace

const InputFormat& input_format(Format format) {
  const auto* found = std::ranges::find(input_formats, format, &InputFormat::format);
  ensure(found != input_formats.end(), "a source has a format that cannot be read");
  return *found;
}

bool is_compressed_name(std::string_view path) {
  const std::string extension = extension_of(path);
  return extension == ".gz" || extension == ".gzip" || extension == ".zst" || extension == ".zstd";
}

Format format_by_extension(std::string_view path) {
  const std::string extension =
      extension_of(is_compressed_name(path) ? path.substr(0, path.rfind('.')) : path);
  for (const InputFormat& known : input_formats) {
    if (!extension.empty() && std::ranges::count(known.extensions, extension) > 0) return known.format;
  }
  return Format::jsonl;
}

}  // namespace tidegate
