#include "runtime/repair/saved_repairs.hpp"

#include "runtime/repair/epoch.hpp"
#include "runtime/repair/repair_record.hpp"

namespace tidegate {

SavedRepairs saved_repairs(const SavedState& saved, const Plan& plan) {
  SavedRepairs repairs;
  const RepairEpoch own = RepairEpoch::read(saved);
  if (const RepairEpoch::Copy newest = own.newest_copy(plan, saved); newest.epoch > own.epoch)
    repairs.later_repair = newest.file;
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    const std::string& name = plan.sources[source].name;
    const SourceRepairs records = SourceRepairs::read(saved, name);
    if (records.slices.empty()) continue;
    const bool same_features = records.definitions == SourceRepairs::describe_features(plan, source);
    for (std::size_t number = 0; number < records.slices.size(); ++number) {
      const RepairRecord& record = records.slices[number];
      const SliceExports live = read_exports(saved, name, number, record).live;
      SavedRepairs::Slice& slice = repairs.slices.emplace_back(SavedRepairs::Slice{
          .source = name,
          .name = record.request.slice ? name + ", slice " + *record.request.slice : name,
          .has_unkept_export = live.has_unkept_export,
          .loses_staging = !same_features && isolates(record.report.state),
          .loses_rollback = !same_features && record.report.state == RepairState::swapped});
      for (const KeptExport& kept : live.exports) slice.exports.push_back(kept.files);
    }
  }
  return repairs;
}

}  // namespace tidegate
