#include "runtime/checkpoint/manifest_writer.hpp"

#include <algorithm>
#include <chrono>
#include <fstream>

#include "base/keys.hpp"
#include "plan/derived_sources.hpp"

namespace tidegate {
namespace {

Manifest::Uptime read_uptime() {
  static const std::uint64_t boot = [] {
    std::string id;
    std::ifstream("/proc/sys/kernel/random/boot_id") >> id;
    return id.empty() ? 0 : hash_text(id);
  }();
  return {boot, std::chrono::steady_clock::now().time_since_epoch()};
}

/// The time that is known to have passed, which is none after a reboot or on another machine.
Duration time_since(const Manifest::Uptime& earlier) {
  const Manifest::Uptime now = read_uptime();
  if (now.boot == 0 || now.boot != earlier.boot) return Duration{0};
  return std::max(Duration{0}, ArrivalTime{now.elapsed.count()} - ArrivalTime{earlier.elapsed.count()});
}

}  // namespace

ArrivalTime date_reached(const Manifest& saved) {
  return saved.date.finite() ? saved.date + time_since(saved.uptime) : saved.taken_at;
}

ManifestWriter::ManifestWriter(const Topology& topology, const Environment& environment,
                               const FileSink& files, Manifest first)
    : topology_(topology),
      environment_(environment),
      files_(files),
      manifest_(std::move(first)),
      earlier_lateness_(manifest_.lateness) {}

std::map<std::string, Manifest::Lateness> ManifestWriter::lateness(const Feeder& feeder) const {
  std::map<std::string, Manifest::Lateness> all;
  for (std::size_t source = 0; topology_.options.backfill && source < feeder.sources().size(); ++source) {
    // Its records are as late as those of its root, which is where that can be helped.
    if (topology_.plan.sources[source].from) continue;
    const std::string& name = topology_.plan.sources[source].name;
    const RecordCounts& counts = feeder.sources()[source].counts;
    const auto earlier = earlier_lateness_.contains(name) ? earlier_lateness_.at(name) : Manifest::Lateness{};
    all[name] = {earlier.records + counts.used, earlier.late + counts.late,
                 std::max(earlier.greatest_disorder, counts.greatest_disorder)};
  }
  return all;
}

StreamWrite ManifestWriter::write(const Feeder& feeder) {
  record_clocks(feeder);
  record_inputs(feeder);
  manifest_.outputs = files_.marks();
  return manifest_.write();
}

void ManifestWriter::record_clocks(const Feeder& feeder) {
  manifest_.taken_at = environment_.simulated ? environment_.clock.now() : WallClock::system_date();
  manifest_.clock = environment_.clock.now();
  if (environment_.simulated || manifest_.recorded) return;
  manifest_.date = feeder.date();
  manifest_.uptime = read_uptime();
}

void ManifestWriter::record_inputs(const Feeder& feeder) {
  const Plan& plan = topology_.plan;
  manifest_.lateness = lateness(feeder);
  const auto cursors_of = [&](std::size_t source) -> std::vector<std::string>& {
    return manifest_.sources[plan.sources[source].name].cursors;
  };
  for (std::size_t source = 0; source < plan.sources.size(); ++source)
    cursors_of(source).resize(feeder.partition_count(source));
  for (const InputPartition& partition : feeder.partitions())
    cursors_of(partition.source)[partition.number] = partition.reader->cursor();
  for (std::size_t source = 0; source < plan.sources.size(); ++source) {
    if (plan.sources[source].from)
      std::ranges::fill(cursors_of(source),
                        Manifest::derived_cursor(plan.sources[root_source(plan, source)].name));
  }
  for (std::size_t trigger = 0; trigger < plan.triggers.size(); ++trigger)
    manifest_.triggers[plan.triggers[trigger].name].held = feeder.status().triggers[trigger].held;
}

}  // namespace tidegate
