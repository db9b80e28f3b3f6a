#pragma once

#include <caf/actor_system.hpp>
#include <caf/actor_system_config.hpp>
#include <caf/send.hpp>
#include <caf/typed_event_based_actor.hpp>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "actors/output/record_writer.hpp"
#include "actors/shared_status.hpp"
#include "actors/source/source_schema.hpp"
#include "base/clock.hpp"
#include "base/failure.hpp"
#include "base/prefetch.hpp"
#include "messages/interfaces.hpp"
#include "messages/remote_message.hpp"
#include "messages/store_reads.hpp"
#include "plan/topology.hpp"

namespace tidegate {

class RowTap;

/// The services and actor handles that all actors share. The handles are set before the first message is
/// sent, and never change. In a cluster, those of the actors that other tasks run are null.
struct Wiring {
  const Topology& topology;
  const Clock& clock;
  SharedStatus& shared_status;
  StoreReads* stores;
  RemoteTransport* transport;
  std::vector<std::unique_ptr<SourceSchema>> schemas;  ///< For each source.
  std::vector<DecoderActor> decoders;
  /// For each source and partition. A partition that appears is added while no actor runs.
  std::vector<std::vector<WatermarkSourceActor>> sources;
  std::vector<TableStageActor> tables;                     ///< For each row set; null if it has none.
  std::vector<std::vector<FeaturePartitionActor>> groups;  ///< For each history group and shard.
  std::vector<PublisherActor> publishers;                  ///< For each feature; null if it is not published.
  std::vector<TriggerRouterActor> routers;
  SinkActor sink;
  RowTap* tap = nullptr;
  /// The trigger keys that wait for an answer from another task. A task has one thread, so its actors share
  /// this without a lock.
  mutable std::map<NeedId, TriggerKeyActor> remote_watchers;

  const FeaturePartitionActor& shard_of_feature(std::size_t feature, std::size_t shard) const {
    return groups[topology.row_set_of(feature).group][shard];
  }
};

/// Actors find the wiring through their system, since a trigger key has no room for a pointer.
struct WiredConfig : caf::actor_system_config {
  const Wiring* wiring = nullptr;
};

/// The base of every actor. A shell does the messaging for a plain class that holds the rules. An exception
/// in a handler ends the actor, and is reported through `SharedStatus::fail`. The CAF calls that differ
/// between its versions are kept here.
template <class Interface>
class Shell : public Interface::base {
 public:
  Shell(caf::actor_config& config, const Wiring* wiring) : Interface::base(config) {
    this->set_exception_handler([wiring](caf::scheduled_actor* /*self*/, std::exception_ptr& thrown) {
      try {
        std::rethrow_exception(thrown);
      } catch (const std::exception& error) {
        wiring->shared_status.fail(describe_failure(error));
      }
      return caf::make_error(caf::sec::runtime_error);
    });
  }

 protected:
  using Behavior = typename Interface::behavior_type;

  const Wiring& wiring() const {
    return *static_cast<const WiredConfig&>(this->home_system().config()).wiring;
  }

  /// Sends anonymously, so that CAF neither counts a reference to this actor nor sends it empty replies.
  template <class Receiver, class Message>
  void send_to(const Receiver& receiver, Message message) {
    this->anon_send(receiver, std::move(message));
  }

  /// Sends to `receiver` if this gate runs it, and otherwise to `task`, which does.
  template <class Receiver, class Message>
  void send_to(const Receiver& receiver, std::size_t task, std::size_t feature, Message message) {
    if (receiver) return send_to(receiver, std::move(message));
    wiring().transport->send({task, feature, std::move(message)});
  }

  template <class Message>
  void send_to_shard(std::size_t feature, std::size_t shard, Message message) {
    send_to(wiring().shard_of_feature(feature, shard), shard, feature, std::move(message));
  }

  /// Sends the records to the sink, and leaves `records` empty.
  void emit(std::size_t output, OutputBatch& records, Credit credit = nullptr) {
    if (records.empty()) return;
    records.output = output;
    wiring().shared_status.add_unwritten(records.lines().size());
    send_to(wiring().sink, OutputDelivery{std::exchange(records, {}), std::move(credit)});
  }

  template <class State, class... Arguments>
  void post_snapshot(State& state, Arguments... arguments) {
    Snapshot part;
    state.save(part, arguments...);
    wiring().shared_status.post_snapshot(std::move(part));
  }
};

/// Makes a credit that holds `inner`, and sends `message` once every message that carries the credit has been
/// handled.
template <class Receiver, class Message>
Credit send_when_done(Receiver receiver, Message message, Credit inner = nullptr) {
  return {new Credit(std::move(inner)), [receiver = std::move(receiver), message](const Credit* kept) {
            caf::anon_send(receiver, message);
            delete kept;
          }};
}

/// How many iterations ahead a loop over trigger keys prefetches their actors.
inline constexpr std::size_t actor_prefetch_distance = 3;

/// A trigger key that has waited is no longer in the processor's caches, and a message touches most of its
/// memory.
inline void prefetch_actor(const TriggerKeyActor& key) {
  const auto* block = reinterpret_cast<const char*>(caf::actor_cast<caf::actor_control_block*>(key));
  if (block != nullptr) prefetch_all(std::span(block, CAF_CACHE_LINE_SIZE + sizeof(TriggerKeyActor::base)));
}

/// Sends a trigger key the event that says why its need was answered.
void wake_key(const TriggerKeyActor& key, Wakeup wakeup);

/// Calls `wake`. The trigger keys that it runs on this thread add their answers to `batches`, one for each
/// router, which the caller then sends. A message from each key would cost as much as waking it.
void pool_answers(std::vector<AnswerBatch>& batches, const std::function<void()>& wake);

class ChangeMerger;
class DerivedPartition;
class GroupShard;
class Router;
class RowTable;
class SourcePartition;

DecoderActor spawn_decoder(caf::actor_system& system, const Wiring& wiring);
WatermarkSourceActor spawn_watermark_source(caf::actor_system& system, const Wiring& wiring,
                                            std::unique_ptr<SourcePartition> partition,
                                            std::vector<std::unique_ptr<DerivedPartition>> derived);
TableStageActor spawn_table_stage(caf::actor_system& system, const Wiring& wiring, std::size_t row_set,
                                  std::unique_ptr<RowTable> table);
FeaturePartitionActor spawn_feature_partition(caf::actor_system& system, const Wiring& wiring,
                                              std::unique_ptr<GroupShard> shard);
TriggerRouterActor spawn_trigger_router(caf::actor_system& system, const Wiring& wiring, std::size_t shard,
                                        std::unique_ptr<Router> router);
TriggerKeyActor spawn_trigger_key(caf::actor_system& system, const Wiring& wiring, Hold first);
PublisherActor spawn_publisher(caf::actor_system& system, const Wiring& wiring,
                               std::unique_ptr<ChangeMerger> merger);
SinkActor spawn_sink(caf::actor_system& system, const Wiring& wiring, std::vector<RecordWriter*> outputs);

/// Actors start with their first message, and the system does not keep a count of them.
inline constexpr auto shell_options = caf::hidden + caf::lazy_init;

}  // namespace tidegate
