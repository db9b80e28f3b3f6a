#include <memory>
#include <string>
#include <vector>

#include "connectors/s3/s3_settings.hpp"
#include "formats/folder_fields.hpp"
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

void fuzz_aws_profile(std::string_view input) {
  s3::read_profile(input, "default");
}

}  // namespace

std::vector<Target> lake_targets() {
  return {{"folder_fields", fuzz_folder_fields}, {"aws_profile", fuzz_aws_profile}};
}

}  // namespace tidegate::fuzz
