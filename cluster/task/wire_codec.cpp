#include "cluster/task/wire_codec.hpp"

#include "base/failure.hpp"
#include "base/keys.hpp"

namespace tidegate::cluster {
namespace {

/// The numbers are part of the wire format.
enum class Kind : std::uint8_t { asks, watches, overdue, answers, wakeup, count };

constexpr std::size_t most_partitions = std::size_t{1} << 20U;

}  // namespace

struct WireCodec::Writer {
  Packer& out;
  Duration to_date;

  Packer& start(Kind kind) const { return out.count(static_cast<std::uint64_t>(kind)); }
  void write(NeedId id) const { out.count(id.ticket).count(id.need); }
  void write(const Answer& answer, const Bytes& values) const {
    write(answer.id);
    out.count(static_cast<std::uint64_t>(answer.status));
    if (answer.status == Status::unmet) return;
    out.count(static_cast<std::uint64_t>(answer.wait)).time(answer.as_of).time(answer.watermark);
    out.text(values[answer.values]);
  }

  void operator()(const AskBatch& batch) const {
    start(Kind::asks).count(batch.need).time(batch.read_at + to_date).count(batch.partition);
    out.position(batch.position).count(batch.asks.size());
    for (const Ask& ask : batch.asks) {
      out.count(ask.ticket).time(ask.time).text(batch.bytes[ask.key]).text(batch.bytes[ask.match]);
      out.position(ask.own_position);
    }
  }
  void operator()(const std::vector<Watch>& watches) const {
    start(Kind::watches).count(watches.size());
    for (const Watch& watch : watches) {
      write(watch.id);
      out.time(watch.time).time(watch.read_at + to_date).text(watch.key()).text(watch.match());
      out.count(watch.partition).position(watch.own_position);
    }
  }
  void operator()(const TimedOutWatches& overdue) const {
    start(Kind::overdue).count(overdue.needs.size());
    for (const NeedId id : overdue.needs) write(id);
  }
  void operator()(const AnswerBatch& batch) const {
    start(Kind::answers).count(batch.answers.size());
    for (const Answer& answer : batch.answers) write(answer, batch.bytes);
  }
  void operator()(const Wakeup& wakeup) const {
    start(Kind::wakeup);
    write(wakeup.answer, wakeup.bytes);
  }
  void operator()(const RowBatch& /*rows*/) const { ensure(false, "rows travel in shuffle batches"); }
  void operator()(const ChangeBatch& /*changes*/) const {
    ensure(false, "changes travel in shuffle batches");
  }
};

std::size_t WireCodec::unpack_index(Unpacker& in, std::size_t limit) {
  const std::uint64_t index = in.count();
  if (index >= limit) throw Failure("another task sent a message that does not fit this pipeline");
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

Answer WireCodec::unpack_answer(Unpacker& in, Bytes& values) const {
  Answer answer{.id = unpack_id(in, topology_.options.task.value_or(0))};
  answer.status = static_cast<Status>(unpack_index(in, status_names.size() + 1));
  if (answer.status == Status::unmet) return answer;
  answer.wait = static_cast<Wait>(unpack_index(in, wait_names.size()));
  answer.as_of = in.event_time();
  answer.watermark = in.event_time();
  answer.values = values.append(in.text());
  return answer;
}

AskBatch WireCodec::unpack_asks(Unpacker& in, std::size_t sender) const {
  AskBatch batch{.need = static_cast<std::uint32_t>(unpack_index(in, topology_.needs.size())),
                 .router = static_cast<std::uint32_t>(sender),
                 .read_at = in.arrival_time() - date_offset(),
                 .partition = in.count(),
                 .position = in.position()};
  for (auto left = in.count(); left > 0; --left) {
    Ask ask{.ticket = in.count(), .time = in.event_time(), .key = batch.bytes.append(in.text())};
    ask.match = batch.bytes.append(in.text());
    ask.own_position = in.position();
    ask.hash = hash_text(batch.bytes[ask.key]);
    batch.asks.push_back(ask);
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
  } else if (kind == Kind::answers) {
    auto& batch = remote.message.emplace<AnswerBatch>();
    for (auto left = in.count(); left > 0; --left) batch.answers.push_back(unpack_answer(in, batch.bytes));
  } else {
    auto& wakeup = remote.message.emplace<Wakeup>();
    wakeup.answer = unpack_answer(in, wakeup.bytes);
  }
  return remote;
}

}  // namespace tidegate::cluster
