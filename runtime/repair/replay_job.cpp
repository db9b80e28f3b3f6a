#include "runtime/repair/replay_job.hpp"

#include <fmt/format.h>

#include "base/time_text.hpp"
#include "connectors/file/file_cursor.hpp"

namespace tidegate {
namespace {

/// If several `--from` flags apply to the partition, the last one wins.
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

bool is_pipe_cursor(const RepairHost& host, const RepairScope& scope, const std::string& cursor) {
  return !host.environment.simulated && scope.plan().kafka.empty() &&
         FileCursor::decode(cursor).kind == FileCursor::Kind::stream;
}

/// Offers what is left of the log, for the rows around a replaced span.
void offer_log(const RepairHost& host, const LiveSlice& live, const std::vector<SliceLogPosition>& now,
               SliceReplay::Job& job) {
  const RepairScope& scope = live.scope();
  const bool is_task = scope.topology.options.task.has_value();
  job.keeps_exports = true;
  for (std::size_t index = 0; index < scope.row_sets.size(); ++index) {
    job.dropped_before.push_back(live.dropped_before(index));
    if (is_task) job.arrived.push_back(live.arrived_positions(index));
  }
  for (std::size_t number = 0; number < now.size(); ++number) {
    if (is_pipe_cursor(host, scope, now[number].cursor)) return job.ranges.clear();
    if (!is_task) job.resume.push_back({now[number].cursor, scope.reads(number)});
    if (!scope.reads(number)) continue;
    if (!is_task && !host.environment.can_rewind(now[number].cursor)) job.trimmed.insert(number);
    const SourcePartition* own = live.partition(number);
    job.ranges.push_back({number,
                          {.watermark = own != nullptr ? own->state().start.of(scope.slice) : EventTime{}},
                          0,
                          now[number].position});
  }
}

}  // namespace

void check_start_flags(const RepairRequest& request, std::size_t partitions) {
  const bool has_start = request.from_start || !request.from.empty();
  if (has_start && !request.files.empty())
    throw RepairUsageError("--from is for the log; an export is read whole");
  if (request.from_start && !request.from.empty())
    throw RepairUsageError("give --from either `start` or positions");
  if (request.partial && request.files.empty())
    throw RepairUsageError("--partial describes an export, so it needs --file");
  if (request.replace && (request.files.empty() || request.partial))
    throw RepairUsageError("--replace needs --file with all the rows of its span, and so no --partial");
  for (const ReplayStart& start : request.from) {
    if (start.partition.value_or(0) < partitions) continue;
    throw RepairUsageError(fmt::format("`{}` has the partitions 0 to {}", request.source, partitions - 1));
  }
}

SliceReplay::Job plan_replay(const RepairRequest& request, const RepairHost& host, const LiveSlice& live,
                             const VerifiedSlice& verified, std::string& description) {
  const RepairScope& scope = live.scope();
  const std::vector<SliceLogPosition> now = live.log_positions();
  check_start_flags(request, now.size());
  for (std::size_t number = 0; number < now.size(); ++number) {
    const SourcePartition* own = live.partition(number);
    if (own == nullptr || own->state().position >= own->state().settled) continue;
    throw RepairRefused(fmt::format("`{}` is being read again to rebuild a feature; wait until that is done",
                                    request.source));
  }
  SliceReplay::Job job{.files = request.files};
  for (const SliceLogPosition& mark : now) job.positions.push_back(mark.position);
  if (!request.files.empty()) {
    job.extent = request.partial ? Coverage::Extent::partial : Coverage::Extent::period;
    description = fmt::format("{}", fmt::join(request.files, ", "));
    job.span = request.replace;
    if (!job.span) return job;
    description += fmt::format(", in place of the rows from {} to {}", format_time(job.span->from),
                               format_time(job.span->to));
    offer_log(host, live, now, job);
    return job;
  }

  const bool by_flag = !request.from.empty();
  // The log lacks the rows of a history.
  if (by_flag || scope.plan().history.until.finite()) job.extent = Coverage::Extent::partial;
  job.keeps_exports = !by_flag && !request.from_start;
  if (job.keeps_exports) job.verified = verified.rows;
  // A task has no cursors for the partitions of others, and finds out as it reads whether their start is
  // gone.
  const bool is_task = scope.topology.options.task.has_value();
  for (std::size_t index = 0; is_task && index < scope.row_sets.size(); ++index)
    job.arrived.push_back(live.arrived_positions(index));
  std::vector<std::string> parts;
  for (std::size_t number = 0; number < now.size(); ++number) {
    const std::string& cursor = now[number].cursor;
    if (is_pipe_cursor(host, scope, cursor))
      throw RepairRefused(fmt::format(
          "`{}` reads a pipe, which cannot be read again; give an export with --file", request.source));
    ResumePoint& resume = job.resume.emplace_back(ResumePoint{cursor});
    const std::optional<std::int64_t> first = first_position(request, number);
    if (!scope.reads(number) || (by_flag && !first)) continue;
    const SourcePartition* own = live.partition(number);

    SliceReader::PartitionRange range{
        number,
        {.watermark = own != nullptr ? own->state().start.of(scope.slice) : EventTime{}},
        first.value_or(0),
        now[number].position};
    const bool is_verified = job.verified && number < verified.positions.size();
    const bool skips_start =
        is_verified && !(depends_on_earlier_records(scope) && host.environment.can_rewind(cursor));
    if (skips_start) {
      range.after = verified.positions[number];
    } else if (is_verified) {
      range.first = verified.positions[number].position + 1;
    }
    resume = {skips_start ? range.after.cursor : cursor, !skips_start};
    if (!is_verified && !by_flag && !is_task && !host.environment.can_rewind(cursor)) {
      throw RepairRefused(describe_lost_start(request.source, number));
    }
    parts.push_back(
        fmt::format("partition {} {} to {}", number,
                    is_verified ? fmt::format("after the verified position {}",
                                              std::max<std::int64_t>(verified.positions[number].position, 0))
                    : by_flag   ? fmt::format("from {}", range.first)
                                : "from its start",
                    std::max<std::int64_t>(range.last, 0)));
    job.ranges.push_back(std::move(range));
  }
  if (is_task) job.resume.clear();
  if (parts.empty()) throw RepairUsageError("none of these partitions holds the slice");
  description = fmt::format("the log, {}", fmt::join(parts, ", "));
  return job;
}

}  // namespace tidegate
