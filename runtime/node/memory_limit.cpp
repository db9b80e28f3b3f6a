#include "runtime/node/memory_limit.hpp"

#include <fmt/core.h>
#include <algorithm>

#include "base/byte_size.hpp"
#include "base/failure.hpp"
#include "base/process_memory.hpp"
#include "connectors/file/parquet_files.hpp"
#include "connectors/kafka/settings.hpp"

namespace tidegate {
namespace {

constexpr std::uint64_t megabyte = 1'000'000;

/// What the program and its libraries take for this pipeline, before any data.
std::uint64_t reserved_for(const Plan& plan, const MemoryRequest& request) {
  const auto topics = static_cast<std::uint64_t>(
      std::ranges::count_if(plan.sources, [](const SourcePlan& source) { return !source.kafka.empty(); }));
  const bool has_parquet =
      std::ranges::any_of(plan.sources, starts_with_parquet) ||
      std::ranges::count(plan.outputs.formats, OutputFormat::parquet) > 0 ||
      std::ranges::any_of(plan.finalize, [](const auto& table) { return table->is_parquet; });
  const std::uint64_t of_node =
      3 * megabyte * (topics + (kafka::writes_topics(plan) ? 2 : 0)) + plan.features.size() * megabyte / 8;
  return 48 * megabyte + (has_parquet ? 80 * megabyte : 0) +
         4 * megabyte * std::max(request.threads, request.tasks) +
         of_node * std::max<std::size_t>(request.tasks, 1);
}

}  // namespace

std::shared_ptr<MemoryBudget> make_budget(const Plan& plan, const MemoryRequest& request) {
  const std::uint64_t reserved = reserved_for(plan, request);
  const std::uint64_t least = reserved + 90 * megabyte;
  if (request.limit && *request.limit < least) {
    throw UsageError(fmt::format("--memory {} is too small for this pipeline; the least that would do is {}",
                                 format_megabytes(*request.limit), format_megabytes(least)));
  }
  return std::make_shared<MemoryBudget>(MemoryBudget::Options{
      request.limit.value_or(std::max(least, machine_memory() / 2)), reserved, request.limit.has_value(),
      std::max<std::size_t>(request.tasks, 1), request.folder, request.history_bytes, request.held_bytes});
}

}  // namespace tidegate
