#include "connectors/redis/guarded_write.hpp"

#include <absl/container/flat_hash_map.h>
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "base/display_text.hpp"
#include "base/json_members.hpp"
#include "base/json_text.hpp"
#include "base/keys.hpp"
#include "connectors/redis/store_layout.hpp"

namespace tidegate {
namespace {

// Lua's own `>` collates text by the server's locale, so this compares bytes. An equal version is written,
// since a late row can change an aggregate without moving its time.
constexpr std::string_view compare_versions = R"lua(
local function is_newer(stored, offered)
  if not stored then return false end
  for at = 1, #offered do
    local left, right = stored:byte(at) or -1, offered:byte(at)
    if left ~= right then return left > right end
  end
  return false
end)lua";

// Each script takes the version and then the value, and has one key, so it stays in one slot of a Redis
// Cluster. Redis checks only a script's first write against `maxmemory`, and never a deletion, so an HSET has
// to come first. The key is never deleted on the way: while its slot is migrating, the node would refuse the
// script's next command, and the value would be lost.
constexpr std::string_view guarded_hash = R"lua(
if is_newer(redis.call('HGET', KEYS[1], '$version'), ARGV[1]) then return 0 end
redis.call('HSET', KEYS[1], '$version', ARGV[1])
local written = {['$version'] = true}
for at = 2, #ARGV, 2 do
  redis.call('HSET', KEYS[1], ARGV[at], ARGV[at + 1])
  written[ARGV[at]] = true
end
for _, name in ipairs(redis.call('HKEYS', KEYS[1])) do
  if not written[name] then redis.call('HDEL', KEYS[1], name) end
end
return 1)lua";
constexpr std::string_view guarded_json = R"lua(
local stored = string.match(redis.call('GETRANGE', KEYS[1], 0, 63), '^{"%$version":"(%x+)"')
if is_newer(stored, ARGV[1]) then return 0 end
redis.call('SET', KEYS[1], ARGV[2])
return 1)lua";

// Each of these takes a version, and whether to delete. Only a value of exactly that version is withdrawn.
constexpr const char* withdraw_hash = R"lua(
if redis.call('HGET', KEYS[1], '$version') ~= ARGV[1] then return 0 end
if ARGV[2] == 'delete' then return redis.call('DEL', KEYS[1]) end
return redis.call('HSET', KEYS[1], '$version', '0'))lua";
constexpr const char* withdraw_json = R"lua(
if string.match(redis.call('GETRANGE', KEYS[1], 0, 63), '^{"%$version":"(%x+)"') ~= ARGV[1] then return 0 end
if ARGV[2] == 'delete' then return redis.call('DEL', KEYS[1]) end
return redis.call('SETRANGE', KEYS[1], 13, string.rep('0', #ARGV[1])))lua";

}  // namespace

RedisCommand GuardedWrite::command(const std::string& script) const {
  RedisCommand words{"EVALSHA", script, "1", key, version};
  words.insert(words.end(), value.begin(), value.end());
  return words;
}

std::string guard_script(StoreLayout layout) {
  return std::string(compare_versions).append(layout == StoreLayout::hash ? guarded_hash : guarded_json);
}

RedisCommand withdraw_command(const StorePlan& store, std::string_view key, const std::string& version,
                              bool deletes) {
  const char* const script = store.layout == StoreLayout::hash ? withdraw_hash : withdraw_json;
  return {"EVAL", script, "1", redis_key(store, split_key(key)), version, deletes ? "delete" : "keep"};
}

std::string version_text(EventTime time, Number revision) {
  constexpr std::uint64_t sign = std::uint64_t{1} << 63U;
  // Adding zero turns minus zero into zero.
  const auto bits = std::bit_cast<std::uint64_t>(revision.nearest + 0.0);
  return fmt::format("{:016x}{:016x}{:04x}", static_cast<std::uint64_t>(time.nanos) ^ sign,
                     (bits & sign) != 0 ? ~bits : bits | sign, revision.rest + 0x8000);
}

GuardedWrite guarded_write(const StorePlan& store, const OutputBatch& records, std::size_t record) {
  const OutputBatch::Label& label = records.label(record);
  if (label.kind == OutputBatch::Kind::watermark) return {};
  std::string key = label.has_slice ? std::string(records.text(label.slice)) + key_separator : "";
  const std::vector<std::string> parts = split_key(key.append(records.text(label.key)));
  const std::string_view stated = records.payload(record);
  GuardedWrite write{redis_key(store, parts), version_text(label.time, label.revision)};
  // A delete leaves a tombstone with its version, or an older write could bring the key back.
  const std::string values = stated.empty() || stated == "null"
                                 ? fmt::format(R"({{"{}":true}})", deleted_member)
                                 : std::string(stated);

  const bool as_hash = store.layout == StoreLayout::hash;
  std::string object = fmt::format(R"({{"{}":"{}")", version_member, write.version);
  const auto add = [&](std::string_view name, std::string_view json) {
    if (as_hash) {
      write.value.insert(write.value.end(), {unquote(name), cell_of_json(json)});
    } else {
      object.append(",").append(name).append(":").append(json);
    }
  };
  add(json_string(time_member), time_json(label.time));
  if (const std::string owner = ambiguous_key_parts(store, parts); !owner.empty())
    add(json_string(key_member), owner);
  for_each_member(values, [&](std::string_view name, std::string_view json) {
    if (!is_reserved(unquote(name))) add(name, json);
  });
  if (!as_hash) write.value.push_back(object + '}');
  return write;
}

std::vector<GuardedWrite> newest_writes(const StorePlan& store, const OutputBatch& records) {
  std::vector<GuardedWrite> writes;
  absl::flat_hash_map<std::string, std::size_t> places;
  for (std::size_t record = 0; record < records.size(); ++record) {
    GuardedWrite write = guarded_write(store, records, record);
    if (write.version.empty()) continue;
    const auto [place, is_new] = places.try_emplace(write.key, writes.size());
    if (is_new) {
      writes.push_back(std::move(write));
    } else if (write.version >= writes[place->second].version) {
      writes[place->second] = std::move(write);
    }
  }
  return writes;
}

}  // namespace tidegate
