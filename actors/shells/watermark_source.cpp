#include <algorithm>
#include <vector>
#include "actors/inspect/pending_trial.hpp"
#include "actors/inspect/probes.hpp"
#include "actors/shells/shell.hpp"
#include "actors/source/derived_partition.hpp"
#include "actors/source/row_tap.hpp"
#include "actors/source/source_partition.hpp"
#include "base/count_text.hpp"
#include "base/log.hpp"
#include "plan/derived_sources.hpp"

namespace tidegate {
namespace {

/// The actor around a SourcePartition, and the same partition of each source that is made from its triggers.
class WatermarkSource final : public Shell<WatermarkSourceActor> {
 public:
  WatermarkSource(caf::actor_config& config, const Wiring* wiring, std::unique_ptr<SourcePartition> partition,
                  std::vector<std::unique_ptr<DerivedPartition>> derived)
      : Shell(config, wiring), partition_(std::move(partition)) {
    for (auto& one : derived) derived_.push_back({std::move(one)});
  }

  const char* name() const override { return "watermark_source"; }

  Behavior make_behavior() override {
    return {[this](RecordDelivery& delivery) { take(std::move(delivery)); },
            [this](ChunkDelivery& delivery) {
              SourceBatch batch = partition_->schema().evaluate(decoder().decode(std::move(delivery.chunk)),
                                                                delivery.context.receipt->partition);
              take({std::move(batch), std::move(delivery.context)});
            },
            [this](DecidedRecords& decided) { take(decided); },
            [this](NewRules) {
              decoder_.reset();
              partition_->follow_schema();
              for (const Derived& derived : derived_) derived.partition->follow_schema();
            },
            [this](const Probe& probe) {
              if (probe.trial) return probe.trial->answer(*partition_);
              answer_probe(probe, mailbox().size(), *partition_);
            },
            [this](const Barrier&) {
              post_snapshot(*partition_);
              wiring().shared_status.post_counters(partition_->take_counters());
              for (const Derived& derived : derived_) post_snapshot(*derived.partition);
            }};
  }

 private:
  RecordDecoder& decoder() {
    if (!decoder_) decoder_ = std::make_unique<RecordDecoder>(partition_->schema().make_decoder());
    return *decoder_;
  }

  struct Derived {
    std::unique_ptr<DerivedPartition> partition;
    std::uint64_t next_sequence = 0;
  };

  void take(DecidedRecords& decided) {
    Derived& derived = *std::ranges::find(derived_, decided.source,
                                          [](const Derived& one) { return one.partition->source(); });
    DeliveryContext context{.receipt = issue_receipt(derived, decided.batch.partition)};
    RoutedChunk routed = derived.partition->take(decided, context);
    send(routed, context);
  }

  /// The feeder learns of a derived source's progress as of any other's, though it has sent it nothing.
  std::shared_ptr<ChunkReceipt> issue_receipt(Derived& derived, std::size_t partition) const {
    return wiring().shared_status.issue_receipt(derived.partition->source(), partition,
                                                derived.next_sequence++);
  }

  void inform_derived(const RoutedChunk& routed, const DeliveryContext& parent) {
    for (Derived& derived : derived_) {
      if (derived.partition->parent() != parent.receipt->source) continue;
      // The parent's credit returns only behind the rows that were sent before, which bounds those too.
      const auto both = std::make_shared<std::pair<Credit, std::shared_ptr<ChunkReceipt>>>(
          parent.receipt, issue_receipt(derived, parent.receipt->partition));
      DeliveryContext context{.read_at = parent.read_at, .receipt = {both, both->second.get()}};
      RoutedChunk followed = derived.partition->follow(routed, parent, context);
      send(followed, context);
    }
  }

  /// Decoders finish in any order, and the log's order decides what is late.
  void take(RecordDelivery delivery) {
    const std::uint64_t sequence = delivery.context.receipt->sequence;
    if (sequence != next_sequence_) return static_cast<void>(early_.emplace(sequence, std::move(delivery)));
    route(delivery);
    while (const auto next = early_.extract(++next_sequence_)) route(next.mapped());
  }

  void route(RecordDelivery& delivery) {
    RoutedChunk routed = partition_->process(delivery.batch, delivery.context);
    const ChunkReceipt& receipt = *delivery.context.receipt;
    if (wiring().topology.options.task) {
      wiring().tap->send(receipt.source, receipt.partition, delivery.batch, routed.rows);
    } else {
      wiring().tap->pass(receipt.source, receipt.partition, delivery.batch, routed.rows);
    }
    send(routed, delivery.context);
    if (routed.left_out > 0) report_left_out(receipt, routed);
  }

  void send(RoutedChunk& routed, const DeliveryContext& context) {
    for (auto& [row_set, batches] : routed.rows) {
      const RowSet& rows = wiring().topology.row_sets[row_set];
      const std::size_t feature = rows.features.front();
      // A publisher waits for each shard to report the same progress.
      const bool goes_to_all = routed.is_news || std::ranges::any_of(rows.features, [&](std::size_t number) {
                                 return wiring().topology.plan.features[number].publish.has_value();
                               });
      // A watermark of `max_delay` is in no log, so in a cluster nothing may rest on it before it is
      // committed.
      const Topology& topology = wiring().topology;
      const bool goes_by_inbox =
          topology.options.task && topology.plan.sources[root_source(topology.plan, rows.source)].max_delay;
      if (wiring().tables[row_set] && !goes_by_inbox) {
        send_to(wiring().tables[row_set], std::move(batches.front()));
      } else if (rows.layout.has_table_stage) {
        wiring().transport->send(
            {topology.task_of_table_stage(feature), feature, TableRows{std::move(batches.front())}});
      } else {
        for (std::size_t shard = 0; shard < batches.size(); ++shard) {
          if (!goes_to_all && batches[shard].empty()) continue;
          send_to(goes_by_inbox ? FeaturePartitionActor() : wiring().shard_of_feature(feature, shard), shard,
                  feature, std::move(batches[shard]));
        }
      }
    }
    inform_derived(routed, context);
    for (auto& [shard, batch] : routed.triggers) send_to(wiring().routers[shard], std::move(batch));
    emit(output::late, routed.late);
    emit(output::rejects, routed.rejects);
    for (OutputBatch& landed : routed.landed) emit(landed.output, landed, context.receipt);
  }

  /// Logs the records that a rebuild rejects, whenever their count reaches a power of ten. They do not go to
  /// `rejects`, which may have them from the first reading.
  void report_left_out(const ChunkReceipt& receipt, const RoutedChunk& routed) {
    left_out_ += routed.left_out;
    if (left_out_ < next_report_) return;
    while (next_report_ <= left_out_) next_report_ *= 10;
    log_warning("a rebuild of `{}` leaves out {} of partition {} so far, such as position {}: {}",
                wiring().topology.plan.sources[receipt.source].name, counted(left_out_, "rejected record"),
                receipt.progress->partition, routed.first_left_out.position.value,
                routed.first_left_out.reason);
  }

  std::unique_ptr<SourcePartition> partition_;
  std::unique_ptr<RecordDecoder> decoder_;
  std::vector<Derived> derived_;
  std::uint64_t next_sequence_ = 0;
  std::map<std::uint64_t, RecordDelivery> early_;  ///< By sequence number. Their credits bound them.
  std::uint64_t left_out_ = 0;
  std::uint64_t next_report_ = 1;
};

}  // namespace

WatermarkSourceActor spawn_watermark_source(caf::actor_system& system, const Wiring& wiring,
                                            std::unique_ptr<SourcePartition> partition,
                                            std::vector<std::unique_ptr<DerivedPartition>> derived) {
  return system.spawn<WatermarkSource, shell_options>(&wiring, std::move(partition), std::move(derived));
}

}  // namespace tidegate
