// What a state keeps of the exports that repairs swapped in.
#include "runtime/repair/export_filter.hpp"
#include "tests/fuzz/sample_pipeline.hpp"
#include "tests/fuzz/saved_stream.hpp"
#include "tests/fuzz/targets.hpp"

namespace tidegate::fuzz {
namespace {

/// The input's first line names the source. Its first block lists the exports, and the others hold their
/// records. They are then used to rebuild the source's first feature.
void fuzz_exports(std::string_view input) {
  const Topology& topology = sample_topology();
  const std::string name(take_part(input));
  const std::size_t source = index_of(topology.plan.sources, name);
  if (source == topology.plan.sources.size()) return;
  const RepairScope scope(topology, source, "");
  if (scope.features.empty()) return;
  const std::vector<std::string> blocks = blocks_of(input);
  accepts([&] {
    SavedExports saved =
        SavedExports::read(SavedStream("export/0/" + name, {blocks.front()}), name, 0).value();
    saved.read_records(SavedStream("export/1/" + name, {blocks.begin() + 1, blocks.end()}), name, 0);
    SavedExports again = SavedExports::read(SavedStream(saved.write(name, 0)), name, 0).value();
    require(accepts([&] { again.read_records(SavedStream(saved.write_records(name, 0)), name, 0); }),
            "what is written reads back");

    std::vector<RoutedChunk::Rows> rows;
    rows.reserve(scope.row_sets.size());
    for (const std::size_t row_set : scope.row_sets) rows.push_back({row_set, std::vector<RowBatch>(1)});
    ExportFilter(scope, std::move(saved.live), {0}).apply(0, {}, rows);
  });
}

}  // namespace

std::vector<Target> export_targets() {
  return {{"exports", fuzz_exports}};
}

}  // namespace tidegate::fuzz
