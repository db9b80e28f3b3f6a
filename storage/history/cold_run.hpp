#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/fast_text.hpp"
#include "base/stored_bytes.hpp"
#include "base/time.hpp"

namespace tidegate {

/// Some rows of one key, as `RowEncoder` writes a block, under that key's `run_order`.
struct ColdEntry {
  /// Takes the next one off `rest`. Throws a Failure if there is none.
  static ColdEntry take(std::string_view& rest) {
    constexpr std::size_t lead = sizeof order + 1;
    const std::size_t size = rest.size() < lead ? 0 : static_cast<unsigned char>(rest[lead - 1]);
    if (size > 127 || lead + size > rest.size()) return take_any(rest);
    const ColdEntry entry{load<std::uint32_t>(rest.data()), {rest.data() + lead, size}};
    rest.remove_prefix(lead + size);
    return entry;
  }
  static ColdEntry take_any(std::string_view& rest);
  void append_to(Bytes& out) const;

  std::uint32_t order = 0;
  std::string_view rows;
};

/// Some entries of an order that has many. A read that covers all of their rows takes their summary instead.
struct ColdSpan {
  std::uint32_t order = 0;
  std::uint32_t block = 0;
  std::uint32_t offset = 0;
  std::uint32_t size = 0;
  std::string key;      ///< That of all its rows.
  EventTime first;      ///< No row is older.
  EventTime last;       ///< None is newer, or becomes visible later.
  std::string summary;  ///< Packed. If it is empty, the three above say nothing.
};

/// Cuts the entries of long orders into spans.
class SpanMaker {
 public:
  virtual ~SpanMaker() = default;

  /// Tells what its summaries keep. Those that were made for another form are of no use.
  virtual const std::string& form() const = 0;
  /// About the bytes of a span.
  virtual std::size_t span_bytes() const = 0;
  /// Gives the span its key, times and summary, if these entries can have one.
  virtual void summarize(std::string_view entries, ColdSpan& span) const = 0;
};

/// Entries on disk, sorted by their order. An index in memory tells which small page has a key, and nearly
/// always that none has. It never changes, and any thread may use it.
class ColdRun {
 public:
  struct Totals {
    std::uint64_t rows = 0;
    EventTime newest;  ///< No row becomes visible later.
  };

  class Writer {
   public:
    /// `spans` may be null, and must outlive it.
    Writer(std::shared_ptr<ScratchFile> scratch, const SpanMaker* spans)
        : scratch_(std::move(scratch)), span_maker_(spans) {}

    /// Its order must be no less than the last one's.
    void add(const ColdEntry& entry);
    std::uint64_t bytes() const { return stored_bytes_ + block_.size(); }
    /// The order of the last entry. There must be one.
    std::uint32_t last_order() const { return orders_.back(); }
    /// There must be an entry. The writer is then of no more use.
    std::shared_ptr<const ColdRun> finish(Totals totals);

   private:
    void start_page(std::uint32_t order, std::size_t offset);
    void finish_order();
    void store_block();

    std::shared_ptr<ScratchFile> scratch_;
    const SpanMaker* span_maker_;
    Bytes spans_;
    std::size_t order_begin_ = 0;
    std::shared_ptr<StoredStream> stream_ = std::make_shared<StoredStream>();
    Bytes block_;
    std::uint64_t stored_bytes_ = 0;
    std::size_t page_begin_ = 0;
    Bytes pages_;
    std::vector<std::uint32_t> orders_;
  };

  /// Visits all entries in order.
  class Cursor {
   public:
    /// The run must outlive it.
    explicit Cursor(const ColdRun& run) : run_(&run) { next(); }

    bool done() const { return is_done_; }
    /// It lasts until `next`.
    const ColdEntry& entry() const { return entry_; }
    /// An order's entries are all in one block.
    bool is_last_of_order() const {
      return block_.size() - offset_ < sizeof entry_.order ||
             load<std::uint32_t>(block_.data() + offset_) != entry_.order;
    }
    void next();

   private:
    const ColdRun* run_;
    std::size_t next_block_ = 0;
    Bytes block_;
    std::size_t offset_ = 0;
    ColdEntry entry_;
    bool is_done_ = false;
  };

  /// The stream's last block is the index. Throws a Failure if that does not fit the others.
  explicit ColdRun(std::shared_ptr<StoredStream> stream);

  const std::shared_ptr<StoredStream>& stream() const { return stream_; }
  const Totals& totals() const { return totals_; }
  std::uint64_t keys() const { return keys_; }
  std::uint64_t bytes() const { return bytes_; }
  std::uint64_t index_bytes() const;

  // Call `prefetch` some time before `prefetch_page`, which reads what that has fetched.
  void prefetch(std::uint32_t order) const;
  void prefetch_page(std::uint32_t order) const;
  /// Appends the page that may have entries of this order, if there is one. Unless it `may_wait` for the
  /// disk, it may return false instead.
  bool read(std::uint32_t order, bool may_wait, Bytes& out) const;

  /// All of an order's entries are in these, or it has none. Those of another form do not count.
  std::span<const ColdSpan> spans_of(std::uint32_t order, std::string_view form) const;
  bool read(const ColdSpan& span, bool may_wait, Bytes& out) const {
    return read_bytes(span.block, span.offset, span.size, may_wait, out);
  }

 private:
  struct Page {
    std::uint32_t first_order;
    std::uint32_t block;
    std::uint32_t offset;
  };

  bool may_have(std::uint32_t order) const;
  /// Orders are spread evenly, so a guess saves a binary search its waits for memory.
  const Page* likely_page(std::uint32_t order) const;
  bool read_bytes(std::size_t block, std::size_t offset, std::size_t size, bool may_wait, Bytes& out) const;

  std::shared_ptr<StoredStream> stream_;
  Totals totals_;
  std::uint64_t keys_ = 0;
  std::uint64_t bytes_ = 0;
  std::vector<Page> pages_;
  std::vector<std::uint64_t> filter_;  ///< A Bloom filter with the bits of each key in one word.
  std::uint32_t first_order_ = 0;
  double pages_of_order_ = 0;
  std::string span_form_;
  std::vector<ColdSpan> spans_;
  std::uint64_t span_bytes_ = 0;
};

}  // namespace tidegate
