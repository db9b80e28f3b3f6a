#pragma once

#include <string>
#include <utility>
#include <vector>

#include "messages/probe.hpp"

// How each kind of actor replies to a probe. An actor calls these from its own message handler, so they may
// read its state. `mailbox` is the number of messages that wait for it.
namespace tidegate {

class FeatureShard;
class Router;
class SourcePartition;
struct Topology;

/// A probe that a router must forward to one of its trigger keys.
struct KeyProbe {
  std::size_t trigger;
  std::string key;
  Probe probe;
};

using Details = std::vector<std::pair<std::string, std::string>>;

/// Posts the actor's row, if the request lists or inspects this actor.
void answer_probe(const Probe& probe, std::size_t mailbox, Details details = {});
void answer_probe(const Probe& probe, std::size_t mailbox, const SourcePartition& partition);
void answer_probe(const Probe& probe, std::size_t mailbox, FeatureShard& shard);
std::vector<KeyProbe> answer_probe(const Probe& probe, std::size_t mailbox, const Router& router,
                                   const Topology& topology);

}  // namespace tidegate
