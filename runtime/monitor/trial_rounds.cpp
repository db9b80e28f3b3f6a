#include "runtime/monitor/trial_rounds.hpp"

#include <algorithm>
#include <set>

#include "actors/gate.hpp"
#include "actors/inspect/pending_trial.hpp"
#include "actors/trigger/trial.hpp"
#include "messages/probe.hpp"
#include "runtime/feed/feeder.hpp"

namespace tidegate {

TrialRounds::TrialRounds(const MonitoredNode& node)
    : node_(node), reader_(std::make_unique<TrialReader>(node.topology)) {}

TrialRounds::~TrialRounds() = default;

void TrialRounds::take_new_rules() {
  reader_ = std::make_unique<TrialReader>(node_.topology);
}

void TrialRounds::start(const LiveInspector::Call& call) {
  const Topology& topology = node_.topology;
  const TrialRound& round = call.request.trial;
  const auto has_known_need = [&](const TrialRead& read) { return read.need < topology.needs.size(); };
  const auto has_known_source = [&](const TrialRecord& record) {
    return record.source < topology.plan.sources.size();
  };
  if (round.version != topology.options.version() || !std::ranges::all_of(round.reads, has_known_need) ||
      !std::ranges::all_of(round.records, has_known_source))
    return call.reply(
        AdminResponse::failed(AdminResponse::Fault::unavailable, "the pipeline is being changed"));

  const auto pending =
      std::make_shared<PendingTrial>(topology, round, node_.clock.now() - round.waited, call.reply);
  if (round.reads.empty() && !round.records.empty()) {
    pending->record = reader_->read(round.records.front());
    node_.gate.probe_partitions(round.records.front().source, {.trial = pending});
  } else {
    add_own_rows(*pending);
  }
  std::set<std::pair<std::size_t, std::size_t>> probed;
  for (const TrialRead& read : round.reads) {
    const auto place = pending->place_of(read);
    if (probed.insert(place).second)
      node_.gate.probe_shard(place.second,
                             {.feature = topology.needs[read.need].plan->feature, .trial = pending});
  }
  if (node_.runs_actors) node_.gate.drain();
  // A need may wait for its source to have been read to the end that it has now.
  if (round.otherwise) return;
  node_.feeder.request_samples();
  node_.wake();
}

void TrialRounds::add_own_rows(PendingTrial& pending) {
  const Topology& topology = node_.topology;
  for (const TrialRecord& record : pending.round().records) {
    const SourceBatch batch = reader_->read(record);
    if (batch.flags[0].is_faulty) continue;
    for (const RowMaker& maker : reader_->schema(record.source).row_makers()) {
      const auto reads_it = [&](const TrialRead& read) {
        return topology.features[topology.needs[read.need].plan->feature].row_set == maker.row_set();
      };
      if (std::ranges::none_of(pending.round().reads, reads_it)) continue;
      for (RowBatch& rows : maker.make(batch, select_all(1))) {
        if (!rows.empty()) pending.own_rows.emplace(maker.row_set(), std::move(rows));
      }
    }
  }
}

}  // namespace tidegate
