#include "connectors/parquet/table_writer.hpp"

#include "connectors/parquet/module_loader.hpp"
#include "plan/destinations.hpp"

namespace tidegate {
namespace {

/// Turns what the module throws into Failures.
class ReportingTableWriter final : public TableWriter {
 public:
  ReportingTableWriter(const ColumnType& row, std::string path) : path_(std::move(path)) {
    OpenTableWriter& open_in_module = module_function<OpenTableWriter>("tidegate_open_table_writer");
    reporting([&] { writer_.reset(open_in_module(row, path_)); });
  }

  void add(std::string_view row) override {
    reporting([&] { writer_->add(row); });
  }
  std::string finish() override {
    std::string content;
    reporting([&] { content = writer_->finish(); });
    return content;
  }

 private:
  template <class Work>
  void reporting(Work work) const {
    try {
      work();
    } catch (const std::exception& error) {
      throw Failure(fmt::format("cannot write to {}: {}", describe_destination(path_), error.what()));
    }
  }

  std::string path_;
  std::unique_ptr<TableWriter> writer_;
};

}  // namespace

std::unique_ptr<TableWriter> TableWriter::open(const ColumnType& row, const std::string& path) {
  return std::make_unique<ReportingTableWriter>(row, path);
}

}  // namespace tidegate
