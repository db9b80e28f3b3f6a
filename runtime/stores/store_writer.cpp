#include "runtime/stores/store_writer.hpp"

#include <fmt/core.h>

#include <bit>
#include <thread>

#include "messages/failure.hpp"
#include "messages/json_members.hpp"
#include "messages/json_text.hpp"
#include "messages/log.hpp"
#include "messages/published_key.hpp"
#include "messages/wording.hpp"
#include "runtime/stores/store_layout.hpp"

namespace tidegate {
namespace {

using namespace std::chrono_literals;

// Each takes the version and then the value. An equal version is written, since a late row can change an
// aggregate without moving its time.
constexpr const char* guarded_hash = R"(
local stored = redis.call('HGET', KEYS[1], '$version')
if stored and stored > ARGV[1] then return 0 end
redis.call('DEL', KEYS[1])
redis.call('HSET', KEYS[1], '$version', ARGV[1])
for at = 2, #ARGV, 2 do redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1]) end
return 1)";
constexpr const char* guarded_json = R"lua(
local stored = string.match(redis.call('GETRANGE', KEYS[1], 0, 63), '^{"%$version":"(%x+)"')
if stored and stored > ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1)lua";

constexpr Duration patience = 5s;
constexpr Duration longest_outage = 60s;

bool will_pass(std::string_view error) {
  return error.starts_with("NOSCRIPT") || error.starts_with("LOADING") || error.starts_with("BUSY");
}

}  // namespace

std::string version_text(EventTime time, Number revision) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
  // Adding zero turns minus zero into zero.
  const auto bits = std::bit_cast<std::uint64_t>(revision.nearest + 0.0);
  return fmt::format("{:016x}{:016x}{:04x}", static_cast<std::uint64_t>(time.nanos) ^ sign,
                     (bits & sign) != 0 ? ~bits : bits | sign, revision.rest + 0x8000);
}

StoreWriter::StoreWriter(const FeaturePlan& feature, const StorePlan& store, LineWriter* notifications)
    : feature_(feature),
      store_(store),
      notifications_(notifications),
      redis_(store),
      key_(fields_.want("key")),
      slice_(fields_.want("slice")),
      time_(fields_.want("time")),
      revision_(fields_.want("revision")),
      values_(fields_.want("values")) {
  try {
    redis_.run({}, patience);
  } catch (const RedisUnreachable& error) {
    log_warning("`{}` cannot be published yet: {}", feature.name, error.what());
  }
}

void StoreWriter::write(std::string_view lines) {
  std::vector<RedisCommand> commands;
  for (std::string_view rest = lines; !rest.empty();) {
    const std::size_t end = rest.find('\n');
    if (RedisCommand command = command_for(Bytes(rest.substr(0, end))); !command.empty())
      commands.push_back(std::move(command));
    rest.remove_prefix(end + 1);
  }
  if (!commands.empty()) run_patiently(std::move(commands));
  notify(lines);
}

RedisCommand StoreWriter::command_for(const Bytes& line) {
  ensure(fields_.read(line.view()) == nullptr, "a published record is not JSON");
  // A watermark record has no key.
  if (fields_[key_].empty()) return {};
  std::vector<std::string> parts = split_key(key_of_published(fields_[key_]));
  if (!fields_[slice_].empty()) parts.insert(parts.begin(), unquote(fields_[slice_]));
  const EventTime time = times_.read(scalar_text(fields_[time_])).value_or(EventTime::min());
  const Number revision =
      fields_[revision_].empty() ? Number{} : Number::parse(fields_[revision_]).value_or(Number{});
  const std::string version = version_text(time, revision);
  // A delete leaves its version behind, or an older write could bring the key back.
  const std::string values = fields_[values_].empty() ? fmt::format(R"({{"{}":true}})", deleted_member)
                                                      : std::string(fields_[values_]);

  RedisCommand command{"EVALSHA", "", "1", redis_key(store_, parts), version};
  std::string json =
      fmt::format(R"({{"{}":"{}","{}":{})", version_member, version, time_member, fields_[time_]);
  const bool as_hash = store_.layout == StoreLayout::hash;
  if (as_hash) command.insert(command.end(), {std::string(time_member), format_time(time)});
  for_each_member(values, [&](std::string_view name, std::string_view value) {
    const std::string plain_name = unquote(name);
    if (plain_name == version_member || plain_name == time_member) return;
    if (as_hash) {
      command.insert(command.end(), {plain_name, cell_of_json(value)});
    } else {
      json.append(",").append(name).append(":").append(value);
    }
  });
  if (!as_hash) command.push_back(json + '}');
  return command;
}

void StoreWriter::run_patiently(std::vector<RedisCommand> commands) {
  const auto check = [&](const std::vector<RedisReply>& replies) {
    for (const RedisReply& reply : replies) {
      if (will_pass(reply.error)) throw RedisUnreachable(redis_.name() + ": " + reply.error);
      if (!reply.error.empty())
        throw Failure(
            fmt::format("cannot publish `{}` to {}: {}", feature_.name, redis_.name(), reply.error));
    }
    return replies.front().values.front().value_or("");
  };
  const auto started = std::chrono::steady_clock::now();
  // The guard makes it safe to send all of them again.
  for (int failures = 0;; ++failures) {
    try {
      if (script_.empty()) {
        script_ = check(
            redis_.run({{"SCRIPT", "LOAD", store_.layout == StoreLayout::hash ? guarded_hash : guarded_json}},
                       patience));
      }
      for (RedisCommand& command : commands) command[1] = script_;
      check(redis_.run(commands, patience));
      return;
    } catch (const RedisUnreachable& error) {
      script_.clear();
      if (std::chrono::steady_clock::now() - started > longest_outage) {
        throw Failure(fmt::format("cannot publish `{}` for a minute now: {}", feature_.name, error.what()));
      }
      if (failures == 1) log_warning("`{}` waits to be published: {}", feature_.name, error.what());
      if (failures > 0) std::this_thread::sleep_for(100ms);
    }
  }
}

}  // namespace tidegate
