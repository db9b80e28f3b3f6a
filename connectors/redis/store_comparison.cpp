// What a store's writer does for a repair.
#include <fmt/core.h>

#include <map>

#include "base/display_text.hpp"
#include "connectors/redis/store_layout.hpp"
#include "connectors/redis/store_writer.hpp"

namespace tidegate {
namespace {

// Each takes a version, and whether to delete. Only a value of exactly that version loses its guard.
constexpr const char* withdraw_hash = R"lua(
if redis.call('HGET', KEYS[1], '$version') ~= ARGV[1] then return 0 end
if ARGV[2] == 'delete' then return redis.call('DEL', KEYS[1]) end
return redis.call('HSET', KEYS[1], '$version', '0'))lua";
constexpr const char* withdraw_json = R"lua(
if string.match(redis.call('GETRANGE', KEYS[1], 0, 63), '^{"%$version":"(%x+)"') ~= ARGV[1] then return 0 end
if ARGV[2] == 'delete' then return redis.call('DEL', KEYS[1]) end
return redis.call('SETRANGE', KEYS[1], 13, string.rep('0', #ARGV[1])))lua";

StoreWriter::ComparedValue compare_hash(const GuardedWrite& write, const RedisReply& reply) {
  std::map<std::string, std::string> stored;
  for (std::size_t at = 0; at + 1 < reply.values.size(); at += 2)
    stored[reply.values[at].value_or("")] = reply.values[at + 1].value_or("");
  std::map<std::string, std::string> wanted{{std::string(version_member), write.version}};
  for (std::size_t at = 0; at + 1 < write.value.size(); at += 2)
    wanted[write.value[at]] = write.value[at + 1];
  const auto version = stored.find(std::string(version_member));
  return {version == stored.end() ? "" : version->second, stored.empty(), stored == wanted};
}

StoreWriter::ComparedValue compare_json(const GuardedWrite& write, const RedisReply& reply) {
  const std::string stored = reply.values.empty() ? "" : reply.values.front().value_or("");
  const std::string start = fmt::format(R"({{"{}":")", version_member);
  const std::size_t end =
      stored.starts_with(start) ? stored.find_first_not_of("0123456789abcdef", start.size()) : 0;
  return {end == 0 ? "" : stored.substr(start.size(), end - start.size()), stored.empty(),
          stored == write.value.front()};
}

}  // namespace

std::vector<RedisReply> StoreWriter::run_after_writes(const std::vector<RedisCommand>& commands) {
  // What is in the queue was made earlier, so the store has to have it first.
  if (!wait_for_writes()) throw RedisUnreachable(stall_reason());
  std::vector<RedisReply> replies;
  try {
    replies = repair_connection_.run(commands, std::chrono::seconds{2});
  } catch (const RedisUnreachable& error) {
    // The caller may be the node's thread, so the writer's own finds out when the store is back.
    record_outage(error.what());
    throw;
  }
  for (const RedisReply& reply : replies) {
    if (reply.error.empty() || reply.error.starts_with("WRONGTYPE")) continue;
    repair_connection_.disconnect();
    throw RedisUnreachable(fmt::format("{}: {}", repair_connection_.name(), reply.error));
  }
  return replies;
}

std::vector<StoreWriter::ComparedValue> StoreWriter::compare(const std::vector<Bytes>& lines) {
  const bool as_hash = store_.layout == StoreLayout::hash;
  std::vector<GuardedWrite> writes;
  std::vector<RedisCommand> reads;
  writes.reserve(lines.size());
  reads.reserve(lines.size());
  WriteEncoder encoder(store_);
  for (const Bytes& line : lines)
    reads.push_back({as_hash ? "HGETALL" : "GET", writes.emplace_back(encoder.encode(line)).key});
  std::vector<ComparedValue> held;
  held.reserve(lines.size());
  for (const RedisReply& reply : run_after_writes(reads)) {
    held.push_back(reply.error.empty() ? (as_hash ? compare_hash : compare_json)(writes[held.size()], reply)
                                       : ComparedValue{.is_wrong_type = true});
  }
  return held;
}

void StoreWriter::withdraw(const std::vector<Withdrawal>& values) {
  std::vector<RedisCommand> commands;
  commands.reserve(values.size());
  for (const Withdrawal& value : values) {
    commands.push_back({"EVAL", store_.layout == StoreLayout::hash ? withdraw_hash : withdraw_json, "1",
                        redis_key(store_, split_key(value.key)), value.version,
                        value.deletes ? "delete" : "keep"});
  }
  if (!commands.empty()) run_after_writes(commands);
}

}  // namespace tidegate
