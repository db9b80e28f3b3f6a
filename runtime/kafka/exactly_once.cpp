#include <fmt/core.h>

#include <random>

#include "runtime/kafka/journal.hpp"
#include "runtime/kafka/settings.hpp"
#include "runtime/kafka/topic_outputs.hpp"
#include "runtime/kafka/transactions.hpp"
#include "runtime/state/redeployment.hpp"

namespace tidegate::kafka {
namespace {

std::uint64_t random_number() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

/// Lines wait in memory for their checkpoint. So a transaction is open only while it is sent, whatever the
/// interval, and one that fails can be sent again.
class ExactlyOnce final : public TopicOutputs {
 public:
  ExactlyOnce(const Plan& plan, const std::vector<std::string>& topics, const OutputOptions& options)
      : store_(options.store), allow_loss_(options.allow_state_loss) {
    const std::optional<Journal> saved = store_ != nullptr ? Journal::read(*store_) : std::nullopt;
    const std::string wanted_id = name_or_default(plan, "transactional.id");
    journal_ = saved.value_or(Journal{
        wanted_id, store_ != nullptr ? fmt::format("state-{:016x}", random_number()) : "no-state", {}});
    const auto connect = [&] {
      transactions_.emplace(plan.kafka, topics, journal_.transactional_id, journal_.key,
                            options.stop_requested);
    };
    connect();
    if (saved) recover(transactions_->last_marker());
    if (store_ == nullptr) journal_.last = transactions_->last_marker();
    // A default id stays with the state, wherever that moves.
    if (journal_.transactional_id != wanted_id && plan.kafka.settings.contains("transactional.id")) {
      journal_ = {wanted_id, journal_.key, {}};
      connect();
      journal_.last = transactions_->last_marker();
    }
    // Recovery must know where to look before there is anything to look for.
    if (store_ != nullptr) commit_one(journal_.write());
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
      if (store_ != nullptr) commit_one(Prepared::write(journal_.last, snapshot));
      transactions_->commit(cut_, previous, journal_.last);
      cut_.clear();
      snapshot.push_back(Prepared::removal());
    }
    if (store_ != nullptr) store_->commit(snapshot);
  }

 private:
  /// Only a small part may grow, since growing copies it.
  static constexpr std::size_t small_part = std::size_t{16} << 10U;

  void commit_one(StreamWrite write) {
    Snapshot snapshot;
    snapshot.push_back(std::move(write));
    store_->commit(snapshot);
  }

  void recover(const Marker& committed) {
    std::optional<Prepared> prepared = Prepared::read(*store_);
    if (prepared && prepared->marker == committed) {
      inform(fmt::format("transaction {} had been committed, so its checkpoint counts", committed.number));
      prepared->snapshot.push_back(Prepared::removal());
      store_->commit(prepared->snapshot);
    } else {
      if (committed != journal_.last) report_mismatch(committed, prepared.has_value());
      if (prepared) {
        inform(fmt::format("transaction {} was not committed, so its records are made again",
                           prepared->marker.number));
        commit_one(Prepared::removal());
      }
    }
    journal_.last = committed;
  }

  void report_mismatch(const Marker& committed, bool in_doubt) const {
    const bool is_ahead = committed.number >= journal_.last.number;
    const std::string text =
        is_ahead
            ? fmt::format(
                  "the state in {} ends with transaction {}, but another copy of it has committed "
                  "transaction {}, whose records would be written again",
                  store_->directory().string(), journal_.last.number, committed.number)
            : fmt::format("the topic `{}` no longer shows transaction {}, which the state in {} includes",
                          marker_topic(journal_.transactional_id), journal_.last.number,
                          store_->directory().string());
    if (allow_loss_ || (!is_ahead && !in_doubt)) return warn(text);
    throw Failure(fmt::format("{}. Pass {} to go on and risk repeats.", text, loss_flag));
  }

  SnapshotStore* store_;
  bool allow_loss_;
  std::uint64_t run_ = random_number();
  Journal journal_;
  std::optional<Transactions> transactions_;
  std::mutex mutex_;
  std::vector<Lines> open_;
  std::atomic<std::size_t> open_bytes_ = 0;
  std::vector<Lines> cut_;
};

}  // namespace

std::unique_ptr<TopicOutputs> open_exactly_once(const Plan& plan, const std::vector<std::string>& topics,
                                                const OutputOptions& options) {
  return std::make_unique<ExactlyOnce>(plan, topics, options);
}

}  // namespace tidegate::kafka
