#include "base/cells.hpp"

namespace tidegate {

std::optional<Value> take_cell(std::string_view& bytes) {
  if (bytes.empty()) return std::nullopt;
  const char* cursor = bytes.data();
  const auto tag = static_cast<std::uint8_t>(bytes.front());
  const auto kind = static_cast<ValueKind>(tag & 0x0FU);
  std::string_view rest = bytes.substr(1);
  std::optional<std::uint64_t> size = kind == ValueKind::real ? sizeof(double) : 0;
  if (is_span(kind)) size = tag >> 4U == long_cell ? take_varint(rest) : tag >> 4U;
  if (kind == ValueKind::integer && !take_varint(rest)) return std::nullopt;
  if (kind > ValueKind::sortable || !size || *size > rest.size()) return std::nullopt;
  bytes = rest.substr(*size);
  return read_cell(cursor);
}

void append_row(Bytes& out, const ColumnBatch& batch, std::size_t row) {
  for (const Column& column : batch.columns) append_cell(out, column.value(row, batch.bytes));
}

}  // namespace tidegate
