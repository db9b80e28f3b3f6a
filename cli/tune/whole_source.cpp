#include "cli/tune/whole_source.hpp"

#include <poll.h>

#include "runtime/feed/open_source.hpp"

namespace tidegate {

void read_whole_source(const Plan& plan, std::size_t source,
                       const std::function<void(std::size_t partition, Chunk chunk)>& take) {
  constexpr std::size_t chunk_bytes = std::size_t{256} << 10U;
  constexpr int poll_timeout_ms = 100;
  const auto input =
      open_source(plan.sources[source], {.record_bytes = plan.limits.record_bytes, .kafka = plan.kafka});
  const auto partitions = input->discover();
  for (std::size_t partition = 0; partition < partitions.size(); ++partition) {
    for (PartitionReader& reader = *partitions[partition]; !reader.ended();) {
      Chunk chunk = reader.read(chunk_bytes);
      const bool is_empty = chunk.frames.empty();
      take(partition, std::move(chunk));
      pollfd readable{reader.descriptor(), POLLIN, 0};
      if (is_empty && !reader.ended() && readable.fd >= 0) ::poll(&readable, 1, poll_timeout_ms);
    }
  }
}

}  // namespace tidegate
