#include "runtime/repair/replay_job.hpp"

#include <fmt/format.h>

#include "connectors/file/file_cursor.hpp"

namespace tidegate {
namespace {

void check_request(const RepairRequest& request, std::size_t partitions) {
  const bool has_start = request.from_start || !request.from.empty();
  if (has_start && !request.files.empty())
    throw RepairMisused("--from is for the log; an export is read whole");
  if (request.from_start && !request.from.empty())
    throw RepairMisused("give --from either `start` or positions");
  if (request.partial && request.files.empty())
    throw RepairMisused("--partial describes an export, so it needs --file");
  for (const ReplayStart& start : request.from) {
    if (start.partition.value_or(0) < partitions) continue;
    throw RepairMisused(fmt::format("`{}` has the partitions 0 to {}", request.source, partitions - 1));
  }
}

/// The last flag that speaks of the partition counts.
std::optional<std::int64_t> first_position(const RepairRequest& request, std::size_t partition) {
  std::optional<std::int64_t> first;
  for (const ReplayStart& start : request.from) {
    if (start.partition.value_or(partition) == partition) first = start.position;
  }
  return first;
}

/// Whether a record's rows depend on the records before it in its partition.
bool depends_on_earlier_records(const RepairScope& scope) {
  const SourcePlan& source = scope.plan();
  const auto drops_resent = [&](const TriggerPlan& trigger) {
    return trigger.source == scope.source && trigger.dedup && source.changelog == Changelog::append;
  };
  return source.dedup || source.format == Format::debezium ||
         std::ranges::any_of(scope.topology.plan.triggers, drops_resent);
}

}  // namespace

Replay::Job plan_replay(const RepairRequest& request, const RepairHost& host, const RepairScope& scope,
                        const Verified& verified, std::string& words) {
  const LiveSlice live(host, scope);
  const std::vector<LogMark> now = live.marks();
  check_request(request, now.size());
  for (std::size_t number = 0; number < now.size(); ++number) {
    if (live.partition(number).position >= live.partition(number).settled) continue;
    throw RepairRefused(fmt::format("`{}` is being read again to rebuild a feature; wait until that is done",
                                    request.source));
  }
  Replay::Job job{.files = request.files};
  for (const LogMark& mark : now) job.positions.push_back(mark.position);
  if (!request.files.empty()) {
    job.extent = request.partial ? Coverage::Extent::partial : Coverage::Extent::period;
    words = fmt::format("{}", fmt::join(request.files, ", "));
    return job;
  }

  const bool by_flag = !request.from.empty();
  if (by_flag) job.extent = Coverage::Extent::partial;
  job.keeps_exports = !by_flag && !request.from_start;
  if (job.keeps_exports) job.verified = verified.rows;
  std::vector<std::string> parts;
  for (std::size_t number = 0; number < now.size(); ++number) {
    const std::string& cursor = now[number].cursor;
    if (!host.environment.simulated && scope.plan().kafka.empty() &&
        FileCursor::decode(cursor).kind == FileCursor::Kind::stream)
      throw RepairRefused(fmt::format(
          "`{}` reads a pipe, which cannot be read again; give an export with --file", request.source));
    Resume& resume = job.resume.emplace_back(Resume{cursor});
    const std::optional<std::int64_t> first = first_position(request, number);
    if (!scope.reads(number) || (by_flag && !first)) continue;

    SliceReader::Stretch stretch{number,
                                 {.watermark = live.partition(number).start.of(scope.slice)},
                                 first.value_or(0),
                                 now[number].position};
    const bool is_verified = job.verified && number < verified.marks.size();
    const bool skips_start =
        is_verified && !(depends_on_earlier_records(scope) && host.environment.can_rewind(cursor));
    if (skips_start) {
      stretch.after = verified.marks[number];
    } else if (is_verified) {
      stretch.first = verified.marks[number].position + 1;
    }
    resume = {skips_start ? stretch.after.cursor : cursor, !skips_start};
    if (!is_verified && !by_flag && !host.environment.can_rewind(cursor)) {
      throw RepairRefused(
          fmt::format("the start of partition {} of `{}` can no longer be read. Pass --from 0 to replay what "
                      "is left and keep the other live rows, or give an export with --file",
                      number, request.source));
    }
    parts.push_back(fmt::format("partition {} {} to {}", number,
                                is_verified
                                    ? fmt::format("after the verified position {}",
                                                  std::max<std::int64_t>(verified.marks[number].position, 0))
                                : by_flag ? fmt::format("from {}", stretch.first)
                                          : "from its start",
                                std::max<std::int64_t>(stretch.last, 0)));
    job.stretches.push_back(std::move(stretch));
  }
  if (parts.empty()) throw RepairMisused("none of these partitions holds the slice");
  words = fmt::format("the log, {}", fmt::join(parts, ", "));
  return job;
}

}  // namespace tidegate
