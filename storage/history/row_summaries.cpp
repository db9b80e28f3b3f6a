#include "storage/history/row_summaries.hpp"

#include "base/memory_budget.hpp"
#include "storage/checkpoint/row_codec.hpp"

namespace tidegate {

RowSummaries::RowSummaries(const Topology& topology, const RowSet& rows)
    : plans_(summary_plans(topology.plan, rows)),
      span_bytes_(std::clamp<std::uint64_t>(topology.options.memory->share(MemoryUse::rows) / 64, 24, 4096)) {
  Bytes form;
  for (const AccumulatorPlan& plan : plans_)
    Packer(form)
        .count(static_cast<std::uint64_t>(plan.use))
        .flag(plan.has_revision)
        .count(plan.limit)
        .flag(plan.has_squares);
  form_ = form.view();
}

void RowSummaries::summarize(std::string_view entries, ColdSpan& span) const {
  Summary summary(plans_);
  bool is_uniform = true;
  span.first = EventTime::max();
  while (!entries.empty()) {
    for_each_row(ColdEntry::take(entries).rows, [&](const RowView& row) {
      is_uniform &= row.stamp.op == Op::put && (summary.rows == 0 || row.key == span.key);
      if (!is_uniform) return;
      if (summary.rows == 0) span.key = row.key;
      span.first = std::min(span.first, row.stamp.time);
      span.last = std::max({span.last, row.stamp.time, row.stamp.visible});
      summary.keep(row.stamp, row.payload);
    });
  }
  if (!is_uniform) return;
  Bytes packed;
  Packer out(packed);
  summary.pack(out);
  span.summary = packed.view();
}

Summary RowSummaries::unpack(const ColdSpan& span) const {
  Summary summary(plans_);
  Unpacker in(span.summary);
  summary.unpack(in);
  return summary;
}

}  // namespace tidegate
