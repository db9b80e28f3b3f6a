#include "storage/history/cold_run.hpp"

#include <algorithm>

#include "base/failure.hpp"
#include "base/fast_text.hpp"
#include "base/pack.hpp"
#include "base/prefetch.hpp"
#include "base/varint.hpp"

namespace tidegate {
namespace {

/// A read of a cold key copies and scans about this much, and the index takes 12 bytes for it.
constexpr std::size_t cold_page_bytes = 448;
constexpr std::size_t cold_block_bytes = std::size_t{120} << 10U;

[[noreturn]] void refuse_run() {
  throw Failure("the state is damaged: a run of rows does not fit its index");
}

/// Where a key is in a filter. This is part of the state format.
struct FilterPlace {
  FilterPlace(std::uint32_t order, std::size_t words) {
    std::uint64_t mixed = (order + 1ULL) * 0x9E3779B97F4A7C15ULL;
    mixed = (mixed ^ mixed >> 29U) * 0xBF58476D1CE4E5B9ULL;
    word = (mixed >> 32U) * words >> 32U;
    for (const unsigned shift : {8U, 14U, 20U, 26U}) bits |= std::uint64_t{1} << (mixed >> shift & 63U);
  }

  std::size_t word;
  std::uint64_t bits = 0;
};

template <class Element>
std::vector<Element> elements_of(std::string_view bytes) {
  if (bytes.empty() || bytes.size() % sizeof(Element) != 0) refuse_run();
  std::vector<Element> elements(bytes.size() / sizeof(Element));
  std::memcpy(elements.data(), bytes.data(), bytes.size());
  return elements;
}

}  // namespace

ColdEntry ColdEntry::take_any(std::string_view& rest) {
  if (rest.size() < sizeof(std::uint32_t)) refuse_run();
  const auto order = load<std::uint32_t>(rest.data());
  rest.remove_prefix(sizeof order);
  const std::optional<std::uint64_t> size = take_varint(rest);
  if (!size || *size > rest.size()) refuse_run();
  return {order, std::exchange(rest, rest.substr(*size)).substr(0, *size)};
}

void ColdEntry::append_to(Bytes& out) const {
  out.commit(write_varint(store(out.room(sizeof order + max_varint_length), order), rows.size()));
  out.append(rows);
}

void ColdRun::Writer::add(const ColdEntry& entry) {
  // All entries of one order are in one page, however large that makes it.
  if (orders_.empty() || orders_.back() != entry.order) {
    if (block_.size() >= cold_block_bytes) store_block();
    if (block_.empty() || block_.size() - page_begin_ >= cold_page_bytes) {
      page_begin_ = block_.size();
      const Page page{entry.order, static_cast<std::uint32_t>(stream_->blocks.size()),
                      static_cast<std::uint32_t>(page_begin_)};
      pages_.commit(store(pages_.room(sizeof page), page));
    }
    orders_.push_back(entry.order);
  }
  entry.append_to(block_);
}

void ColdRun::Writer::store_block() {
  stored_bytes_ += stream_->blocks.emplace_back(scratch_, block_.view()).size();
  block_.clear();
}

std::shared_ptr<const ColdRun> ColdRun::Writer::finish(Totals totals) {
  store_block();
  constexpr std::size_t keys_of_word = 6;
  std::vector<std::uint64_t> filter(orders_.size() / keys_of_word + 1);
  for (const std::uint32_t order : orders_) {
    const FilterPlace place(order, filter.size());
    filter[place.word] |= place.bits;
  }
  Packer(block_)
      .count(totals.rows)
      .time(totals.newest)
      .count(orders_.size())
      .text(pages_.view())
      .text({reinterpret_cast<const char*>(filter.data()), filter.size() * sizeof(std::uint64_t)});
  store_block();
  return std::make_shared<const ColdRun>(std::move(stream_));
}

void ColdRun::Cursor::next() {
  const auto& blocks = run_->stream_->blocks;
  if (offset_ == block_.size()) {
    is_done_ = next_block_ + 1 == blocks.size();
    if (is_done_) return;
    block_.clear();
    blocks[next_block_].read(0, blocks[next_block_].size(), block_);
    ++next_block_;
    offset_ = 0;
  }
  std::string_view rest = block_.view().substr(offset_);
  entry_ = ColdEntry::take(rest);
  offset_ = block_.size() - rest.size();
}

ColdRun::ColdRun(std::shared_ptr<StoredStream> stream) : stream_(std::move(stream)) {
  const auto& blocks = stream_->blocks;
  if (blocks.empty()) refuse_run();
  const Bytes index = blocks.back().read();
  Unpacker in(index.view());
  totals_ = {in.count(), in.event_time()};
  keys_ = in.count();
  pages_ = elements_of<Page>(in.text());
  filter_ = elements_of<std::uint64_t>(in.text());
  for (auto page = pages_.begin(); page != pages_.end(); ++page) {
    const bool follows =
        page == pages_.begin() || (page[-1].first_order < page->first_order &&
                                   (page[-1].block != page->block || page[-1].offset < page->offset));
    if (!follows || page->block >= blocks.size() - 1 || page->offset >= blocks[page->block].size())
      refuse_run();
  }
  for (std::size_t block = 0; block + 1 < blocks.size(); ++block) bytes_ += blocks[block].size();
}

std::uint64_t ColdRun::index_bytes() const {
  constexpr std::size_t own_bytes = 1024;
  return own_bytes + pages_.size() * sizeof(Page) + filter_.size() * sizeof(std::uint64_t);
}

void ColdRun::prefetch(std::uint32_t order) const {
  prefetch_line(&filter_[FilterPlace(order, filter_.size()).word]);
}

bool ColdRun::read(std::uint32_t order, bool may_wait, Bytes& out) const {
  const FilterPlace place(order, filter_.size());
  if ((filter_[place.word] & place.bits) != place.bits) return true;
  if (order < pages_.front().first_order) return true;
  // Orders are spread evenly, so a guess saves a binary search its waits for memory.
  const std::uint64_t span = pages_.back().first_order - pages_.front().first_order + 1ULL;
  const std::uint64_t guess =
      std::min<std::uint64_t>((order - pages_.front().first_order) * pages_.size() / span, pages_.size() - 1);
  auto next = pages_.begin() + static_cast<std::ptrdiff_t>(guess);
  while (next->first_order > order) --next;
  while (next != pages_.end() && next->first_order <= order) ++next;
  const Page& page = next[-1];
  const StoredBytes& block = stream_->blocks[page.block];
  const std::size_t size =
      (next != pages_.end() && next->block == page.block ? next->offset : block.size()) - page.offset;
  if (!may_wait) return block.read_if_cached(page.offset, size, out);
  block.read(page.offset, size, out);
  return true;
}

}  // namespace tidegate
