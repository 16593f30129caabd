// A parallel, exactly-once source.
#include <millrace/plugin.h>

namespace sdk = millrace::sdk;

class Counter : public sdk::Source {
 public:
  explicit Counter(sdk::Table& table)
      : table_(table), id_(table.Bind<int64_t>("id")), label_(table.Bind<std::string_view>("label")) {
    table.traits().bounded = true;
  }

  std::vector<sdk::Split> ListSplits(int parallelism) override { return sdk::Split::Numbered(parallelism); }

  sdk::Progress Read(const sdk::Split& split, sdk::Position& position, sdk::Output& out) override {
    table_.Sleep(table_.options().Duration("pause"));
    const int64_t rows = table_.options().Integer("rows");
    const int64_t step = split.count();
    for (int64_t id = split.number() + position.offset * step; id < rows; id += step, ++position.offset) {
      if (out.full()) return sdk::Progress::kMore;
      out.AddRow().Set(id_, id).Set(label_, id % 2 == 0 ? "even" : "odd");
    }
    return sdk::Progress::kEnd;
  }

 private:
  sdk::Table& table_;
  sdk::Column<int64_t> id_;
  sdk::Column<std::string_view> label_;
};

MILLRACE_PLUGIN(registry) {
  registry.AddConnector<Counter>("counter", "Counts upwards.",
                                 {sdk::Option::Integer("rows", "How many.").Default("100000"),
                                  sdk::Option::Duration("pause", "Before each batch.").Default("0 ms")});
}
