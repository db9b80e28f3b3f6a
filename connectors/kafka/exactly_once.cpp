#include "connectors/kafka/exactly_once.hpp"

#include "connectors/kafka/earlier_output.hpp"
#include "connectors/kafka/transactional_writer.hpp"

namespace tidegate::kafka {
namespace {

/// Lines wait in memory for their checkpoint. So a transaction is open only while it is sent, whatever the
/// interval, and one that fails can be sent again.
class ExactlyOnceOutputs final : public TopicOutputs {
 public:
  ExactlyOnceOutputs(const Plan& plan, const OutputOptions& options, Admission admission)
      : store_(options.store),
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

  void write(std::size_t output, std::string_view lines) override {
    const std::scoped_lock lock(mutex_);
    if (buffered_.empty() || buffered_.back().output != output ||
        buffered_.back().bytes.size() + lines.size() > small_part) {
      buffered_.push_back({output, {}});
    }
    buffered_.back().bytes.append(lines);
    buffered_bytes_ += lines.size();
  }

  void take(std::size_t output, Bytes& lines) override {
    if (lines.size() <= small_part) return write(output, lines.view());
    const std::scoped_lock lock(mutex_);
    buffered_bytes_ += lines.size();
    buffered_.push_back({output, std::move(lines)});
  }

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
      if (store_ != nullptr) save(PreparedCheckpoint::write(transaction_state_.last_marker, snapshot));
      transactions_.commit(cut_, previous, transaction_state_.last_marker, [&] {
        if (store_ != nullptr) save(PreparedCheckpoint::append_lines(topics_, cut_));
      });
      cut_.clear();
      snapshot.push_back(PreparedCheckpoint::removal());
    }
    if (store_ != nullptr) store_->commit(snapshot);
  }

 private:
  /// Only a small part may grow, since growing copies it.
  static constexpr std::size_t small_part = std::size_t{16} << 10U;

  void save(StreamWrite write) {
    Snapshot snapshot;
    snapshot.push_back(std::move(write));
    store_->commit(snapshot);
  }

  SnapshotStore* store_;
  std::uint64_t run_id_;
  TransactionState transaction_state_;
  std::vector<std::string> topics_;
  TransactionalWriter transactions_;
  std::mutex mutex_;
  std::vector<Lines> buffered_;
  std::atomic<std::size_t> buffered_bytes_ = 0;
  std::vector<Lines> cut_;
};

}  // namespace

std::unique_ptr<TopicOutputs> open_exactly_once(const Plan& plan, const OutputOptions& options,
                                                Admission admission) {
  return std::make_unique<ExactlyOnceOutputs>(plan, options, std::move(admission));
}

}  // namespace tidegate::kafka
