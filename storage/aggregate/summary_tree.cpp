#include "storage/aggregate/summary_tree.hpp"

#include <algorithm>
#include <iterator>
#include <ranges>
#include <utility>

#include "base/failure.hpp"
#include "base/fast_text.hpp"
#include "base/prefetch.hpp"

namespace tidegate {
namespace {

using Mark = RowBlock::Mark;

constexpr std::size_t max_rows = 32;
constexpr std::size_t max_children = 10;
/// What a row keeps of its stamp: its place in the order of versions.
struct KeptStamp {
  EventTime time;
  Position position;
  std::uint32_t partition;
  Number revision;
};
/// A row starts with its tag and its KeptStamp.
constexpr std::size_t prefix_size = sizeof(std::uint64_t) + sizeof(KeptStamp);

/// Rows and children are folded from the newest, so that `last` passes over most of them.
void add_rows(Summary& summary, const RowBlock& rows, std::span<const Mark> marks) {
  for (const Mark& mark : std::views::reverse(marks)) {
    const std::string_view row = rows.bytes(mark);
    const auto kept = load<KeptStamp>(row.data() + sizeof(std::uint64_t));
    summary.add({kept.time, kept.time, kept.position, 0, kept.partition, kept.revision},
                row.substr(prefix_size));
  }
}

}  // namespace

std::size_t SummaryTree::child_for(const Node& node, Place place) {
  std::size_t index = node.children.size() - 1;
  while (index > 0 && place < node.children[index].least) --index;
  return index;
}

void SummaryTree::set_bounds(Node& branch) {
  branch.least = branch.children.front().least;
  branch.newest = branch.children.back().newest;
}

SummaryTree::Place SummaryTree::place_of(const RowBlock& rows, const Mark& mark) const {
  return {mark.time, load<std::uint64_t>(rows.bytes(mark).data())};
}

std::size_t SummaryTree::count_up_to(const RowBlock& rows, Place place) const {
  std::size_t count = rows.count_up_to(place.time);
  while (count > 0 && place < place_of(rows, rows.marks()[count - 1])) --count;
  return count;
}

SummaryTree::Node SummaryTree::leaf_of(const RowBlock& rows, std::span<const Mark> marks,
                                       std::size_t room) const {
  std::size_t bytes = 0;
  for (const Mark& mark : marks) bytes += mark.size;
  Node leaf{
      place_of(rows, marks.front()), marks.back().time, {}, RowBlock({}, bytes / marks.size() + 1, room)};
  for (const Mark& mark : marks)
    copy_text(leaf.rows.insert(leaf.rows.marks().size(), mark.time, mark.size), rows.bytes(mark));
  return leaf;
}

void SummaryTree::add(Place place, const Stamp& stamp, std::string_view cells) {
  ++size_;
  if (!add_below(root_, place, stamp, cells)) return;
  Node later = split(root_, place);
  Node earlier = std::exchange(root_, {});
  root_.children.push_back(std::move(earlier));
  root_.children.push_back(std::move(later));
  set_bounds(root_);
}

bool SummaryTree::add_below(Node& node, Place place, const Stamp& stamp, std::string_view cells) {
  node.least = std::min(node.least, place);
  node.newest = std::max(node.newest, place.time);
  node.summary.reset();
  if (!node.children.empty()) {
    const auto child = node.children.begin() + static_cast<std::ptrdiff_t>(child_for(node, place));
    if (add_below(*child, place, stamp, cells)) node.children.insert(child + 1, split(*child, place));
    return node.children.size() > max_children;
  }
  const std::size_t size = cells.size() + prefix_size;
  if (!node.rows) node.rows = RowBlock({}, size, 2);
  if (!node.rows.has_room(size)) node.rows.make_room(size);
  char* out = node.rows.insert(count_up_to(node.rows, place), place.time, size);
  out = store(store(out, place.tag), KeptStamp{stamp.time, stamp.position, stamp.partition, stamp.revision});
  copy_text(out, cells);
  return node.rows.marks().size() > max_rows;
}

SummaryTree::Node SummaryTree::split(Node& node, Place added) const {
  // Where rows come in order, the earlier part will get no more, so it is left nearly full.
  const auto cut = [](std::size_t size, bool in_order) { return in_order ? size - size / 4 : size / 2; };
  if (node.children.empty()) {
    const RowBlock rows = std::move(node.rows);
    const auto marks = rows.marks();
    const std::size_t kept = cut(marks.size(), added.time >= marks[marks.size() / 2].time);
    node = leaf_of(rows, marks.first(kept), kept + 1);
    return leaf_of(rows, marks.subspan(kept), max_rows + 1);
  }
  const std::size_t kept = cut(node.children.size(), added >= node.children[node.children.size() / 2].least);
  const auto middle = node.children.begin() + static_cast<std::ptrdiff_t>(kept);
  Node later;
  later.children.assign(std::make_move_iterator(middle), std::make_move_iterator(node.children.end()));
  node.children.erase(middle, node.children.end());
  node.children.shrink_to_fit();
  set_bounds(node);
  set_bounds(later);
  return later;
}

void SummaryTree::erase(Place place) {
  erase_below(root_, place);
  --size_;
  lower_root();
}

void SummaryTree::erase_below(Node& node, Place place) {
  node.summary.reset();
  if (node.children.empty()) {
    if (node.rows) prefetch_all(node.rows.memory());
    const std::size_t count = node.rows ? count_up_to(node.rows, place) : 0;
    ensure(count > 0 && place_of(node.rows, node.rows.marks()[count - 1]) == place,
           "an indexed row is missing");
    node.rows.drop(count - 1, 1);
    if (node.rows.marks().empty()) node.rows = {};
    return;
  }
  // The next read merges the siblings' summaries, which in a large tree are far from the processor.
  prefetch_all(node.children);
  for (const Node& sibling : node.children) {
    if (sibling.summary) prefetch_line(sibling.summary->columns.data());
  }
  const auto child = node.children.begin() + static_cast<std::ptrdiff_t>(child_for(node, place));
  erase_below(*child, place);
  if (!child->rows && child->children.empty()) node.children.erase(child);
}

void SummaryTree::lower_root() {
  while (root_.children.size() == 1) {
    std::vector<Node> only = std::move(root_.children);
    root_ = std::move(only.front());
  }
  if (empty()) root_ = {};
}

const Summary& SummaryTree::summary_of(Node& node, const Aggregator& aggregator) {
  if (node.summary) return *node.summary;
  for (const Node& child : node.children) {
    if (!child.summary) continue;
    for (const auto& column : child.summary->columns) {
      if (column) prefetch_bytes(column.get(), 2 * cache_line);
    }
  }
  Summary& summary = node.summary.emplace(aggregator.make_summary());
  for (Node& child : std::views::reverse(node.children)) summary.merge(summary_of(child, aggregator));
  if (node.rows) add_rows(summary, node.rows, node.rows.marks());
  return summary;
}

void SummaryTree::fold(EventTime first, EventTime last, Aggregator& aggregator) {
  if (!empty()) fold_below(root_, first, last, aggregator);
}

void SummaryTree::fold_below(Node& node, EventTime first, EventTime last, Aggregator& aggregator) {
  if (node.rows) return add_rows(aggregator.total(), node.rows, node.rows.between(first, last));
  prefetch_all(node.children);
  for (Node& child : std::views::reverse(node.children)) {
    if (child.least.time > last || child.newest < first) continue;
    if (first <= child.least.time && child.newest <= last && !aggregator.needs_rows()) {
      aggregator.total().merge(summary_of(child, aggregator));
    } else {
      fold_below(child, first, last, aggregator);
    }
  }
}

}  // namespace tidegate
