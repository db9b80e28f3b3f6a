#include "runtime/node/saved_erasure.hpp"

#include <fmt/format.h>

#include <algorithm>

#include "actors/correct/kept_answers.hpp"
#include "actors/output/change_merger.hpp"
#include "actors/source/source_partition.hpp"
#include "actors/trigger/parked_triggers.hpp"
#include "actors/trigger/router.hpp"
#include "base/clock.hpp"
#include "base/display_text.hpp"
#include "connectors/kafka/transaction_state.hpp"
#include "runtime/checkpoint/recovery.hpp"
#include "runtime/monitor/saved_plan.hpp"
#include "runtime/node/erasure.hpp"
#include "runtime/node/memory_limit.hpp"
#include "runtime/upgrade/upgrade.hpp"
#include "storage/checkpoint/snapshot_store.hpp"
#include "storage/history/row_eraser.hpp"
#include "storage/history/row_store.hpp"
#include "storage/history/row_table.hpp"

namespace tidegate {
namespace {

/// The erasure of one value from a saved state. Each part is restored by itself, erased, and saved again.
class SavedErasure {
 public:
  SavedErasure(const Topology& topology, const SnapshotStore& store, const Manifest& manifest)
      : topology_(topology), store_(store), manifest_(manifest) {
    for (std::size_t row_set = 0; row_set < topology.row_sets.size(); ++row_set) erase_rows(row_set);
    for (std::size_t feature = 0; feature < topology.plan.features.size(); ++feature) erase_feature(feature);
    for (std::size_t source = 0; source < topology.plan.sources.size(); ++source) erase_source(source);
    for (const TriggerPlan& trigger : topology.plan.triggers) erase_trigger(trigger);
  }

  Snapshot writes;
  ErasureReport report;

 private:
  template <class Part, class... Arguments>
  void rewrite_stream(const std::string& name, Part part, const Arguments&... arguments) {
    if (!streams_.contains(name)) return;
    part.restore(store_);
    part.erase(arguments...);
    part.save(writes);
  }

  void erase_rows(std::size_t row_set) {
    for (std::size_t shard = 0; shard < topology_.options.shards; ++shard) {
      RowStore rows(topology_, row_set, shard);
      rows.restore(store_, [](const RowView& /*row*/) {});
      rows.erase(report);
      rows.save(writes);
    }
    if (!topology_.row_sets[row_set].layout.has_table_stage) return;
    RowTable table(topology_, row_set);
    table.restore(store_);
    table.erase();
    table.save(writes);
  }

  void erase_feature(std::size_t feature) {
    const FeaturePlan& plan = topology_.plan.features[feature];
    for (std::size_t shard = 0; shard < topology_.options.shards; ++shard) {
      if (!streams_.contains(stream::name(stream::answers, shard, plan.name))) continue;
      KeptAnswers answers(topology_, feature, shard);
      for (KeptAnswer& answer : answers.restore(store_)) answers.add(std::move(answer));
      answers.erase();
      answers.save(writes);
    }
    if (!plan.publish) return;
    store_.read(stream::name(stream::published, 0, plan.name), [&](std::string_view block) {
      Unpacker in(block);
      ChangeMerger publisher(topology_, feature, PublishedMarks::unpack(in));
      publisher.erase();
      publisher.save(writes);
    });
    report.out_of_reach.push_back(
        fmt::format("what `{}` has published; erase with --connect once the node runs", plan.name));
  }

  std::size_t partitions_of(std::size_t source) const {
    return manifest_.sources.at(topology_.plan.sources[source].name).cursors.size();
  }

  void erase_source(std::size_t source) {
    const SourcePlan& plan = topology_.plan.sources[source];
    const ErasedValues erased(topology_, source);
    for (std::size_t partition = 0; partition < partitions_of(source); ++partition) {
      const std::string ids = stream::name(stream::source_dedup, partition, plan.name);
      const std::string order = stream::name(stream::log_order, partition, plan.name);
      const std::string ties = stream::name(stream::revision_ties, partition, plan.name);
      rewrite_stream(ids, DedupMemory(ids, Duration{0}, true), erased);
      rewrite_stream(order, LogOrder(order, true), erased, plan.primary_key);
      rewrite_stream(ties, RevisionTies(ties, true), erased);
    }
  }

  void erase_trigger(const TriggerPlan& trigger) {
    const ErasedValues erased(topology_, trigger.source);
    for (std::size_t partition = 0;
         erased.concerns({trigger.id}) && partition < partitions_of(trigger.source); ++partition) {
      for (const std::string_view kind : {stream::dedup, stream::rebuild_dedup}) {
        const std::string ids = stream::name(kind, partition, trigger.name);
        rewrite_stream(ids, DedupMemory(ids, Duration{0}, true), erased);
      }
    }
    for (std::size_t shard = 0; shard < topology_.options.shards; ++shard) {
      const std::string name = stream::name(stream::held, shard, trigger.name);
      for (const SavedBatch& batch : read_held(store_, name))
        report.held_triggers += batch.count_erased(erased);
      NumberedStreams parked(stream::parked, stream::held, shard, trigger.name);
      parked.restore(store_, [&](const std::string& part, std::string_view /*note*/) {
        store_.read(part, [&](std::string_view block) {
          for_each_parked(block, [&](const ParkedBatch& batch) {
            report.held_triggers += batch.saved.count_erased(erased);
          });
        });
      });
      parked.drop_leftovers(writes);
      writes.push_back(without_released(store_, name));
    }
  }

  const Topology& topology_;
  const SnapshotStore& store_;
  const Manifest& manifest_;
  std::map<std::string, blocks::StreamSize> streams_ = store_.streams();
};

}  // namespace

ErasureReport erase_from_state(const std::string& directory, const std::string& field,
                               const std::string& value) {
  if (!SnapshotStore::exists(directory)) throw Failure(directory + " holds no tidegate state");
  SnapshotStore store(directory, SnapshotStore::Access::write);
  stage_upgrade(store);
  const std::optional<Manifest> manifest = Manifest::read(store);
  std::optional<SavedPlan> saved = read_saved_plan(store);
  if (!manifest || !saved || store.has_staged())
    throw Failure(directory +
                  " was last written by an earlier version of tidegate: run this version on it once");
  if (saved->task) throw Failure(directory + " is only a copy of a cluster's state: erase with --connect");
  if (kafka::PreparedCheckpoint::exists(store))
    throw Failure(
        directory +
        " holds a checkpoint that only the brokers can settle: start the node, and erase with --connect");
  GateOptions options{.shards = manifest->shards,
                      .durable = true,
                      .saved_row_sets = manifest->row_sets,
                      .erasures = read_erasures(store),
                      .memory = make_budget(saved->plan, {.folder = directory})};
  const EventTime until{std::max(WallClock::system_date(), manifest->date).nanos};
  options.erasures.add(saved->plan, field, key_text_of(value), until);
  const Topology topology(std::move(saved->plan), std::move(options));
  SavedErasure erasure(topology, store, *manifest);
  note_lasting_copies(topology, field, &store, erasure.report);
  erasure.writes.push_back(write_erasures(topology.options.erasures));
  store.commit_ahead(erasure.writes);
  store.commit(erasure.writes);
  store.compact();
  return erasure.report;
}

}  // namespace tidegate
