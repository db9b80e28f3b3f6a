#include "runtime/node/unsaved_partitions.hpp"

#include <algorithm>
#include <optional>

#include "base/field_reader.hpp"
#include "formats/record_decoder.hpp"

namespace tidegate {
namespace {

/// The old numbers of partitions, by the position and the digest of the record that is quoted of each.
using Quotes = std::multimap<std::pair<Position, std::uint64_t>, std::size_t>;

/// Removes the first quote that matches a record of the partition, and returns its old number.
std::optional<std::size_t> take_quote(Quotes& quotes, PartitionReader& probe, RecordDecoder& decoder) {
  constexpr std::size_t probe_bytes = std::size_t{64} << 10U;
  // A pipe cannot be read twice.
  while (!quotes.empty() && probe.descriptor() < 0) {
    const std::uint64_t consumed = probe.consumed();
    Chunk chunk = probe.read(probe_bytes);
    if (chunk.frames.empty() && probe.consumed() == consumed) break;
    const RecordBatch records = decoder.decode(std::move(chunk));
    for (std::size_t row = 0; row < records.size(); ++row) {
      const Frame& frame = records.frames[row];
      if (frame.position > quotes.rbegin()->first.first) return std::nullopt;
      if (frame.reject_reason.size != 0) continue;
      const Quotes::key_type record{frame.position, records.digests[row]};
      if (quotes.contains(record)) return quotes.extract(quotes.lower_bound(record)).mapped();
    }
  }
  return std::nullopt;
}

}  // namespace

std::map<std::size_t, UnsavedPartition> match_unsaved_partitions(
    const SourcePlan& source, std::map<std::size_t, UnsavedPartition> unsaved, std::size_t first,
    std::span<std::unique_ptr<PartitionReader>> readers, std::span<std::unique_ptr<PartitionReader>> probes) {
  FieldReader fields;
  fields.want_digest({});
  Projection digests;
  digests.digest_without.emplace();
  RecordDecoder decoder(source, digests);
  Quotes quotes;
  for (const auto& [number, partition] : unsaved) {
    if (!partition.event.empty() && fields.read(partition.event.view()) == nullptr)
      quotes.emplace(std::pair(partition.position, fields.digest()), number);
  }
  std::map<std::size_t, std::unique_ptr<PartitionReader>> known;
  std::vector<std::unique_ptr<PartitionReader>> others;
  for (auto& reader : readers) {
    const auto probe = std::ranges::find(probes, reader->name(), &PartitionReader::name);
    const auto number = probe == probes.end() ? std::nullopt : take_quote(quotes, **probe, decoder);
    (number ? known[*number] : others.emplace_back()) = std::move(reader);
  }

  std::map<std::size_t, UnsavedPartition> matched;
  auto other = others.begin();
  for (std::size_t number = first; number < first + readers.size(); ++number) {
    std::unique_ptr<PartitionReader>& reader = readers[number - first];
    if (!known.empty() && (known.begin()->first <= number || other == others.end())) {
      auto next = known.extract(known.begin());
      reader = std::move(next.mapped());
      matched[number] = std::move(unsaved.at(next.key()));
      continue;
    }
    reader = std::move(*other++);
    // Rejects quote no record, so a partition that had nothing else can only go by its number.
    if (const auto same = unsaved.find(number); same != unsaved.end() && same->second.event.empty())
      matched[number] = same->second;
  }
  return matched;
}

}  // namespace tidegate
