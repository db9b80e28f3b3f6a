// What a feeder learns from the receipts for its chunks.
#include <fmt/core.h>

#include "base/failure.hpp"
#include "base/log.hpp"
#include "formats/unmatched_filters.hpp"
#include "plan/derived_sources.hpp"
#include "runtime/feed/feeder.hpp"

namespace tidegate {

void Feeder::drain() {
  gate_.drain();
  collect();
}

void Feeder::enforce_hard_limit() {
  const Plan& plan = topology_.plan;
  const std::size_t limit = plan.limits.held_triggers_hard;
  if (status_.held < limit) return;
  drain();
  // What a task waits for, another task may yet read.
  if (status_.held < limit || topology_.options.task) return;
  // Unless the clock is virtual, pausing helps as long as a deadline or another source can release some.
  if (options_.paced && (status_.next_deadline != ArrivalTime::max() || !pacer_.stuck_need())) return;
  const Need& need = topology_.needs[pacer_.most_open_need()];
  throw Failure(fmt::format(
      "{} triggers are held, and `limits.held_triggers_hard` is {}: most wait for the need `{}` of `{}`. "
      "Make the watermark of `{}` move (`out_of_order`, or watermark records), shorten the `timeout`, or "
      "raise the limit.",
      status_.held, limit, need.plan->name, plan.triggers[need.trigger].name,
      plan.sources[need.source].name));
}

void Feeder::collect() {
  shared_status_.throw_if_failed();
  shared_status_.take_receipts(receipts_);
  for (std::unique_ptr<ChunkReceipt>& receipt : receipts_) {
    // A receipt comes back empty only from an actor that has failed.
    if (!receipt->progress) shared_status_.throw_if_failed();
    ensure(receipt->progress != nullptr, "a chunk was lost");
    InputPartition& partition = *by_source_[receipt->source][receipt->partition];
    const std::size_t index = receipt->sequence - partition.first_in_flight;
    // A source that is made from a trigger issues its own receipts.
    if (index >= partition.in_flight.size()) partition.in_flight.resize(index + 1);
    InputPartition::InFlight& sent = partition.in_flight[index];
    sent.receipt = std::move(receipt);
    for (; !partition.in_flight.empty() && partition.in_flight.front().receipt; ++partition.first_in_flight) {
      apply_receipt(partition, partition.in_flight.front());
      partition.in_flight.pop_front();
    }
    pacer_.note(partition);
    resting_[partition.source].note_receipts(partition);
  }
  // The status is read last, since it must cover the triggers of every receipt counted.
  shared_status_.read_status(status_);
  pacer_.update(status_);
  if (!options_.paced) return;
  shared_status_.wake_on_release(pacer_.is_at_limit());
  if (!pacer_.is_at_limit()) return;
  // Triggers may have been released just before the shared status was told to wake this thread for that.
  shared_status_.read_status(status_);
  pacer_.update(status_);
}

void Feeder::apply_receipt(InputPartition& partition, const InputPartition::InFlight& sent) {
  const ChunkReceipt& receipt = *sent.receipt;
  const EventTime before = pacer_.merge_time(partition);
  partition.greatest = receipt.greatest;
  partition.redecided_until = receipt.redecided_until;
  if (!partition.reader && receipt.has_records) ++chunks_delivered_;
  partition.watermark = std::max(partition.watermark, receipt.progress->watermarks.leading());
  const bool was_done = std::exchange(partition.done, receipt.progress->reader.ended);
  if (sent.bytes > 0) {
    --chunks_in_flight_;
    partition.bytes_in_flight -= sent.bytes;
    // Messages that hold no record, such as a connector's heartbeats, do not keep a partition from being
    // idle.
    if (receipt.has_records) partition.last_decoded_at = sent.read_at;
    if (partition.bytes_in_flight == 0) partition.last_record_at = partition.last_decoded_at;
    const EventTime after = pacer_.merge_time(partition);
    partition.measured = before.finite() || !after.finite();
    partition.time_per_byte =
        before.finite() ? static_cast<double>((after - before).count()) / static_cast<double>(sent.bytes) : 0;
  }
  SourceTotals& totals = sources_[partition.source];
  totals.progress.advance(*receipt.progress);
  totals.has_used_records |= receipt.has_used_records;
  if (receipt.counts.rejected > 0) report_rejects(partition, receipt);
  totals.counts += receipt.counts;
  partition.broken_promises += receipt.broken_promises;
  broken_promises_ += receipt.broken_promises;
  // A task sees only some of the partitions.
  if (partition.done && !was_done && !topology_.options.task && totals.progress.ended()) {
    log_warnings(unmatched_filters(topology_.plan, partition.source, totals.counts));
  }
}

void Feeder::report_rejects(const InputPartition& partition, const ChunkReceipt& receipt) {
  const std::string& source = topology_.plan.sources[partition.source].name;
  std::uint64_t seen = sources_[partition.source].counts.rejected;
  const std::uint64_t total = seen + receipt.counts.rejected;
  // After the first few, only each further power of ten is worth a line.
  if (std::to_string(total).size() > std::to_string(seen).size() && seen >= ChunkReceipt::max_rejects) {
    log_warning("`{}` has had {} records rejected so far", source, total);
  }
  const PartitionReader& reader =
      *by_source_[root_source(topology_.plan, partition.source)][partition.number]->reader;
  for (const Reject& reject : receipt.first_rejects) {
    const std::string message =
        fmt::format("{}: rejected from `{}`: {}", reader.locate(reject.position), source, reject.reason);
    if (topology_.options.strict) throw Failure(message + " (--strict)");
    if (seen++ < ChunkReceipt::max_rejects) log_warning("{}", message);
  }
}

}  // namespace tidegate
