#include "runtime/checkpoint/recovery.hpp"

#include <catch2/catch.hpp>

#include "tests/fuzz/sample_pipeline.hpp"
#include "tests/support/scratch_directory.hpp"

namespace tidegate::fuzz {

TEST_CASE("a held trigger of a partition that the state lacks is refused") {
  Bytes batch;
  Packer out(batch);
  out.count(0).count(1).count(1).time(ArrivalTime{0}).count(0);  // One trigger of partition 1, with no needs.
  out.time(EventTime{0}).position({0}).flag(false).text(R"("id")").text("{}");
  const testing::ScratchDirectory scratch;
  SnapshotStore store(scratch / "state", SnapshotStore::Access::simulate);
  store.commit({replace_stream("held/0/review", std::move(batch))});

  const Topology& topology = sample_topology();
  Manifest manifest = Manifest::describe(topology.plan, topology.options);
  manifest.row_sets = topology.describe_row_sets();
  const Recovery recovery(topology, store, manifest, false, [](const auto&... /*source*/) { return true; });
  GateStart start;
  start.partitions.assign(topology.plan.sources.size(), std::vector<PartitionState>(1));
  CHECK_THROWS_WITH(recovery.read_held_triggers(start),
                    "the state is damaged: a held trigger has an unknown partition");
}

}  // namespace tidegate::fuzz
