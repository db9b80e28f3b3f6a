#pragma once

#include <cmath>
#include <memory>

#include "storage/aggregate/expansion.hpp"

namespace tidegate {

/// A sum with no rounding until it is read, so it cannot depend on the order or grouping of its terms.
/// Two doubles hold everyday sums exactly; whatever they would lose goes into an expansion.
class ExactSum {
 public:
  /// The two doubles, for a loop to keep in registers.
  struct Head {
    double high = 0;
    double low = 0;
  };

  void add(Number number) { add(head_, number); }
  /// `head` stands in for this sum's own, from `head()` until `set_head`.
  [[gnu::always_inline]] void add(Head& head, Number number) {
    if (number.rest != 0 || std::abs(number.nearest) >= exact_digits_below) return spill(number);
    add_term(head, number.nearest);
  }
  void add_wide(WideInteger number);
  Head head() const { return head_; }
  void set_head(Head head) { head_ = head; }

  void add(const ExactSum& other) {
    add_term(head_, other.head_.high);
    if (other.head_.low != 0) add_term(head_, other.head_.low);
    if (other.rest_) spill(*other.rest_);
  }
  void clear() {
    head_ = {};
    rest_.reset();
  }

  /// The nearest double; infinite if the sum is out of range.
  double rounded() const { return rest_ ? whole().rounded() : head_.high + head_.low; }
  /// A whole sum with all its digits, any other rounded.
  void append_to(Bytes& out) const;

  void pack(Packer& out) const { whole().pack(out); }
  void unpack(Unpacker& in);

 private:
  [[gnu::always_inline]] void add_term(Head& head, double term) {
    const double lost = two_sum(head.high, term);
    if (const double lost_again = two_sum(head.low, lost); lost_again != 0) spill({lost_again});
  }
  [[gnu::cold]] void spill(Number number);
  [[gnu::cold]] void spill(const Expansion& more);
  Expansion whole() const;

  Head head_;
  std::unique_ptr<Expansion> rest_;
};

}  // namespace tidegate
