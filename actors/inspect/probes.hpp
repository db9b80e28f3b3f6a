#pragma once

#include <string>
#include <utility>
#include <vector>

#include "messages/probe.hpp"

// How each kind of actor answers a probe, on its own turn. `mailbox` is how many messages wait for it.
namespace tidegate {

class FeatureShard;
class Router;
class SourcePartition;
struct Topology;

/// A probe that a router is to hand on to one of its keys.
struct KeyProbe {
  std::size_t trigger;
  std::string key;
  Probe probe;
};

using Details = std::vector<std::pair<std::string, std::string>>;

/// Lists the actor, if the inquiry is about it.
void answer_probe(const Probe& probe, std::size_t mailbox, Details details = {});
void answer_probe(const Probe& probe, std::size_t mailbox, const SourcePartition& partition);
void answer_probe(const Probe& probe, std::size_t mailbox, FeatureShard& shard);
std::vector<KeyProbe> answer_probe(const Probe& probe, std::size_t mailbox, const Router& router,
                                   const Topology& topology);

}  // namespace tidegate
