#pragma once

#include <thread>

namespace tidegate::cluster {

/// While the result lives, a node that has been asked to stop and takes too long over it is ended, with
/// status 0. Some of librdkafka's calls cannot be interrupted, and wait minutes for brokers that are away.
/// Nothing is lost, since a node may be killed at any moment.
[[nodiscard]] std::jthread enforce_stop_deadline();

}  // namespace tidegate::cluster
