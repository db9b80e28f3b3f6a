#include "cluster/task/wire_codec.hpp"

#include "base/cells.hpp"
#include "base/failure.hpp"
#include "base/keys.hpp"

namespace tidegate::cluster {
namespace {

/// The numbers are part of the wire format.
enum class Kind : std::uint8_t { asks, watches, overdue, replies, wakeup, count };

[[noreturn]] void refuse_message() {
  throw Failure("another task sent a message that does not fit this pipeline");
}

constexpr std::size_t most_partitions = std::size_t{1} << 20U;

}  // namespace

struct WireCodec::Writer {
  Packer& out;
  Duration to_date;

  Packer& start(Kind kind) const { return out.count(static_cast<std::uint64_t>(kind)); }
  void write(NeedId id) const { out.count(id.ticket).count(id.need); }
  void write(const Answer& answer, const Bytes& values) const {
    out.count(static_cast<std::uint64_t>(answer.status));
    if (answer.status == Status::unmet) return;
    out.count(static_cast<std::uint64_t>(answer.wait)).time(answer.as_of).time(answer.watermark);
    out.flag(answer.has_values).text(values[answer.values]);
  }

  void operator()(const AskBatch& batch) const {
    start(Kind::asks)
        .time(batch.read_at + to_date)
        .count(batch.partition)
        .position(batch.position)
        .count(batch.needs.size());
    for (const std::uint32_t need : batch.needs) out.count(need);
    out.count(batch.size());
    for (std::size_t row = 0; row < batch.size(); ++row)
      out.count(batch.tickets[row])
          .time(batch.times[row])
          .text(batch.keys[row])
          .text(batch.match(row))
          .position(batch.own_position(row));
  }
  void operator()(const std::vector<Watch>& watches) const {
    start(Kind::watches).count(watches.size());
    for (const Watch& watch : watches) {
      write(watch.id);
      out.time(watch.time).time(watch.read_at + to_date).text(watch.key()).text(watch.match());
      out.count(watch.partition).position(watch.own_position);
    }
  }
  void operator()(const ReleasedAnswers& /*released*/) const {
    ensure(false, "released answers travel in shuffle batches");
  }

  void operator()(const TimedOutWatches& overdue) const {
    start(Kind::overdue).count(overdue.needs.size());
    for (const NeedId id : overdue.needs) write(id);
  }
  void operator()(const ReplyBatch& batch) const {
    start(Kind::replies).count(batch.needs.size());
    Bytes cells;
    for (const Replies& replies : batch.needs) {
      out.count(replies.need).count(replies.tickets.size());
      for (const std::uint64_t ticket : replies.tickets) out.count(ticket);
      for (std::size_t row = 0; row < replies.tickets.size(); ++row) {
        cells.clear();
        write(replies.answers.answer(row, cells), cells);
      }
    }
  }
  void operator()(const Wakeup& wakeup) const {
    start(Kind::wakeup);
    write(wakeup.answer.id);
    write(wakeup.answer, wakeup.bytes);
  }
  void operator()(const RowBatch& /*rows*/) const { ensure(false, "rows travel in shuffle batches"); }
  void operator()(const ChangeBatch& /*changes*/) const {
    ensure(false, "changes travel in shuffle batches");
  }
};

std::size_t WireCodec::unpack_index(Unpacker& in, std::size_t limit) {
  const std::uint64_t index = in.count();
  if (index >= limit) refuse_message();
  return index;
}

void WireCodec::pack(Packer& out, const Progress& progress) const {
  const ReaderState& reader = progress.reader;
  out.count(progress.partition).position(progress.position);
  progress.watermarks.pack(out);
  out.time(reader.read_through + date_offset()).flag(reader.unreachable).flag(reader.idle).flag(reader.ended);
  progress.seen.pack(out);
}

Progress WireCodec::unpack_progress(Unpacker& in) const {
  Progress progress{.partition = unpack_index(in, most_partitions), .position = in.position()};
  progress.watermarks = Watermarks::unpack(in);
  progress.reader = {in.arrival_time() - date_offset(), in.flag(), in.flag(), in.flag()};
  progress.seen = Watermarks::unpack(in);
  return progress;
}

void WireCodec::pack_derived(Packer& out, const Progress& progress) const {
  out.time(progress.reader.held_through + date_offset());
  progress.weak.pack(out);
}

void WireCodec::unpack_derived(Unpacker& in, Progress& progress) const {
  progress.reader.held_through = in.arrival_time() - date_offset();
  progress.weak = WeakRows::unpack(in);
}

void WireCodec::pack(Packer& out, const ValueChange& change) {
  out.time(change.time).text(change.key).text(change.before).text(change.after).number(change.revision);
}

ValueChange WireCodec::unpack_change(Unpacker& in) {
  return {in.event_time(), std::string(in.text()), std::string(in.text()), std::string(in.text()),
          in.number()};
}

void WireCodec::pack(Packer& out, const RemoteMessage& remote) const {
  out.count(remote.feature);
  std::visit(Writer{out, date_offset()}, remote.message);
}

NeedId WireCodec::unpack_id(Unpacker& in, std::size_t router) const {
  return {in.count(), static_cast<std::uint32_t>(unpack_index(in, topology_.needs.size())),
          static_cast<std::uint32_t>(router)};
}

Answer WireCodec::unpack_answer(Unpacker& in, NeedId id, Bytes& values) const {
  Answer answer{{}, id};
  answer.status = static_cast<Status>(unpack_index(in, status_names.size() + 1));
  if (answer.status == Status::unmet) return answer;
  answer.wait = static_cast<Wait>(unpack_index(in, wait_names.size()));
  answer.as_of = in.event_time();
  answer.watermark = in.event_time();
  answer.has_values = in.flag();
  std::string_view cells = in.text();
  answer.values = values.append(cells);
  const std::size_t width =
      answer.has_values ? topology_.features[topology_.needs[id.need].plan->feature].width() : 0;
  for (std::size_t column = 0; column < width; ++column) {
    if (!take_cell(cells)) refuse_message();
  }
  if (!cells.empty()) refuse_message();
  return answer;
}

ReplyBatch WireCodec::unpack_replies(Unpacker& in) const {
  ReplyBatch batch;
  for (auto left = in.count(); left > 0; --left) {
    Replies& replies = batch.needs.emplace_back();
    replies.need = static_cast<std::uint32_t>(unpack_index(in, topology_.needs.size()));
    for (auto tickets = in.count(); tickets > 0; --tickets) replies.tickets.push_back(in.count());
    replies.answers = {topology_.features[topology_.needs[replies.need].plan->feature].width(),
                       replies.tickets.size()};
    Bytes cells;
    for (std::size_t row = 0; row < replies.tickets.size(); ++row) {
      cells.clear();
      const Answer answer = unpack_answer(in, {.need = replies.need}, cells);
      replies.answers.set(row, answer, cells.view());
    }
  }
  return batch;
}

AskBatch WireCodec::unpack_asks(Unpacker& in, std::size_t sender) const {
  AskBatch batch{.router = static_cast<std::uint32_t>(sender),
                 .read_at = in.arrival_time() - date_offset(),
                 .partition = in.count(),
                 .position = in.position()};
  for (auto left = in.count(); left > 0; --left)
    batch.needs.push_back(static_cast<std::uint32_t>(unpack_index(in, topology_.needs.size())));
  for (auto left = in.count(); left > 0; --left) {
    batch.tickets.push_back(in.count());
    batch.times.push_back(in.event_time());
    const std::string_view key = in.text();
    batch.keys.push_back(key);
    batch.hashes.push_back(hash_text(key));
    batch.matches.push_back(in.text());
    batch.own_positions.push_back(in.position());
  }
  return batch;
}

std::vector<Watch> WireCodec::unpack_watches(Unpacker& in, std::size_t sender) const {
  const Duration offset = date_offset();
  std::vector<Watch> watches;
  for (auto left = in.count(); left > 0; --left) {
    Watch watch{.id = unpack_id(in, sender), .time = in.event_time(), .read_at = in.arrival_time() - offset};
    watch.name = in.text();
    watch.hash = hash_text(watch.name);
    watch.name += in.text();
    watch.partition = static_cast<std::uint32_t>(unpack_index(in, most_partitions));
    watch.own_position = in.position();
    watches.push_back(std::move(watch));
  }
  return watches;
}

RemoteMessage WireCodec::unpack_message(Unpacker& in, std::size_t sender) const {
  RemoteMessage remote{.task = topology_.options.task.value_or(0),
                       .feature = unpack_index(in, topology_.features.size())};
  const auto kind = static_cast<Kind>(unpack_index(in, static_cast<std::size_t>(Kind::count)));
  if (kind == Kind::asks) {
    remote.message = unpack_asks(in, sender);
  } else if (kind == Kind::watches) {
    remote.message = unpack_watches(in, sender);
  } else if (kind == Kind::overdue) {
    auto& overdue = remote.message.emplace<TimedOutWatches>();
    for (auto left = in.count(); left > 0; --left) overdue.needs.push_back(unpack_id(in, sender));
  } else if (kind == Kind::replies) {
    remote.message = unpack_replies(in);
  } else {
    auto& wakeup = remote.message.emplace<Wakeup>();
    wakeup.answer = unpack_answer(in, unpack_id(in, remote.task), wakeup.bytes);
  }
  return remote;
}

}  // namespace tidegate::cluster
