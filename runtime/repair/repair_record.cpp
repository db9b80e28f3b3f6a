#include "runtime/repair/repair_record.hpp"

#include "base/pack_fields.hpp"
#include "storage/checkpoint/manifest.hpp"

namespace tidegate {

std::string SourceRepairs::describe_features(const Plan& plan, std::size_t source) {
  const Manifest manifest = Manifest::describe(plan, {});
  Bytes all;
  for (const FeaturePlan& feature : plan.features) {
    if (feature.source != source) continue;
    const Manifest::Feature& described = manifest.features.at(feature.name);
    Packer(all)
        .text(feature.name)
        .text(described.definition)
        .text(described.matches)
        .flag(described.published);
  }
  return std::string(all.view());
}

SourceRepairs SourceRepairs::read(const SavedState& saved, const std::string& source) {
  SourceRepairs records;
  saved.read(stream::name(repair_stream, 0, source),
             [&](std::string_view block) { records = unpacked<SourceRepairs>(block); });
  return records;
}

StreamWrite SourceRepairs::write(const std::string& source) const {
  return replace_stream(stream::name(repair_stream, 0, source), packed(*this));
}

SavedExports read_exports(const SavedState& saved, const std::string& source, std::size_t slice,
                          const RepairRecord& record) {
  if (std::optional<SavedExports> kept = SavedExports::read(saved, source, slice)) return std::move(*kept);
  // An earlier version of tidegate wrote the state, and kept only the last request. A swap that still stands
  // may have used an export, unless that request found no verified position and read the whole log.
  const RepairRequest& request = record.request;
  const bool is_of_log_alone = request.files.empty() && request.from.empty() && !request.from_start &&
                               record.report.replayed.find("verified") == std::string::npos;
  return {.live = {.has_unkept_export = !record.verified.empty() && !is_of_log_alone}};
}

}  // namespace tidegate
