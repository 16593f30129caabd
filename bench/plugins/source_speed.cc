// source_speed PLUGIN: prints the best rows a second of the source 'counter' built in, and then from PLUGIN.
#include <algorithm>
#include <ctime>

#include "common/base/files.h"
#include "common/base/secrets.h"
#include "common/expressions/expr_proto.h"
#include "connectors/host/instance.h"
#include "connectors/host/plugins.h"
#include "connectors/host/table_source.h"
#include "proto/table.pb.h"

extern "C" void millrace_plugin_register(MrRegistrar* registrar);

namespace millrace {
namespace {

constexpr int64_t kRows = 20'000'000;
constexpr int kRounds = 15;

// Over the CPU time of all threads.
double RowsPerSecond(const std::string& plugin) {
  proto::Scan scan;
  proto::Table& table = *scan.mutable_table();
  table.add_plugins(plugin);
  table.mutable_options()->insert({{"connector", "counter"}, {"rows", std::to_string(kRows)}});
  *scan.mutable_columns() = *table.mutable_columns() =
      ToProto(Schema{{"id", Type::BigInt()}, {"label", Type::String()}});

  struct Waking final : HostContext {
    const SubtaskInfo& info() const override { return DetachedContext().info(); }
    void Wake() override {
      woken = true;
      woken.notify_one();
    }
    std::atomic<bool> woken = false;
  } context;
  const std::clock_t start = std::clock();
  const auto source = MakeTableSource(scan, context);
  const auto reader = source->Open(source->ListSplits(1)[0], "");
  int64_t rows = 0;
  for (Batch batch; rows < kRows;) {
    context.woken = false;
    if (reader->Read(batch) == SplitReader::Progress::kRows) {
      rows += static_cast<int64_t>(batch.rows);
    } else {
      context.woken.wait(false);
    }
  }
  return static_cast<double>(rows) * CLOCKS_PER_SEC / static_cast<double>(std::clock() - start);
}

void Compare(const std::string& path) {
  AddPlugin({.plugin = "built in"}, millrace_plugin_register);
  LoadPlugin(path);
  double built_in = 0;
  double plugin = 0;
  for (int round = 0; round < kRounds; ++round) {
    built_in = std::max(built_in, RowsPerSecond("built in"));
    plugin = std::max(plugin, RowsPerSecond(Sha256Hex(ReadFile(path))));
  }
  fmt::print("{:.0f} {:.0f}\n", built_in, plugin);
}

}  // namespace
}  // namespace millrace

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  millrace::Compare(argv[1]);
}
