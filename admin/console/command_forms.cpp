#include "admin/console/commands.hpp"

namespace tidegate::console {

std::span<const CommandSpec> command_specs() {
  using Topic = AdminRequest::Kind;
  // clang-format off
  static const std::vector<CommandSpec> specs{
      {"status", Topic::status, ArgumentKind::nothing, {},
       {"health", "sources", "partitions", "slices", "triggers", "needs", "checkpoints", "alerts", "nodes",
        "finalized"},
       "status", "Whether it is ready, what it holds, and its open alerts", "status"},
      {"why", Topic::why, ArgumentKind::id, {}, {"held", "decided"},
       "why ID", "What holds a trigger and whom to page, or what released it", "why p-17"},
      {"pending", Topic::pending, ArgumentKind::trigger, {"page", "limit", "offset"}, {"total", "held"},
       "pending [TRIGGER] [page N] [limit N]", "The held triggers, oldest first", "pending score page 2"},
      {"watermarks", Topic::watermarks, ArgumentKind::feature, {}, {"slices", "partitions", "finalized"},
       "watermarks [FEATURE|SOURCE]", "Seen, complete and published, by slice and partition", "watermarks merchant"},
      {"alerts", Topic::alerts, ArgumentKind::nothing, {}, {"alerts"},
       "alerts", "Open freshness alerts, and the last that closed", "alerts"},
      {"get", Topic::get, ArgumentKind::feature, {"at", "slice", "limit"}, {"value"},
       "get FEATURE [SLICE] KEY... [at TIME]", "A key's value and its versions", "get merchant m-9 at 2026-01-01T10:00:05Z"},
      {"actors", Topic::actors, ArgumentKind::kind, {"page", "limit", "offset"}, {"total", "actors"},
       "actors [KIND] [page N] [limit N]", "The tree of actors, with mailbox depths", "actors trigger_key"},
      {"inspect", Topic::inspect, ArgumentKind::actor, {}, {"actors"},
       "inspect ACTOR", "One actor's state", "inspect watermark_source/merchants/0"},
      {"checkpoints", Topic::checkpoints, ArgumentKind::nothing, {}, {"checkpoints"},
       "checkpoints", "The last checkpoints: when, how long, how large", "checkpoints"},
      {"tap", Topic::tap, ArgumentKind::output, {"limit", "for"}, {"tapped"},
       "tap [OUTPUT] [limit N] [for DURATION]", "An output's last lines, and those that follow", "tap late for 30s"},
      {"top", Topic::top, ArgumentKind::nothing, {"limit", "for"}, {"health", "sources", "triggers", "needs", "hot_keys"},
       "top [limit N] [for DURATION]", "Rates, outcomes and the busiest keys", "top limit 20"},
      {"nodes", Topic::status, ArgumentKind::nothing, {}, {"nodes"},
       "nodes", "A cluster's nodes and their tasks", "nodes"},
      {"pause", Topic::pause, ArgumentKind::source, {}, {"sources"},
       "pause [SOURCE]", "Stop reading one source, or all", "pause payments"},
      {"resume", Topic::resume, ArgumentKind::source, {}, {"sources"},
       "resume [SOURCE]", "Read on", "resume payments"}};
  // clang-format on
  return specs;
}

}  // namespace tidegate::console
