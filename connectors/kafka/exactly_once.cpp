#include "connectors/kafka/exactly_once.hpp"

#include "connectors/kafka/earlier_output.hpp"
#include "connectors/kafka/transactions.hpp"

namespace tidegate::kafka {
namespace {

/// Lines wait in memory for their checkpoint. So a transaction is open only while it is sent, whatever the
/// interval, and one that fails can be sent again.
class ExactlyOnce final : public TopicOutputs {
 public:
  ExactlyOnce(const Plan& plan, const OutputOptions& options, Admission admission)
      : store_(options.store),
        run_(admission.run),
        journal_(std::move(admission.journal)),
        topics_(topics_of_outputs(plan)),
        transactions_(plan, topics_, journal_.transactional_id, journal_.key, options.stop_requested) {
    if (admission.needs_marker) {
      transactions_.commit({}, {}, journal_.last);
    } else {
      // The producer that has just been fenced may have committed since the admission.
      transactions_.fail_if_overtaken(journal_.last);
    }
  }

  void write(std::size_t output, std::string_view lines) override {
    const std::scoped_lock lock(mutex_);
    if (open_.empty() || open_.back().output != output ||
        open_.back().bytes.size() + lines.size() > small_part) {
      open_.push_back({output, {}});
    }
    open_.back().bytes.append(lines);
    open_bytes_ += lines.size();
  }

  void take(std::size_t output, Bytes& lines) override {
    if (lines.size() <= small_part) return write(output, lines.view());
    const std::scoped_lock lock(mutex_);
    open_bytes_ += lines.size();
    open_.push_back({output, std::move(lines)});
  }

  bool is_full() const override { return open_bytes_ > std::size_t{32} << 20U; }

  void cut() override {
    const std::scoped_lock lock(mutex_);
    ensure(cut_.empty(), "lines were cut before the last ones were committed");
    cut_.swap(open_);
    open_bytes_ = 0;
  }

  void commit(Snapshot& snapshot) override {
    const Marker previous = journal_.last;
    if (!cut_.empty()) journal_.last = {previous.number + 1, run_};
    snapshot.push_back(journal_.write());
    if (!cut_.empty()) {
      if (store_ != nullptr) save(Prepared::write(journal_.last, snapshot));
      transactions_.commit(cut_, previous, journal_.last, [&] {
        if (store_ != nullptr) save(Prepared::append_lines(topics_, cut_));
      });
      cut_.clear();
      snapshot.push_back(Prepared::removal());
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
  std::uint64_t run_;
  Journal journal_;
  std::vector<std::string> topics_;
  Transactions transactions_;
  std::mutex mutex_;
  std::vector<Lines> open_;
  std::atomic<std::size_t> open_bytes_ = 0;
  std::vector<Lines> cut_;
};

}  // namespace

std::unique_ptr<TopicOutputs> open_exactly_once(const Plan& plan, const OutputOptions& options,
                                                Admission admission) {
  return std::make_unique<ExactlyOnce>(plan, options, std::move(admission));
}

}  // namespace tidegate::kafka
