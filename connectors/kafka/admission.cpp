#include "connectors/kafka/admission.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "connectors/kafka/default_names.hpp"
#include "connectors/kafka/earlier_output.hpp"
#include "connectors/kafka/make_topic.hpp"
#include "connectors/kafka/settings.hpp"
#include "connectors/kafka/transactions.hpp"
#include "storage/checkpoint/manifest.hpp"
#include "storage/checkpoint/redeployment.hpp"

namespace tidegate::kafka {
namespace {

constexpr const char* stateless_key = "no-state";

std::uint64_t random_number() {
  std::random_device device;
  return std::uniform_int_distribution<std::uint64_t>()(device);
}

void commit_one(SnapshotStore& store, StreamWrite write) {
  Snapshot snapshot;
  snapshot.push_back(std::move(write));
  store.commit(snapshot);
}

/// A topic that may not be seen counts as absent.
bool has_marker_topic(TopicTails& tails, const std::string& id) {
  try {
    return tails.count_partitions(marker_topic(id)) > 0;
  } catch (const Setback&) {
    throw;
  } catch (const Failure&) {
    return false;
  }
}

Journal read_or_begin_journal(const Plan& plan, TopicTails& tails, const SavedState* saved,
                              bool keeps_state) {
  if (auto journal = saved != nullptr ? Journal::read(*saved) : std::nullopt) return *journal;
  Journal journal{name_or_default(plan, "transactional.id"),
                  keeps_state ? fmt::format("state-{:016x}", random_number()) : stateless_key};
  // Earlier releases kept no journal under `at_least_once`, so such a state may well have written.
  const auto manifest = saved != nullptr && plan.kafka.at_least_once ? Manifest::read(*saved) : std::nullopt;
  if (!manifest) journal.topics.emplace();
  if (plan.kafka.settings.contains("transactional.id")) return journal;
  // Their states go by the pipeline's path, which tells them apart, and a new state must meet their markers.
  const std::string earlier_id = name_from_path(plan);
  if ((manifest && manifest->destinations.empty()) || has_marker_topic(tails, earlier_id))
    journal.transactional_id = earlier_id;
  return journal;
}

/// A default id stays with the state, however the pipeline changes.
std::string next_transactional_id(const Plan& plan, const Journal& journal) {
  const auto named = plan.kafka.settings.find("transactional.id");
  return named != plan.kafka.settings.end() && writes_topics(plan) ? named->second : journal.transactional_id;
}

/// Compares a state with what the brokers hold: first with the markers, and where those say nothing about a
/// topic, with its newest records.
class CommitAudit {
 public:
  /// `directory` is empty if no state is kept.
  CommitAudit(const Plan& plan, TopicTails& tails, const Journal& journal,
              const std::optional<Prepared>& prepared, const std::string& directory, bool allow_loss)
      : plan_(plan),
        journal_(journal),
        in_doubt_(prepared ? std::optional(prepared->marker) : std::nullopt),
        state_(directory.empty() ? "a run without --state" : "the state in " + directory),
        allow_loss_(allow_loss),
        tails_(tails),
        highest_(in_doubt_.value_or(journal.last).number) {}

  void run() {
    const std::string id = next_transactional_id(plan_, journal_);
    const bool is_confirmed = check_markers();
    if (id != journal_.transactional_id) check_new_id(id);
    const std::vector<std::string> topics = topics_of_outputs(plan_);
    for (std::size_t output = 0; output < topics.size(); ++output) {
      if (topics[output].empty()) continue;
      const bool is_known = !journal_.topics || journal_.topics->contains(topics[output]);
      keeps_a_topic_ = keeps_a_topic_ || is_known;
      // Under `at_least_once`, records come before the first marker.
      if (is_known && (is_confirmed || (plan_.kafka.at_least_once && journal_.last.number == 0))) continue;
      // Such records name only a source, which other pipelines may read too. Decisions tell more.
      const bool is_left_to_decisions =
          (output == output::late || output == output::rejects || output == output::alerts) &&
          !plan_.triggers.empty() && !topics[output::decisions].empty() &&
          (!is_known || journal_.last.number == 0);
      if (!is_left_to_decisions) check_records(output, topics[output], is_known);
      if (!is_known) remark_on_new_topic(output, topics[output]);
    }
    if (!is_confirmed && journal_.last.number > 0) report_lost_marker();
  }

  const std::vector<std::string>& warnings() const { return warnings_; }
  /// Whether the state answers from now on for records that it may not have written.
  bool takes_over() const { return was_overruled_ || adopts_records_; }
  /// Whether the state goes on with its topics under a new id, where its older copies would not look.
  bool leaves_own_markers() const { return changes_id_ && owns_markers_ && keeps_a_topic_; }
  bool needs_marker() const { return needs_marker_ || takes_over(); }
  /// The greatest number of a transaction that was met.
  std::uint64_t highest() const { return highest_; }

 private:
  void refuse_unless_allowed(const std::string& cause, std::string_view remedy) {
    if (!allow_loss_)
      throw Failure(fmt::format("{}. {}, or pass {} to go on and risk repeats.", cause, remedy, loss_flag));
    if (!std::exchange(was_overruled_, true))
      warnings_.push_back(fmt::format("{}; {} says to go on", cause, loss_flag));
  }

  std::optional<KeyedMarker> newest_marker_of(const std::string& id) {
    const std::string topic = marker_topic(id);
    std::optional<KeyedMarker> newest = read_newest_marker(tails_, topic);
    if (newest) highest_ = std::max(highest_, newest->marker.number);
    const std::string limit = retention_limit(tails_.client().topic_config(topic).value_or(Settings{}));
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
                    id, state_),
        "Give the --state that wrote them (or, if that was another pipeline, give this one its own "
        "`transactional.id` in [kafka])");
  }

  /// Returns whether the newest marker shows that the state is the latest.
  bool check_markers() {
    const std::optional<KeyedMarker> newest = newest_marker_of(journal_.transactional_id);
    const Marker found = newest ? newest->marker : Marker{};
    owns_markers_ = newest && newest->key == journal_.key;
    if (in_doubt_ && found.is_of_checkpoint(*in_doubt_)) return true;
    needs_marker_ = found != journal_.last;
    if (!newest) return false;
    if (newest->key != journal_.key || journal_.key == stateless_key) {
      refuse_other_state(journal_.transactional_id);
    } else if (newest->is_beyond(journal_.key, journal_.last)) {
      refuse_unless_allowed(fmt::format("{} ends with transaction {}, but another copy of it has committed "
                                        "transaction {}, whose records would be written again",
                                        state_, journal_.last.number, found.number),
                            "Give the newer --state");
    }
    // Under `at_least_once` a marker follows its checkpoint, so a crash can leave it behind.
    return !needs_marker_ || was_overruled_ || plan_.kafka.at_least_once;
  }

  void check_new_id(const std::string& id) {
    const std::optional<KeyedMarker> newest = newest_marker_of(id);
    if (newest && newest->is_beyond(journal_.key, journal_.last)) refuse_other_state(id);
    changes_id_ = true;
    needs_marker_ = highest_ > 0;
  }

  bool accounts_for(const std::optional<Stamp>& stamp, bool is_open) const {
    if (is_open && in_doubt_ && (!stamp || stamp->transaction == in_doubt_->number)) return true;
    return stamp ? stamp->transaction <= journal_.last.number : journal_.last.number > 0;
  }

  void check_records(std::size_t output, const std::string& topic, bool is_known) {
    bool lacks_some = false;
    try {
      visit_earlier_output(tails_, plan_, output, [&](const std::optional<Stamp>& stamp, bool is_open) {
        // An earlier release's state that has committed nothing has lived beside these records so far.
        if (!stamp && !journal_.topics && journal_.last.number == 0 && !in_doubt_) {
          adopts_records_ = true;
          return;
        }
        lacks_some = lacks_some || !is_known || !accounts_for(stamp, is_open);
        has_met_stamp_ = has_met_stamp_ || stamp;
        if (stamp) highest_ = std::max(highest_, stamp->transaction);
      });
    } catch (const Setback&) {
      throw;
    } catch (const Failure& fault) {
      refuse_unless_allowed(
          fmt::format("{}, so it may hold records of this pipeline that {} lacks", fault.what(), state_),
          "Grant the right to read it");
    }
    if (!lacks_some) return;
    refuse_unless_allowed(
        fmt::format(
            "the topic `{}` holds records of this pipeline that {} lacks, so they would be written again",
            topic, state_),
        "Give the --state that wrote them, or name another topic");
  }

  void remark_on_new_topic(std::size_t output, const std::string& topic) {
    if (tails_.count_partitions(topic) == 0)
      return warnings_.push_back(
          fmt::format("there is no topic `{}` yet, so the brokers are asked to make it", topic));
    if (output != output::decisions && output != output::diverted && output != output::corrections) return;
    Settings config = tails_.client().topic_config(topic).value_or(Settings{});
    if (config["cleanup.policy"].find("compact") != std::string::npos)
      warnings_.push_back(
          fmt::format("the topic `{}` is compacted, so in time it keeps only each key's last record", topic));
  }

  void report_lost_marker() {
    const std::string cause =
        fmt::format("the topic `{}` no longer shows transaction {}, which {} includes",
                    marker_topic(journal_.transactional_id), journal_.last.number, state_);
    if (has_met_stamp_ && !in_doubt_)
      return warnings_.push_back(cause + "; the output topics show none after it");
    refuse_unless_allowed(cause + ", so nothing tells whether a later one was committed",
                          "Restore that topic");
  }

  const Plan& plan_;
  const Journal& journal_;
  std::optional<Marker> in_doubt_;
  std::string state_;  ///< Its name in messages.
  bool allow_loss_;
  TopicTails& tails_;
  std::vector<std::string> warnings_;
  std::uint64_t highest_;
  bool adopts_records_ = false;
  bool changes_id_ = false;
  bool has_met_stamp_ = false;
  bool keeps_a_topic_ = false;
  bool owns_markers_ = false;
  bool needs_marker_ = false;
  bool was_overruled_ = false;
};

/// Applies the prepared checkpoint if its transaction was committed, and otherwise discards it.
void settle(const Plan& plan, const OutputOptions& options, Prepared prepared, Journal& journal) {
  Transactions transactions(plan, prepared.topics, journal.transactional_id, journal.key,
                            options.stop_requested);
  const Marker committed = transactions.last_marker();
  if (!committed.is_of_checkpoint(prepared.marker)) {
    inform(fmt::format("transaction {} was not committed, so its records are made again",
                       prepared.marker.number));
    return commit_one(*options.store, Prepared::removal());
  }
  if (committed.left > 0) {
    inform(fmt::format("a part of transaction {} had been committed, so the rest is sent now",
                       committed.number));
    transactions.commit(prepared.lines, committed, prepared.marker);
  } else {
    inform(fmt::format("transaction {} had been committed, so its checkpoint counts", committed.number));
  }
  prepared.snapshot.push_back(Prepared::removal());
  options.store->commit(prepared.snapshot);
  journal.last = prepared.marker;
}

/// Writes `journal.last` under the id that the state is about to leave, which shuts out its older copies.
void leave_marker(const Plan& plan, const OutputOptions& options, const Journal& journal) {
  // After a crash, a marker that is ahead of the state would shut out the state itself.
  commit_one(*options.store, journal.write());
  const std::string topic = marker_topic(journal.transactional_id);
  Producer producer(plan.kafka, {}, {}, {}, options.stop_requested);
  producer.client().await_topic(topic);
  producer.send(producer.client().topic(topic), 0, {journal.key, journal.last.json()});
  producer.cut();
  producer.await_cut();
}

}  // namespace

void check_admission(const Plan& plan, const SavedState* saved, const std::string& directory) {
  if (!writes_topics(plan)) return;
  TopicTails tails(plan.kafka);
  const Journal journal = read_or_begin_journal(plan, tails, saved, !directory.empty());
  CommitAudit(plan, tails, journal, saved != nullptr ? Prepared::read(*saved) : std::nullopt, directory,
              false)
      .run();
}

Admission admit(const Plan& plan, const OutputOptions& options) {
  const bool keeps_state = options.store != nullptr;
  TopicTails tails(plan.kafka);
  Admission admission{read_or_begin_journal(plan, tails, options.store, keeps_state), random_number(), false};
  Journal& journal = admission.journal;
  std::optional<Prepared> prepared = keeps_state ? Prepared::read(*options.store) : std::nullopt;
  CommitAudit audit(plan, tails, journal, prepared, keeps_state ? options.store->directory().string() : "",
                    options.allow_state_loss);
  audit.run();
  for (const std::string& warning : audit.warnings()) warn(warning);

  const std::string id = next_transactional_id(plan, journal);
  if (prepared) {
    settle(plan, options, std::move(*prepared), journal);
  } else if (id != journal.transactional_id && !plan.kafka.at_least_once) {
    const Transactions fence(plan, {}, journal.transactional_id, journal.key, options.stop_requested);
  }
  if (!writes_topics(plan)) return admission;
  // From here on this state is the latest, and the one that it has replaced is refused.
  if (audit.takes_over() || audit.leaves_own_markers()) journal.last = {audit.highest() + 1, admission.run};
  if (audit.leaves_own_markers()) leave_marker(plan, options, journal);
  journal.transactional_id = id;
  if (!journal.topics) journal.topics.emplace();
  for (const std::string& topic : topics_of_outputs(plan)) {
    if (!topic.empty()) journal.topics->insert(topic);
  }
  admission.needs_marker = audit.needs_marker() && journal.last.number > 0;
  // Recovery must know where to look before there is anything to look for.
  if (keeps_state) commit_one(*options.store, journal.write());
  return admission;
}

}  // namespace tidegate::kafka
