#include "actors/trigger/router_metrics.hpp"

#include "base/keys.hpp"
#include "messages/admin_response.hpp"

namespace tidegate {

RouterMetrics::RouterMetrics(const Topology& topology)
    : waits(topology.needs.size(), {std::vector<std::uint64_t>(wait_bounds_ms.size() + 1)}),
      decisions(topology.plan.triggers.size()),
      samples(max_samples),
      last_answers(max_last_answers),
      topology_(topology) {}

void RouterMetrics::read(const TriggerBatch& batch) {
  constexpr std::size_t max_from_a_batch = 16;
  const std::size_t size = batch.size();
  const std::size_t count = std::min(size, max_from_a_batch);
  for (std::size_t taken = 0; taken < count; ++taken) {
    Sample& sample = samples[sampled++ % max_samples];
    sample.trigger = batch.trigger;
    // At even steps, keys that take turns would always give the same one.
    constexpr std::size_t scatter = 2654435761;
    const std::size_t index = size == count ? taken : sampled * scatter % size;
    sample.key = batch.key(index);
    sample.weight = static_cast<double>(size) / static_cast<double>(count);
    sample.at = batch.read_at;
  }
}

void RouterMetrics::released(const HeldBatch& held, std::size_t index) {
  const std::size_t number = last_need_ - topology_.first_need[held.batch().trigger];
  if (number >= held.answers().size()) return;
  last_answers[releases++ % max_last_answers] = {hash_text(held.batch().id(index)), last_need_,
                                                 held.answers()[number].outcomes[index].wait};
}

void RouterMetrics::gave_up(const HeldBatch& held, std::size_t index, std::size_t number) {
  auto& slices = waits[held.first_need() + number].given_up;
  if (held.need(number).plan->slice.empty() || !held.asks_for(number) || slices.size() >= max_slices) return;
  const std::string_view slice = slice_of(held.batch().bytes[held.lookup(number).keys[index]], true);
  if (!slices.contains(slice)) slices.emplace(slice);
}

void RouterMetrics::find_bucket(Duration waited) {
  last_wait_ = waited;
  last_seconds_ = std::chrono::duration<double>(waited).count();
  const std::int64_t millis = std::chrono::ceil<std::chrono::milliseconds>(waited).count();
  last_bucket_ = static_cast<std::size_t>(
      std::lower_bound(wait_bounds_ms.begin(), wait_bounds_ms.end(), millis) - wait_bounds_ms.begin());
}

}  // namespace tidegate
