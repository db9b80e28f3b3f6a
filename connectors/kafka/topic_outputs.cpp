#include "connectors/kafka/topic_outputs.hpp"

#include "connectors/kafka/admission.hpp"
#include "connectors/kafka/earlier_output.hpp"
#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/transactional_writer.hpp"

namespace tidegate::kafka {
namespace {

/// Buffers lines in memory, and commits them in a transaction with their checkpoint. So a transaction is open
/// only while it is sent, whatever the checkpoint interval, and one that fails can be sent again.
class ExactlyOnceOutputs final : public TopicOutputs {
 public:
  ExactlyOnceOutputs(const Plan& plan, const OutputOptions& options, Admission admission)
      : store_(options.store),
        wake_(options.wake),
        run_id_(admission.run_id),
        transaction_state_(std::move(admission.transaction_state)),
        topics_(topics_of_outputs(plan)),
        transactions_(plan, topics_, transaction_state_.transactional_id, transaction_state_.marker_key,
                      options.stop_requested) {
    if (admission.needs_marker) {
      transactions_.commit({}, {}, transaction_state_.last_marker);
    } else {
      // The producer that has just been fenced may have committed since the admission.
      transactions_.fail_if_overtaken(transaction_state_.last_marker);
    }
  }

  void take(const SharedOutput& records) override {
    const std::scoped_lock lock(mutex_);
    // Many small batches cost more than their lines.
    buffered_bytes_ += records->lines().size() + sizeof(OutputBatch) + 4 * Bytes::padding;
    buffered_.push_back(records);
    if (buffered_.size() == 1) wake_();
  }

  bool awaits_commit() const override { return buffered_bytes_ > 0; }

  bool is_full() const override { return buffered_bytes_ > std::size_t{32} << 20U; }

  void cut() override {
    const std::scoped_lock lock(mutex_);
    ensure(cut_.empty(), "lines were cut before the last ones were committed");
    cut_.swap(buffered_);
    buffered_bytes_ = 0;
  }

  void commit(Snapshot& snapshot) override {
    const CheckpointMarker previous = transaction_state_.last_marker;
    if (!cut_.empty()) transaction_state_.last_marker = {previous.number + 1, run_id_};
    snapshot.push_back(transaction_state_.write());
    if (!cut_.empty()) {
      if (store_ != nullptr)
        commit_one(*store_, PreparedCheckpoint::write(transaction_state_.last_marker, snapshot));
      transactions_.commit(cut_, previous, transaction_state_.last_marker, [&] {
        if (store_ != nullptr) commit_one(*store_, PreparedCheckpoint::append_lines(topics_, cut_));
      });
      cut_.clear();
      snapshot.push_back(PreparedCheckpoint::removal());
    }
    if (store_ != nullptr) store_->commit(snapshot);
  }

 private:
  SnapshotStore* store_;
  std::function<void()> wake_;
  std::uint64_t run_id_;
  TransactionState transaction_state_;
  std::vector<std::string> topics_;
  TransactionalWriter transactions_;
  std::mutex mutex_;
  std::vector<SharedOutput> buffered_;
  std::atomic<std::size_t> buffered_bytes_ = 0;
  std::vector<SharedOutput> cut_;
};

/// Sends records at once. A marker follows each checkpoint that had records, so that an older state is
/// refused.
class AtLeastOnceOutputs final : public TopicOutputs {
 public:
  AtLeastOnceOutputs(const Plan& plan, const OutputOptions& options, Admission admission)
      : store_(options.store),
        transaction_state_(std::move(admission.transaction_state)),
        run_id_(admission.run_id),
        saved_number_(transaction_state_.last_marker.number),
        trigger_topics_(trigger_topics(plan)),
        marker_topic_(marker_topic(transaction_state_.transactional_id)),
        // Messages never time out, since under a quota they may be queued for long. Producer notices an
        // outage itself.
        producer_(plan.kafka, topics_of_outputs(plan), {{"linger.ms", "1"}, {"message.timeout.ms", "0"}}, {},
                  options.stop_requested) {
    make_marker_topic(plan.kafka, marker_topic_);
    producer_.client().await_topic(marker_topic_);
    if (!admission.needs_marker) return;
    send_marker();
    finish();
  }

  void take(const SharedOutput& records) override {
    has_written_ = true;
    producer_.send_records(RecordRange::all_of(*records), Producer::Payload::copied,
                           OriginHeader{saved_number_, trigger_topics_}.text());
  }

  void cut() override {
    producer_.cut();
    cut_has_records_ = has_written_.exchange(false);
  }

  void commit(Snapshot& snapshot) override {
    producer_.await_cut();
    if (cut_has_records_) {
      transaction_state_.last_marker = {transaction_state_.last_marker.number + 1, run_id_};
      snapshot.push_back(transaction_state_.write());
    }
    if (store_ != nullptr) store_->commit(snapshot);
    saved_number_ = transaction_state_.last_marker.number;
    if (cut_has_records_) send_marker();
    producer_.refresh_partition_counts();
  }

  void finish() override {
    producer_.cut();
    producer_.await_cut();
  }

 private:
  void send_marker() {
    producer_.send(producer_.client().topic(marker_topic_), 0,
                   {transaction_state_.marker_key, transaction_state_.last_marker.json()});
  }

  SnapshotStore* store_;
  TransactionState transaction_state_;
  std::uint64_t run_id_;
  std::atomic<std::uint64_t> saved_number_;
  std::vector<std::uint64_t> trigger_topics_;
  std::string marker_topic_;
  std::atomic<bool> has_written_ = false;
  bool cut_has_records_ = false;
  Producer producer_;
};

}  // namespace

std::unique_ptr<TopicOutputs> open_topic_outputs(const Plan& plan, const OutputOptions& options) {
  if (writes_topics(plan)) {
    Admission admission = admit(plan, options);
    if (plan.kafka.at_least_once)
      return std::make_unique<AtLeastOnceOutputs>(plan, options, std::move(admission));
    return std::make_unique<ExactlyOnceOutputs>(plan, options, std::move(admission));
  }
  if (options.store == nullptr || !PreparedCheckpoint::exists(*options.store)) return nullptr;
  if (!has_brokers(plan.kafka)) {
    throw Failure(
        options.store->directory().string() +
        ": only the brokers know whether the last checkpoint counts; keep [kafka] for one more start");
  }
  admit(plan, options);
  return nullptr;
}

}  // namespace tidegate::kafka
