#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "actors/source/source_schema.hpp"
#include "actors/trigger/router.hpp"
#include "messages/trial.hpp"

namespace tidegate {

/// Decodes the records of trials. One thread uses it at a time.
class TrialReader {
 public:
  /// The topology must outlive it.
  explicit TrialReader(const Topology& topology) : topology_(topology) {}

  const SourceSchema& schema(std::size_t source) { return of(source).schema; }
  /// A batch of the one record, which has its own time if it states one.
  SourceBatch read(const TrialRecord& record);

 private:
  struct Source {
    Source(const Topology& topology, std::size_t source)
        : schema(topology, source), decoder(schema.make_decoder()) {}

    SourceSchema schema;
    RecordDecoder decoder;
  };

  Source& of(std::size_t source) { return sources_.try_emplace(source, topology_, source).first->second; }

  const Topology& topology_;
  std::map<std::size_t, Source> sources_;
};

/// Where a trial gets its answers. Both functions return once they have them all.
class TrialAnswers {
 public:
  virtual ~TrialAnswers() = default;

  /// In the order of the round's reads.
  virtual std::vector<TrialAnswer> read(TrialRound round) = 0;
  virtual AnswerBatch read_stores(std::vector<StoreRead> reads) = 0;
  virtual ArrivalTime now() const = 0;
  /// When the request came. Its deadline and its `waited_ms` both count from here.
  virtual ArrivalTime began() const { return now(); }
};

/// Decides an event that is in no log, with a router of its own, so that chains, lists and rules work as they
/// do for any trigger. After it has thrown, it may only be destroyed.
class TrialDecider {
 public:
  /// The topology must outlive it. It must have one shard, and every decision must go to `decisions` as JSON.
  explicit TrialDecider(const Topology& topology)
      : topology_(topology), reader_(topology), router_(topology, 0) {}

  /// Checks an event of the trigger's root source. `date` is its time if the source takes that from Kafka.
  /// Throws a UsageError that says why the source would reject it.
  TrialRecord admit(std::size_t trigger, std::string_view json, ArrivalTime date);
  /// Whether a `dedup` could find that a record of this source was sent again.
  bool can_be_resent(std::size_t source) const;

  /// The decision's line. Unless `is_row`, the event does not count in its own features. Throws a UsageError
  /// if the event is no such trigger.
  std::string decide(std::size_t trigger, const TrialRecord& event, bool is_row, TrialAnswers& answers);

 private:
  struct Work {
    TrialAnswers& answers;
    ArrivalTime began;
    bool is_row;
    std::map<std::size_t, std::optional<TrialRecord>>
        records;  ///< By source. Nothing where the event is none.
  };

  const std::optional<TrialRecord>& record_in(std::size_t source, Work& work);
  /// Nothing if the event is no such trigger.
  std::optional<std::string> run(std::size_t trigger, Work& work);
  std::optional<TriggerBatch> fire(std::size_t trigger, const TrialRecord& record);
  void answer_asks(TrialRound round, Work& work);

  const Topology& topology_;
  TrialReader reader_;
  Router router_;
};

}  // namespace tidegate
