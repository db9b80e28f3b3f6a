#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/replies_to.hpp>
#include <caf/typed_actor.hpp>
#include <vector>

#include "messages/delivery.hpp"
#include "messages/outputs.hpp"
#include "messages/probe.hpp"
#include "messages/released_answers.hpp"
#include "messages/rows.hpp"
#include "messages/triggers.hpp"
#include "messages/watches.hpp"

// Every actor's typed interface. No message has a reply: results travel as messages of their own.
namespace tidegate {

/// Asks an actor to post what changed since the last one. It is sent only while no other message is
/// under way, so all parts belong to one cut.
struct Barrier {
  std::vector<EventTime> horizons;  ///< For each feature.
  bool compact = false;             ///< Histories are pruned and rewritten, whether or not that is due.
};
/// The clock has reached a deadline.
struct Tick {};
/// Rows have come in, so waiting needs are worth a look. A feature partition sends it to itself.
struct Recheck {};
/// Answers have come in, so there is something to send. A router sends it to itself.
struct Flush {};
/// The sink has written a full batch of a router's decisions, so the router may write more.
struct DecisionsWritten {};
/// Asks a router to post its tally.
struct CountersRequest {};

/// Every actor can be probed.
template <class... Messages>
using Accepts = caf::typed_actor<caf::reacts_to<Messages>..., caf::reacts_to<Probe>>;

/// One for each key with a trigger that waits. It ends when nobody holds its address any more.
using TriggerKeyActor = Accepts<Hold,            // from its router: one more trigger
                                IngestionEvent,  // from a feature partition, as are the next two
                                WatermarkEvent,  //
                                TimeoutEvent>;

struct Watches {
  std::vector<Watch> watches;
  std::vector<TriggerKeyActor> keys;  ///< The actor to wake for each. Null if another task runs it.
};

/// One for each partition of a source.
using WatermarkSourceActor = Accepts<ChunkDelivery,  // from the partition's reader
                                     Barrier>;

/// One for each feature whose rows can move between keys.
using TableStageActor = Accepts<RowBatch,  // from a watermark source
                                Barrier>;

/// One for each feature and shard.
using FeaturePartitionActor = Accepts<RowBatch,         // from a watermark source or the table stage
                                      AskBatch,         // from a router, as are the next three
                                      Watches,          //
                                      TimedOutWatches,  //
                                      ReleasedAnswers,  //
                                      Recheck,          //
                                      Barrier>;

/// One for each shard.
using TriggerRouterActor = Accepts<TriggerBatch,      // from a watermark source
                                   AnswerBatch,       // from a feature partition or a trigger key
                                   Flush,             //
                                   DecisionsWritten,  //
                                   Tick,              //
                                   CountersRequest,   //
                                   Barrier>;

/// One for each published feature.
using PublisherActor = Accepts<ChangeBatch,  // from each of the feature's partitions
                               Barrier>;

using SinkActor = Accepts<Lines>;

}  // namespace tidegate

// These never leave the process.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::AnswerBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::AskBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Barrier)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::ChangeBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::ChunkDelivery)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Flush)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Hold)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::IngestionEvent)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Lines)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::TimedOutWatches)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Probe)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::ReleasedAnswers)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::RowBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::CountersRequest)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Tick)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::TimeoutEvent)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::TriggerBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Recheck)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Watches)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::WatermarkEvent)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::DecisionsWritten)
