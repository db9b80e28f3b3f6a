#pragma once

#include <caf/allowed_unsafe_message_type.hpp>
#include <caf/replies_to.hpp>
#include <caf/typed_actor.hpp>
#include <vector>

#include "messages/decided_records.hpp"
#include "messages/delivery.hpp"
#include "messages/outputs.hpp"
#include "messages/probe.hpp"
#include "messages/released_answers.hpp"
#include "messages/rows.hpp"
#include "messages/source_batch.hpp"
#include "messages/triggers.hpp"
#include "messages/watches.hpp"

// Every actor's typed interface. No message has a reply: results travel as messages of their own.
namespace tidegate {

/// A checkpoint barrier: asks an actor to post what has changed since the last one. It is sent only while no
/// other message is in flight, so the actors' parts form one consistent snapshot.
struct Barrier {
  std::vector<EventTime> horizons;  ///< For each feature, the oldest time at which it can still be read.
  bool compact = false;             ///< Histories are pruned and rewritten, whether or not that is due.
};
/// Tells a router that the clock has reached one of its deadlines.
struct Tick {};
/// A feature partition sends this to itself to check the waiting needs again: after new rows, and once a full
/// batch of its answers has been handled.
struct Recheck {};
/// A router sends this to itself after new answers, to send out what they have led to.
struct Flush {};
/// The sink has written a full batch of a router's decisions, so the router may write more.
struct DecisionsWritten {};
/// Asks a router to post its counters.
struct CountersRequest {};

/// The pipeline's rules have changed, and with them the fields that sources are decoded into. It is sent only
/// while no other message is in flight.
struct NewRules {};

/// The interface of an actor that takes these messages. Every actor also takes a Probe.
template <class... Messages>
using Accepts = caf::typed_actor<caf::reacts_to<Messages>..., caf::reacts_to<Probe>>;

/// Gathers the answers of waiting triggers. There is one for each key with such a trigger, and it ends when
/// its last handle is dropped.
using TriggerKeyActor = Accepts<Hold,            // from its router: one more trigger waits
                                IngestionEvent,  // from a feature partition
                                WatermarkEvent,  // from a feature partition
                                TimeoutEvent>;   // from a feature partition

/// New watches for one feature partition.
struct Watches {
  std::vector<Watch> watches;
  std::vector<TriggerKeyActor> keys;  ///< The actor to wake for each. Null if another task runs it.
};

/// Turns chunks into columns, and keeps nothing between them. There are a few for each thread, and each takes
/// the chunks of any partition.
using DecoderActor = Accepts<ChunkDelivery,  // from the feeder
                             NewRules>;

/// Keeps the watermarks, stamps records in the order of their log, and routes rows and triggers. There is one
/// for each partition of a source, which also serves the sources that are made from its triggers.
using WatermarkSourceActor =
    Accepts<RecordDelivery,  // from a decoder
            ChunkDelivery,   // from the feeder: too small to be worth a decoder
            DecidedRecords,  // from a router: for a source that is made from a trigger
            NewRules, Barrier>;

/// Tracks rows by primary key. There is one for each row set whose rows can move between keys.
using TableStageActor = Accepts<RowBatch,  // from a watermark source
                                Barrier>;

/// Owns the history of its keys, and answers asks. There is one for each history group and shard.
using FeaturePartitionActor = Accepts<RowBatch,         // from a watermark source or the table stage
                                      AskBatch,         // from a router: look these up
                                      Watches,          // from a router: answer these once they are met
                                      TimedOutWatches,  // from a router: answer these now
                                      ReleasedAnswers,  // from a router: keep these for corrections
                                      Recheck,          // from itself
                                      Barrier>;

/// Holds triggers, keeps their deadlines, and writes their decisions. There is one for each shard.
using TriggerRouterActor = Accepts<TriggerBatch,      // from a watermark source
                                   ReplyBatch,        // from a feature partition
                                   AnswerBatch,       // from a trigger key or a store
                                   Flush,             // from itself
                                   DecisionsWritten,  // from the credit that went to the sink
                                   Tick,              // from the driving thread
                                   CountersRequest,   // from the driving thread
                                   NewRules, Barrier>;

/// Merges the shards' changes into order. There is one for each published feature.
using PublisherActor = Accepts<ChangeBatch,  // from each of the feature's partitions
                               Barrier>;

/// Writes the records of all outputs. There is one for each gate.
using SinkActor = Accepts<OutputDelivery>;

}  // namespace tidegate

// CAF never has to serialize these: what goes to another task is encoded by the cluster's own codec.
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::AnswerBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::AskBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Barrier)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::ChangeBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::ChunkDelivery)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::DecidedRecords)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Flush)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Hold)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::IngestionEvent)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::NewRules)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::OutputDelivery)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::TimedOutWatches)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Probe)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::ReleasedAnswers)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::RecordDelivery)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::ReplyBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::RowBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::CountersRequest)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Tick)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::TimeoutEvent)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::TriggerBatch)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Recheck)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::Watches)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::WatermarkEvent)
CAF_ALLOW_UNSAFE_MESSAGE_TYPE(tidegate::DecisionsWritten)
