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
    finish_order();
    if (block_.size() >= cold_block_bytes) store_block();
    order_begin_ = block_.size();
    if (block_.empty() || order_begin_ - page_begin_ >= cold_page_bytes)
      start_page(entry.order, order_begin_);
    orders_.push_back(entry.order);
  }
  entry.append_to(block_);
}

void ColdRun::Writer::start_page(std::uint32_t order, std::size_t offset) {
  page_begin_ = offset;
  const Page page{order, static_cast<std::uint32_t>(stream_->blocks.size()),
                  static_cast<std::uint32_t>(offset)};
  pages_.commit(store(pages_.room(sizeof page), page));
}

void ColdRun::Writer::finish_order() {
  std::string_view rest = block_.view().substr(order_begin_);
  // Its neighbours would otherwise be read with it.
  if (rest.size() >= 2 * cold_page_bytes && page_begin_ < order_begin_)
    start_page(orders_.back(), order_begin_);
  if (span_maker_ == nullptr || rest.size() < 2 * span_maker_->span_bytes()) return;
  while (!rest.empty()) {
    std::string_view entries = rest;
    while (!rest.empty() && entries.size() - rest.size() < span_maker_->span_bytes()) ColdEntry::take(rest);
    entries.remove_suffix(rest.size());
    ColdSpan span;
    span_maker_->summarize(entries, span);
    Packer(spans_)
        .count(orders_.back())
        .count(stream_->blocks.size())
        .count(static_cast<std::size_t>(entries.data() - block_.data()))
        .count(entries.size())
        .text(span.key)
        .time(span.first)
        .time(span.last)
        .text(span.summary);
  }
}

void ColdRun::Writer::store_block() {
  stored_bytes_ += stream_->blocks.emplace_back(scratch_, block_.view()).size();
  block_.clear();
}

std::shared_ptr<const ColdRun> ColdRun::Writer::finish(Totals totals) {
  finish_order();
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
  if (!spans_.empty()) {
    Packer(block_).text(span_maker_->form());
    block_.append(spans_.view());
  }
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
  first_order_ = pages_.front().first_order;
  pages_of_order_ = static_cast<double>(pages_.size() - 1) / (pages_.back().first_order - first_order_ + 1.0);
  if (!in.done()) span_form_ = in.text();
  while (!in.done()) {
    const auto number = [&] { return static_cast<std::uint32_t>(in.count()); };
    ColdSpan span{number(),
                  number(),
                  number(),
                  number(),
                  std::string(in.text()),
                  in.event_time(),
                  in.event_time(),
                  std::string(in.text())};
    if ((!spans_.empty() && span.order < spans_.back().order) || span.block >= blocks.size() - 1 ||
        std::uint64_t{span.offset} + span.size > blocks[span.block].size())
      refuse_run();
    span_bytes_ += sizeof span + span.key.size() + span.summary.size();
    spans_.push_back(std::move(span));
  }
}

std::uint64_t ColdRun::index_bytes() const {
  constexpr std::size_t own_bytes = 1024;
  return own_bytes + span_bytes_ + pages_.size() * sizeof(Page) + filter_.size() * sizeof(std::uint64_t);
}

void ColdRun::prefetch(std::uint32_t order) const {
  prefetch_line(&filter_[FilterPlace(order, filter_.size()).word]);
}

bool ColdRun::may_have(std::uint32_t order) const {
  const FilterPlace place(order, filter_.size());
  return (filter_[place.word] & place.bits) == place.bits && order >= first_order_;
}

const ColdRun::Page* ColdRun::likely_page(std::uint32_t order) const {
  return &pages_[std::min(static_cast<std::size_t>((order - first_order_) * pages_of_order_),
                          pages_.size() - 1)];
}

void ColdRun::prefetch_page(std::uint32_t order) const {
  if (may_have(order)) prefetch_lines<3>(reinterpret_cast<const char*>(likely_page(order)) - cache_line);
}

bool ColdRun::read(std::uint32_t order, bool may_wait, Bytes& out) const {
  if (!may_have(order)) return true;
  const Page* const end = pages_.data() + pages_.size();
  const Page* next = likely_page(order);
  while (next->first_order > order) --next;
  while (next != end && next->first_order <= order) ++next;
  const Page& page = next[-1];
  const std::size_t page_end =
      next != end && next->block == page.block ? next->offset : stream_->blocks[page.block].size();
  return read_bytes(page.block, page.offset, page_end - page.offset, may_wait, out);
}

bool ColdRun::read_bytes(std::size_t block, std::size_t offset, std::size_t size, bool may_wait,
                         Bytes& out) const {
  if (!may_wait) return stream_->blocks[block].read_if_cached(offset, size, out);
  stream_->blocks[block].read(offset, size, out);
  return true;
}

std::span<const ColdSpan> ColdRun::spans_of(std::uint32_t order, std::string_view form) const {
  if (spans_.empty() || form != span_form_) return {};
  const auto found = std::ranges::equal_range(spans_, order, {}, &ColdSpan::order);
  return {found.begin(), found.end()};
}

}  // namespace tidegate
