#include "runtime/node/live_erasure.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <set>

#include "actors/feature/row_set_shard.hpp"
#include "actors/gate_parts.hpp"
#include "actors/inspect/recent_output.hpp"
#include "actors/output/change_merger.hpp"
#include "actors/source/source_partition.hpp"
#include "actors/trigger/router.hpp"
#include "base/display_text.hpp"
#include "connectors/redis/store_writer.hpp"
#include "plan/destinations.hpp"
#include "runtime/node/erasure.hpp"
#include "runtime/node/node_parts.hpp"
#include "storage/history/row_eraser.hpp"
#include "storage/history/row_table.hpp"

namespace tidegate {
namespace {

/// The erasure of one value from a running node.
class LiveErasure {
 public:
  LiveErasure(NodeParts& node, const ErasureRequest& request)
      : node_(node), topology_(*node.topology), field_(request.field), value_(key_text_of(request.value)) {
    node.feeder->drain();
  }

  void remember() {
    // No commit may be under way on another thread while the topology changes.
    checkpoint();
    EventTime until{node_.feeder->date().nanos};
    for (const InputPartition& partition : node_.feeder->partitions())
      until = std::max(until, partition.greatest);
    topology_.options.erasures.add(topology_.plan, field_, value_, until);
    if (node_.store) node_.checkpoints->checkpoint_now({write_erasures(topology_.options.erasures)});
    for (std::size_t feature = 0; feature < topology_.plan.features.size(); ++feature) {
      if (StoreWriter* writer = node_.stores->store_writer(feature)) writer->wait_for_writes();
    }
  }

  void count_held() {
    for (Router* router : parts().routers) report.held_triggers += router->count_erased();
  }

  /// Returns why a store could not be reached. Rows go last, since only they tell the keys.
  std::string remove() {
    for (std::size_t feature = 0; feature < topology_.plan.features.size(); ++feature) {
      if (std::string fault = unpublish(feature); !fault.empty()) return fault;
    }
    node_.feeder->drain();
    for (const GateParts::Rows& rows : parts().row_sets) {
      for (RowSetShard* shard : rows.shards) shard->store().erase(report);
      if (rows.table != nullptr) rows.table->erase();
    }
    for (const GateParts::Feature& feature : parts().features) {
      for (FeatureShard* shard : feature.shards) {
        if (shard->corrector() != nullptr) shard->corrector()->erase();
      }
      if (feature.publisher != nullptr) feature.publisher->erase();
    }
    for (const auto& source : parts().partitions) std::ranges::for_each(source, &SourcePartition::erase);
    checkpoint();
    return {};
  }

  void compact() {
    count_held();
    if (RecentOutput* recent = node_.shared_status->recent_output()) recent->forget_lines();
    // A checkpoint holds the lines that it has yet to write, so it takes a second to be rid of those.
    node_.landing->settle_at_next_checkpoint();
    checkpoint();
    checkpoint();
    node_.committer->drop_earlier_states();
    if (node_.store) node_.store->compact();
    note_lasting_copies(topology_, field_, node_.store.get(), report);
    if (topology_.options.task)
      report.out_of_reach.emplace_back(
          "the brokers' files of the cluster's topics, until they delete the trimmed segments, and the disks "
          "of nodes that do not run");
  }

  ErasureReport report;

 private:
  GateParts& parts() { return node_.gate->parts(); }

  void checkpoint() {
    if (node_.checkpoints->is_needed()) node_.checkpoints->checkpoint_now();
  }

  std::set<std::string> erased_keys(std::size_t feature) {
    const RowEraser eraser(topology_, topology_.row_set_of(feature));
    std::set<std::string> keys;
    // A store keeps a key whose rows have been pruned. One of a single field can be told without them.
    const bool is_whole_key =
        topology_.plan.features[feature].key.size() == 1 && !topology_.features[feature].sliced;
    if (is_whole_key && eraser.is_erased_key(value_, EventTime::min()) &&
        topology_.runs_shard(shard_of(hash_text(value_), topology_.options.shards)))
      keys.insert(value_);
    if (is_whole_key || !eraser.applies()) return keys;
    for (FeatureShard* shard : parts().features[feature].shards) {
      shard->store().history().save([&](const RowView& row) {
        if (row.stamp.op != Op::truncate && eraser.is_erased_key(row.key, row.stamp.time))
          keys.emplace(row.key);
      });
    }
    return keys;
  }

  std::string unpublish(std::size_t feature) {
    const FeaturePlan& plan = topology_.plan.features[feature];
    if (!plan.publish) return {};
    const ChangeMerger lines(topology_, feature, {});
    OutputBatch deletes;
    const std::set<std::string> keys = erased_keys(feature);
    for (const std::string& key : keys)
      lines.write_for_store({topology_.options.erasures.until(), key}, deletes);
    if (deletes.empty()) return {};
    try {
      if (plan.publish->store) delete_stored(plan, *plan.publish->store, {keys.begin(), keys.end()}, deletes);
    } catch (const std::runtime_error& fault) {
      return fmt::format("the store of `{}` cannot be erased now: {}", plan.name, fault.what());
    }
    if (plan.publish->path.starts_with(topic_prefix)) send_tombstones(feature, deletes);
    return {};
  }

  void delete_stored(const FeaturePlan& feature, const StorePlan& store, const std::vector<std::string>& keys,
                     const OutputBatch& deletes) {
    StoreWriter writer(feature, store, nullptr);
    const std::vector<StoreWriter::ComparedValue> stored = writer.compare(deletes);
    std::vector<StoreWriter::Withdrawal> withdrawals;
    for (std::size_t record = 0; record < stored.size(); ++record) {
      if (!stored[record].is_absent) withdrawals.push_back({keys[record], stored[record].version, true});
    }
    writer.withdraw(withdrawals);
    report.stored_keys += withdrawals.size();
  }

  void send_tombstones(std::size_t feature, const OutputBatch& deletes) {
    OutputBatch tombstones;
    for (std::size_t record = 0; record < deletes.size(); ++record) {
      const OutputBatch::Label& label = deletes.label(record);
      if (label.kind == OutputBatch::Kind::tombstone && record > 0 &&
          deletes.line(record) == deletes.line(record - 1))
        continue;
      tombstones.open_line().append(std::string(deletes.line(record)) + '\n');
      tombstones.finish_record({.key = tombstones.keep(deletes.text(label.key)),
                                .slice = tombstones.keep(deletes.text(label.slice)),
                                .id = tombstones.keep(deletes.text(label.id)),
                                .time = label.time,
                                .kind = OutputBatch::Kind::tombstone,
                                .has_slice = label.has_slice});
    }
    report.tombstones += tombstones.size();
    report.out_of_reach.push_back(
        fmt::format("the earlier records of the topic of `{}`, until it is compacted",
                    topology_.plan.features[feature].name));
    node_.gate->write(output::first_feature + feature, std::move(tombstones));
  }

  NodeParts& node_;
  Topology& topology_;
  std::string field_;
  std::string value_;
};

}  // namespace

AdminResponse take_erasure_step(NodeParts& node, const ErasureRequest& request) {
  using Step = ErasureRequest::Step;
  if (node.repairs->is_working())
    return AdminResponse::failed(AdminResponse::Fault::unavailable, "a step of a repair is under way");
  LiveErasure erasure(node, request);
  // Draining has taken receipts that would have woken the driving thread.
  node.environment.wake();
  if (request.step == Step::remember) erasure.remember();
  if (request.step == Step::count) erasure.count_held();
  if (request.step == Step::compact) erasure.compact();
  if (std::string fault = request.step == Step::remove ? erasure.remove() : ""; !fault.empty())
    return AdminResponse::failed(AdminResponse::Fault::unavailable, std::move(fault));
  return {.erased = std::move(erasure.report)};
}

}  // namespace tidegate
