#include "connectors/kafka/admission.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/random_id.hpp"
#include "connectors/kafka/earlier_output.hpp"
#include "connectors/kafka/make_topic.hpp"
#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/transactional_writer.hpp"
#include "storage/checkpoint/manifest.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate::kafka {
namespace {

constexpr const char* stateless_key = "no-state";

/// A topic that this client is not authorized to describe counts as absent.
bool has_marker_topic(TailReader& tail_reader, const std::string& id) {
  try {
    return tail_reader.count_partitions(marker_topic(id)) > 0;
  } catch (const RetriableError&) {
    throw;
  } catch (const Failure&) {
    return false;
  }
}

TransactionState read_or_create_transaction_state(const Plan& plan, TailReader& tail_reader,
                                                  const SavedState* saved, bool keeps_state) {
  if (auto transaction_state = saved != nullptr ? TransactionState::read(*saved) : std::nullopt)
    return *transaction_state;
  TransactionState transaction_state{name_or_default(plan, "transactional.id"),
                                     keeps_state ? fmt::format("state-{:016x}", random_id()) : stateless_key};
  // Earlier releases saved no transaction state under `at_least_once`. Such a state may still have written
  // records, so its list of topics stays unknown.
  const auto manifest = saved != nullptr && plan.kafka.at_least_once ? Manifest::read(*saved) : std::nullopt;
  if (!manifest) transaction_state.topics.emplace();
  if (plan.kafka.settings.contains("transactional.id")) return transaction_state;
  // Earlier releases derived the default id from the pipeline's path. A state of theirs, known by a manifest
  // without destinations, keeps that id. A new state takes it too if its marker topic exists, so that it sees
  // their markers.
  const std::string earlier_id = name_from_path(plan);
  if ((manifest && manifest->destinations.empty()) || has_marker_topic(tail_reader, earlier_id))
    transaction_state.transactional_id = earlier_id;
  return transaction_state;
}

/// The transactional id to use from now on. A default id stays with the state, however the pipeline changes.
std::string next_transactional_id(const Plan& plan, const TransactionState& transaction_state) {
  const auto named = plan.kafka.settings.find("transactional.id");
  return named != plan.kafka.settings.end() && writes_topics(plan) ? named->second
                                                                   : transaction_state.transactional_id;
}

/// Checks that a state includes all that its pipeline has committed to Kafka, and writes nothing. It compares
/// the state with the newest marker first. Where the markers say nothing about an output topic, it reads that
/// topic's newest records.
class CommitAudit {
 public:
  /// `directory` is empty if no state is kept.
  CommitAudit(const Plan& plan, TailReader& tail_reader, const TransactionState& transaction_state,
              const std::optional<PreparedCheckpoint>& prepared, const std::string& directory,
              bool allow_loss)
      : plan_(plan),
        transaction_state_(transaction_state),
        in_doubt_(prepared ? std::optional(prepared->marker) : std::nullopt),
        state_name_(directory.empty() ? "a run without --state" : "the state in " + directory),
        allow_loss_(allow_loss),
        tail_reader_(tail_reader),
        highest_transaction_(in_doubt_.value_or(transaction_state.last_marker).number) {}

  void run() {
    const std::string id = next_transactional_id(plan_, transaction_state_);
    const bool is_confirmed = check_markers();
    if (id != transaction_state_.transactional_id) check_new_id(id);
    const std::vector<std::string> topics = topics_of_outputs(plan_);
    for (std::size_t output = 0; output < topics.size(); ++output) {
      if (topics[output].empty()) continue;
      const bool is_known = !transaction_state_.topics || transaction_state_.topics->contains(topics[output]);
      keeps_a_topic_ = keeps_a_topic_ || is_known;
      // Under `at_least_once` records are sent before the first marker, so a state without a marker may own
      // some.
      if (is_known &&
          (is_confirmed || (plan_.kafka.at_least_once && transaction_state_.last_marker.number == 0)))
        continue;
      // Late records, rejects and alerts name only a source, which other pipelines may read too. Decisions
      // name a trigger, so their topic is the better evidence.
      const bool is_left_to_decisions =
          (output == output::late || output == output::rejects || output == output::alerts) &&
          !plan_.triggers.empty() && !topics[output::decisions].empty() &&
          (!is_known || transaction_state_.last_marker.number == 0);
      if (!is_left_to_decisions) check_records(output, topics[output], is_known);
      if (!is_known) warn_about_new_topic(output, topics[output]);
    }
    if (!is_confirmed && transaction_state_.last_marker.number > 0) report_lost_marker();
  }

  const std::vector<std::string>& warnings() const { return warnings_; }
  /// Whether the state is responsible from now on for records that it may not have written.
  bool takes_over() const { return is_loss_accepted_ || adopts_records_; }
  /// Whether the state keeps an output topic but changes its transactional id. Older copies of the state
  /// would not look at the new id's markers.
  bool abandons_marker_topic() const { return changes_id_ && owns_markers_ && keeps_a_topic_; }
  bool needs_marker() const { return needs_marker_ || takes_over(); }
  /// The highest transaction number seen in the state, a marker or a record's header.
  std::uint64_t highest_transaction() const { return highest_transaction_; }

 private:
  void refuse_unless_allowed(const std::string& cause, std::string_view remedy) {
    if (!allow_loss_)
      throw Failure(
          fmt::format("{}. {}, or pass {} to go on and risk repeats.", cause, remedy, state_loss_flag));
    if (!std::exchange(is_loss_accepted_, true))
      warnings_.push_back(fmt::format("{}; {} says to go on", cause, state_loss_flag));
  }

  std::optional<KeyedMarker> newest_marker_of(const std::string& id) {
    const std::string topic = marker_topic(id);
    std::optional<KeyedMarker> newest = read_newest_marker(tail_reader_, topic);
    if (newest) highest_transaction_ = std::max(highest_transaction_, newest->marker.number);
    const std::string limit = retention_limit(tail_reader_.client().topic_config(topic).value_or(Settings{}));
    if (limit.empty()) return newest;
    throw Failure(fmt::format(
        "the topic `{}` has {}, so it would delete the markers that keep records from being written twice. "
        "Set its `cleanup.policy` to `compact`, and start again.",
        topic, limit));
  }

  void refuse_other_state(const std::string& id) {
    refuse_unless_allowed(
        fmt::format("this pipeline has written to its topics as `{}`, and {} lacks those commits, so their "
                    "records would be written again",
                    id, state_name_),
        "Give the --state that wrote them (or, if that was another pipeline, give this one its own "
        "`transactional.id` in [kafka])");
  }

  /// Returns whether the newest marker shows that the state is the latest.
  bool check_markers() {
    const std::optional<KeyedMarker> newest = newest_marker_of(transaction_state_.transactional_id);
    const CheckpointMarker found = newest ? newest->marker : CheckpointMarker{};
    owns_markers_ = newest && newest->key == transaction_state_.marker_key;
    if (in_doubt_ && found.is_of_checkpoint(*in_doubt_)) return true;
    needs_marker_ = found != transaction_state_.last_marker;
    if (!newest) return false;
    if (newest->key != transaction_state_.marker_key || transaction_state_.marker_key == stateless_key) {
      refuse_other_state(transaction_state_.transactional_id);
    } else if (newest->is_beyond(transaction_state_.marker_key, transaction_state_.last_marker)) {
      refuse_unless_allowed(fmt::format("{} ends with transaction {}, but another copy of it has committed "
                                        "transaction {}, whose records would be written again",
                                        state_name_, transaction_state_.last_marker.number, found.number),
                            "Give the newer --state");
    }
    // Under `at_least_once` a marker is sent after its checkpoint, so after a crash it may lag the state.
    return !needs_marker_ || is_loss_accepted_ || plan_.kafka.at_least_once;
  }

  void check_new_id(const std::string& id) {
    const std::optional<KeyedMarker> newest = newest_marker_of(id);
    if (newest && newest->is_beyond(transaction_state_.marker_key, transaction_state_.last_marker))
      refuse_other_state(id);
    changes_id_ = true;
    needs_marker_ = highest_transaction_ > 0;
  }

  /// Whether the state, or its checkpoint in doubt, includes the record with this header.
  bool accounts_for(const std::optional<OriginHeader>& header, bool is_open) const {
    if (is_open && in_doubt_ && (!header || header->transaction == in_doubt_->number)) return true;
    return header ? header->transaction <= transaction_state_.last_marker.number
                  : transaction_state_.last_marker.number > 0;
  }

  void check_records(std::size_t output, const std::string& topic, bool is_known) {
    bool lacks_some = false;
    const auto visit = [&](const std::optional<OriginHeader>& header, bool is_open) {
      // A state from an earlier release that has committed nothing has run beside these records so far, so it
      // is not refused for them now.
      if (!header && !transaction_state_.topics && transaction_state_.last_marker.number == 0 && !in_doubt_) {
        adopts_records_ = true;
        return;
      }
      lacks_some = lacks_some || !is_known || !accounts_for(header, is_open);
      has_seen_header_ = has_seen_header_ || header;
      if (header) highest_transaction_ = std::max(highest_transaction_, header->transaction);
    };
    try {
      visit_earlier_output(tail_reader_, plan_, output, visit);
    } catch (const RetriableError&) {
      throw;
    } catch (const Failure& fault) {
      refuse_unless_allowed(
          fmt::format("{}, so it may hold records of this pipeline that {} lacks", fault.what(), state_name_),
          "Grant the right to read it");
    }
    if (!lacks_some) return;
    refuse_unless_allowed(
        fmt::format(
            "the topic `{}` holds records of this pipeline that {} lacks, so they would be written again",
            topic, state_name_),
        "Give the --state that wrote them, or name another topic");
  }

  void warn_about_new_topic(std::size_t output, const std::string& topic) {
    if (tail_reader_.count_partitions(topic) == 0)
      return warnings_.push_back(
          fmt::format("there is no topic `{}` yet, so the brokers are asked to make it", topic));
    if (output != output::decisions && output != output::diverted && output != output::corrections) return;
    const CleanupPolicy policy = tail_reader_.client().cleanup_policy(topic);
    if (policy == CleanupPolicy::compact_only || policy == CleanupPolicy::compact_and_delete)
      warnings_.push_back(
          fmt::format("the topic `{}` is compacted, so in time it keeps only each key's last record", topic));
  }

  void report_lost_marker() {
    const std::string cause = fmt::format("the topic `{}` no longer shows transaction {}, which {} includes",
                                          marker_topic(transaction_state_.transactional_id),
                                          transaction_state_.last_marker.number, state_name_);
    if (has_seen_header_ && !in_doubt_)
      return warnings_.push_back(cause + "; the output topics show none after it");
    refuse_unless_allowed(cause + ", so nothing tells whether a later one was committed",
                          "Restore that topic");
  }

  const Plan& plan_;
  const TransactionState& transaction_state_;
  /// The marker of a prepared checkpoint, whose transaction may or may not have been committed.
  std::optional<CheckpointMarker> in_doubt_;
  std::string state_name_;  ///< How messages name the state.
  bool allow_loss_;
  TailReader& tail_reader_;
  std::vector<std::string> warnings_;
  std::uint64_t highest_transaction_;
  bool adopts_records_ = false;
  bool changes_id_ = false;
  bool has_seen_header_ = false;
  bool keeps_a_topic_ = false;
  bool owns_markers_ = false;
  bool needs_marker_ = false;
  bool is_loss_accepted_ = false;
};

/// Applies the prepared checkpoint if its transaction was committed, and otherwise discards it.
void resolve_prepared_checkpoint(const Plan& plan, const OutputOptions& options, PreparedCheckpoint prepared,
                                 TransactionState& transaction_state) {
  TransactionalWriter transactions(plan, prepared.topics, transaction_state.transactional_id,
                                   transaction_state.marker_key, options.stop_requested);
  const CheckpointMarker committed = transactions.last_marker();
  if (!committed.is_of_checkpoint(prepared.marker)) {
    inform(fmt::format("transaction {} was not committed, so its records are made again",
                       prepared.marker.number));
    return commit_one(*options.store, PreparedCheckpoint::removal());
  }
  if (committed.bytes_left > 0) {
    inform(fmt::format("a part of transaction {} had been committed, so the rest is sent now",
                       committed.number));
    transactions.commit(prepared.lines, committed, prepared.marker);
  } else {
    inform(fmt::format("transaction {} had been committed, so its checkpoint counts", committed.number));
  }
  prepared.snapshot.push_back(PreparedCheckpoint::removal());
  options.store->commit(prepared.snapshot);
  transaction_state.last_marker = prepared.marker;
}

/// Writes the state's last marker under the transactional id that it is about to leave, so that older copies
/// of the state are refused.
void write_final_marker(const Plan& plan, const OutputOptions& options,
                        const TransactionState& transaction_state) {
  // The state is saved first: after a crash, a marker that is ahead of the state would get the state itself
  // refused.
  commit_one(*options.store, transaction_state.write());
  const std::string topic = marker_topic(transaction_state.transactional_id);
  Producer producer(plan.kafka, {}, {}, {}, options.stop_requested);
  producer.client().await_topic(topic);
  producer.send(producer.client().topic(topic), 0,
                {transaction_state.marker_key, transaction_state.last_marker.json()});
  producer.cut();
  producer.await_cut();
}

}  // namespace

void check_admission(const Plan& plan, const SavedState* saved, const std::string& directory) {
  if (!writes_topics(plan)) return;
  TailReader tail_reader(plan.kafka);
  const TransactionState transaction_state =
      read_or_create_transaction_state(plan, tail_reader, saved, !directory.empty());
  CommitAudit(plan, tail_reader, transaction_state,
              saved != nullptr ? PreparedCheckpoint::read(*saved) : std::nullopt, directory, false)
      .run();
}

Admission admit(const Plan& plan, const OutputOptions& options) {
  const bool keeps_state = options.store != nullptr;
  TailReader tail_reader(plan.kafka);
  Admission admission{read_or_create_transaction_state(plan, tail_reader, options.store, keeps_state),
                      random_id(), false};
  TransactionState& transaction_state = admission.transaction_state;
  std::optional<PreparedCheckpoint> prepared =
      keeps_state ? PreparedCheckpoint::read(*options.store) : std::nullopt;
  CommitAudit audit(plan, tail_reader, transaction_state, prepared,
                    keeps_state ? options.store->directory().string() : "", options.allow_state_loss);
  audit.run();
  for (const std::string& warning : audit.warnings()) warn(warning);

  const std::string id = next_transactional_id(plan, transaction_state);
  if (prepared) {
    resolve_prepared_checkpoint(plan, options, std::move(*prepared), transaction_state);
  } else if (id != transaction_state.transactional_id && !plan.kafka.at_least_once) {
    const TransactionalWriter fence(plan, {}, transaction_state.transactional_id,
                                    transaction_state.marker_key, options.stop_requested);
  }
  if (!writes_topics(plan)) return admission;
  // A marker above all others makes this state the latest, so the state that it replaces is refused from now
  // on.
  if (audit.takes_over() || audit.abandons_marker_topic())
    transaction_state.last_marker = {audit.highest_transaction() + 1, admission.run_id};
  if (audit.abandons_marker_topic()) write_final_marker(plan, options, transaction_state);
  transaction_state.transactional_id = id;
  if (!transaction_state.topics) transaction_state.topics.emplace();
  for (const std::string& topic : topics_of_outputs(plan)) {
    if (!topic.empty()) transaction_state.topics->insert(topic);
  }
  admission.needs_marker = audit.needs_marker() && transaction_state.last_marker.number > 0;
  // The id and the topics are saved before anything is written under them, so that recovery knows where to
  // look.
  if (keeps_state) commit_one(*options.store, transaction_state.write());
  return admission;
}

}  // namespace tidegate::kafka
