#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "formats/input_formats.hpp"

// The fields that Hive's folders, such as `date=2026-01-01/`, give to each record of a file, in any format.
namespace tidegate {

struct FolderField {
  std::string name;
  std::string json;  ///< Its value.
};

/// The fields of the folders in a file's path, outermost first. Of two with one name, the inner one counts.
std::vector<FolderField> parse_folder_fields(std::string_view path);

/// Stands in for a chunk's own format, and makes its decoder add the fields to the records that lack them.
struct FolderFormat final : ChunkFormat {
  FolderFormat(std::shared_ptr<const ChunkFormat> own, std::vector<FolderField> added)
      : ChunkFormat(own ? own->format : Format::jsonl), inner(std::move(own)), fields(std::move(added)) {}

  std::shared_ptr<const ChunkFormat> inner;
  std::vector<FolderField> fields;
};

bool has_folder_fields(const Chunk& chunk);
std::unique_ptr<FormatDecoder> make_folder_fields_decoder(const SourcePlan& source,
                                                          const Projection& projection);

}  // namespace tidegate
