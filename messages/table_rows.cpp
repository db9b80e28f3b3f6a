#include "messages/table_rows.hpp"

#include <array>
#include <cstring>

#include "base/failure.hpp"
#include "base/fast_text.hpp"
#include "base/varint.hpp"

namespace tidegate {

void append_table_row(Bytes& block, const TableRow& row) {
  char* at = block.room(1 + 2 * sizeof(EventTime) + 5 * max_varint_length);
  *at++ = static_cast<char>(row.kind);
  at = store(store(at, row.time.nanos), row.own_time.nanos);
  at = write_varint(write_varint(at, row.partition), zigzag(row.position));
  block.commit(
      write_varint(write_varint(write_varint(at, row.origin.size()), row.slice.size()), row.text.size()));
  block.append(row.origin);
  block.append(row.slice);
  block.append(row.text);
}

TableRow take_table_row(std::string_view& block) {
  const auto require = [](bool holds) {
    if (!holds) throw Failure("the state is damaged: a row that waits for its table is cut short");
  };
  const auto bytes = [&](std::uint64_t count) {
    require(count <= block.size());
    const std::string_view taken = block.substr(0, count);
    block.remove_prefix(count);
    return taken;
  };
  const auto number = [&] {
    const std::optional<std::uint64_t> taken = take_varint(block);
    require(taken.has_value());
    return taken.value_or(0);
  };
  const char* const head = bytes(1 + 2 * sizeof(EventTime)).data();
  TableRow row{static_cast<TableRow::Kind>(*head),
               {load<std::int64_t>(head + 1)},
               {load<std::int64_t>(head + 1 + sizeof(EventTime))}};
  require(row.kind <= TableRow::Kind::types);
  row.partition = static_cast<std::uint32_t>(number());
  row.position = unzigzag(number());
  const std::array sizes{number(), number(), number()};
  row.origin = bytes(sizes[0]);
  row.slice = bytes(sizes[1]);
  row.text = bytes(sizes[2]);
  return row;
}

}  // namespace tidegate
