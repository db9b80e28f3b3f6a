#include "runtime/node/erasure.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "plan/computed_fields.hpp"
#include "storage/checkpoint/redeployment.hpp"
#include "storage/checkpoint/snapshot_store.hpp"

namespace tidegate {

Erasures read_erasures(const SavedState& saved) {
  Erasures erasures;
  saved.read(Erasures::stream, [&](std::string_view block) {
    Unpacker in(block);
    erasures = Erasures::unpack(in);
  });
  return erasures;
}

StreamWrite write_erasures(const Erasures& erasures) {
  Bytes block;
  Packer out(block);
  erasures.pack(out);
  return replace_stream(Erasures::stream, std::move(block));
}

void note_lasting_copies(const Topology& topology, const std::string& field, const SnapshotStore* store,
                         ErasureReport& report) {
  ErasureReport notes;
  notes.out_of_reach = {
      "the sources' own logs and history, the outputs that have been written, and backups of the state"};
  for (const FeaturePlan& feature : topology.plan.features) {
    const SourcePlan& source = topology.plan.sources[feature.source];
    if (feature.store)
      notes.out_of_reach.push_back(fmt::format("the store of `{}`, which another job writes", feature.name));
    std::vector<std::string> names = feature.key;
    for (const Aggregate& aggregate : feature.aggregates) names.push_back(aggregate.field);
    if (feature.values) names.insert(names.end(), feature.values->begin(), feature.values->end());
    for (const std::string& name : names) {
      if (name == field || name.empty() || std::ranges::count(own_fields_of(source, {name}), field) == 0)
        continue;
      notes.out_of_reach.push_back(fmt::format(
          "`{}` in `{}`, which is computed from `{}`; erase its value too", name, feature.name, field));
    }
  }
  if (store != nullptr) {
    for (const auto& [name, size] : store->streams()) {
      const auto [kind, owner] = stream::split(name);
      if (kind == repair_stream || kind == export_stream)
        notes.out_of_reach.push_back(
            fmt::format("the views and exports that repairs of `{}` keep in the state; their rows are erased "
                        "as they become live",
                        owner));
    }
  }
  report.add(notes);
}

}  // namespace tidegate
