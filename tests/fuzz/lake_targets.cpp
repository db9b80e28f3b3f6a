#include <snappy-c.h>

#include <algorithm>
#include <memory>
#include <optional>
#include <span>
#include <stdexcept>
#include <string>
#include <vector>

#include "connectors/s3/s3_settings.hpp"
#include "formats/folder_fields.hpp"
#include "formats/parquet/flat_column.hpp"
#include "formats/parquet/snappy_block.hpp"
#include "formats/record_decoder.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

/// The first line is a path, and the rest a record of that file.
void fuzz_folder_fields(std::string_view input) {
  Chunk chunk{.format = std::make_shared<FolderFormat>(nullptr, parse_folder_fields(take_part(input)))};
  chunk.frames.push_back({.text = chunk.bytes.append(take_part(input))});
  chunk.bytes.append('\n');
  const SourcePlan source;
  for (const bool wants_events : {false, true}) {
    Projection projection;
    projection.wants_events = wants_events;
    const RecordBatch records = RecordDecoder(source, projection).decode(chunk);
    if (records.frames.at(0).reject_reason.size != 0) continue;
    require(FieldReader().read(Bytes(records.text(0)).view()) == nullptr, "an event is valid");
  }
}

std::optional<std::string> unpacked_by_library(std::string_view block, std::size_t room) {
  std::string bytes(room, '\0');
  if (snappy_uncompress(block.data(), block.size(), bytes.data(), &room) != SNAPPY_OK) return std::nullopt;
  return bytes.substr(0, room);
}

/// The library counts in 32 bits, and so takes a literal that claims 2^32 bytes for an empty one. Its tag
/// then can be cut out with no effect, which the same bytes within another literal cannot.
bool has_miscounted_literal(std::string_view block, const std::string& unpacked) {
  constexpr std::string_view tag = "\xFC\xFF\xFF\xFF\xFF";
  for (std::size_t at = block.find(tag); at != std::string_view::npos; at = block.find(tag, at + 1)) {
    if (unpacked_by_library(std::string(block).erase(at, tag.size()), unpacked.size()) == unpacked)
      return true;
  }
  return false;
}

/// The library is the judge, of the input both as a block and as what a block holds.
void fuzz_snappy(std::string_view input) {
  std::string packed(snappy_max_compressed_length(input.size()), '\0');
  std::size_t size = packed.size();
  snappy_compress(input.data(), input.size(), packed.data(), &size);
  for (const std::string_view block : {input, std::string_view(packed).substr(0, size)}) {
    const std::optional<std::size_t> claimed = pages::snappy_size(block);
    std::vector<char> ours(claimed.value_or(0) + pages::snappy_slack);
    const bool is_sound = claimed && pages::unpack_snappy(block, ours);
    const std::optional<std::string> theirs = unpacked_by_library(block, claimed.value_or(0));
    if (!theirs) {
      // Unlike the library, it takes a size that is padded to more than five bytes.
      const auto goes_on = [](char byte) { return static_cast<unsigned char>(byte) >= 0x80; };
      require(!is_sound || std::ranges::all_of(block.substr(0, 5), goes_on),
              "what the library refuses is refused");
      continue;
    }
    if (!is_sound && has_miscounted_literal(block, *theirs)) continue;
    require(is_sound && std::string_view(ours.data(), theirs->size()) == *theirs,
            "it unpacks as the library does");
  }
}

/// Returns each row's value, or nothing for null.
std::vector<std::optional<std::string>> values_of(pages::FlatColumn column, std::size_t width,
                                                  std::size_t step) {
  const std::size_t rows = column.left();
  const std::size_t item = std::max<std::size_t>(width, 4);
  std::vector<char> validity((rows + 7) / 8, static_cast<char>(0xFF));
  std::vector<char> items(rows * item);
  std::vector<char> text;
  pages::FlatArray array{validity.data(), items.data(), [&](std::size_t least) {
                           text.resize(least);
                           return std::span(text);
                         }};
  while (column.left() > 0) column.read(std::min(step, column.left()), array);
  std::vector<std::optional<std::string>> values(rows);
  for (std::size_t row = 0, begin = 0; row < rows; ++row) {
    const std::size_t end = width == 0 ? load<std::uint32_t>(&items[row * item]) : 0;
    require(begin <= end && end <= text.size(), "a text lies within the texts");
    if ((load<std::uint8_t>(&validity[row / 8]) >> row % 8 & 1U) != 0)
      values[row] =
          width == 0 ? std::string(text.data() + begin, end - begin) : std::string(&items[row * item], item);
    begin = end;
  }
  return values;
}

/// The parts are a number of rows, a dictionary, the levels and the values of a page.
void fuzz_parquet_page(std::string_view input) {
  constexpr char separator = '|';
  const std::string_view counts = take_part(input, separator);
  const std::size_t rows = counts.size() < 2 ? 0 : load<std::uint16_t>(counts.data()) % 4096;
  const std::size_t entries = counts.size() < 3 ? 0 : load<std::uint8_t>(&counts[2]);
  const std::string_view listed = take_part(input, separator).substr(0, 1024);
  const std::string dictionary =
      std::string(listed) + std::string(pages::FlatColumn::dictionary_padding, '\0');
  const std::string_view levels = take_part(input, separator);
  for (const std::size_t width : {0, 4, 8}) {
    const auto read = [&](std::size_t step) {
      try {
        pages::FlatColumn column(width);
        column.set_dictionary({dictionary.data(), listed.size()}, entries);
        column.set_page({rows, levels.empty() ? std::nullopt : std::optional(levels), input, entries > 0});
        return values_of(std::move(column), width, step);
      } catch (const std::invalid_argument&) {
        return std::vector<std::optional<std::string>>();
      }
    };
    require(read(rows) == read(3), "the values are the same however many are read at a time");
  }
}

void fuzz_aws_profile(std::string_view input) {
  s3::read_profile(input, "default");
}

}  // namespace

std::vector<Target> lake_targets() {
  return {{"folder_fields", fuzz_folder_fields},
          {"aws_profile", fuzz_aws_profile},
          {"snappy", fuzz_snappy},
          {"parquet_page", fuzz_parquet_page}};
}

}  // namespace tidegate::fuzz
