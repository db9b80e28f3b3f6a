#include "connectors/redis/slot_map.hpp"

#include <absl/strings/ascii.h>

#include <algorithm>
#include <charconv>
#include <cstdint>

namespace tidegate {
namespace {

/// CRC-16/XMODEM, which Redis Cluster's specification names.
std::uint16_t crc16(std::string_view bytes) {
  constexpr unsigned polynomial = 0x1021;
  unsigned crc = 0;
  for (const char byte : bytes) {
    crc ^= static_cast<unsigned>(static_cast<unsigned char>(byte)) << 8U;
    for (int bit = 0; bit < 8; ++bit) crc = (crc << 1U) ^ ((crc & 0x8000U) != 0 ? polynomial : 0);
  }
  return static_cast<std::uint16_t>(crc);
}

std::optional<std::size_t> number_below(std::size_t limit, std::string_view digits) {
  std::size_t number = 0;
  const auto [end, error] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (error != std::errc{} || end != digits.data() + digits.size() || number >= limit) return std::nullopt;
  return number;
}

}  // namespace

std::size_t slot_of(std::string_view key) {
  const std::size_t open = key.find('{');
  const std::size_t close = key.find('}', open);
  if (close != std::string_view::npos && close > open + 1) key = key.substr(open + 1, close - open - 1);
  return crc16(key) % slot_count;
}

std::optional<RedisAddress> announced_address(std::string_view host, std::string_view port,
                                              const std::string& own_host) {
  constexpr std::size_t longest_host = 255;
  const auto number = number_below(std::size_t{1} << 16U, port);
  if (number.value_or(0) == 0 || host.size() > longest_host ||
      !std::ranges::all_of(host, absl::ascii_isgraph))
    return std::nullopt;
  // `?` stands for a host name that the node has not been given.
  return RedisAddress{host.empty() || host == "?" ? own_host : std::string(host),
                      static_cast<std::uint16_t>(*number)};
}

std::optional<Redirect> Redirect::read(std::string_view error, const std::string& own_host) {
  const bool is_ask = error.starts_with("ASK ");
  if (!is_ask && !error.starts_with("MOVED ")) return std::nullopt;
  error.remove_prefix(error.find(' ') + 1);
  const std::size_t space = error.find(' ');
  // An IPv6 address comes without brackets.
  const std::size_t colon = error.rfind(':');
  if (colon == std::string_view::npos || colon < space) return std::nullopt;
  const auto slot = number_below(slot_count, error.substr(0, space));
  auto to = announced_address(error.substr(space + 1, colon - space - 1), error.substr(colon + 1), own_host);
  if (!slot || !to) return std::nullopt;
  return Redirect{std::move(*to), *slot, is_ask};
}

SlotMap SlotMap::read(const RedisReply& reply, const std::string& own_host) {
  constexpr std::size_t most_nodes = 4096;
  SlotMap map;
  std::map<RedisAddress, std::size_t> indexes;
  for (const RedisReply& range : reply.arrays) {
    const auto first = number_below(slot_count, range.text(0));
    const auto last = number_below(slot_count, range.text(1));
    if (!first || !last || *first > *last) continue;
    for (const RedisReply& node : range.arrays) {
      const auto address = announced_address(node.text(0), node.text(1), own_host);
      if (!address || (indexes.size() == most_nodes && !indexes.contains(*address))) continue;
      const auto [entry, is_new] = indexes.try_emplace(*address, map.nodes_.size());
      if (is_new) map.nodes_.push_back(*address);
      // The master comes first, and then its replicas.
      if (&node == &range.arrays.front()) map.ranges_[*last] = {*first, entry->second};
    }
  }
  return map;
}

const RedisAddress* SlotMap::master_of(std::size_t slot) const {
  const auto range = ranges_.lower_bound(slot);
  return range == ranges_.end() || slot < range->second.first ? nullptr : &nodes_[range->second.master];
}

std::vector<RedisAddress> SlotMap::masters() const {
  std::vector<RedisAddress> masters;
  std::vector<bool> is_listed(nodes_.size());
  for (const auto& [last, range] : ranges_) {
    if (!is_listed[range.master]) masters.push_back(nodes_[range.master]);
    is_listed[range.master] = true;
  }
  return masters;
}

}  // namespace tidegate
