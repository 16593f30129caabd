// A source that gives events on a schedule, a sink that measures how late they arrive, and a sink that is slow.
#include <millrace/plugin.h>

#include <algorithm>
#include <fstream>
#include <thread>

namespace sdk = millrace::sdk;

namespace {

// One clock for all processes of the machine.
int64_t Nanos() { return std::chrono::nanoseconds(std::chrono::steady_clock::now().time_since_epoch()).count(); }

class Schedule : public sdk::Source {
 public:
  explicit Schedule(sdk::Table& table)
      : options_(table.options()), id_(table.Bind<int64_t>("id")), due_(table.Bind<int64_t>("due")) {
    table.traits().bounded = true;
  }

  std::vector<sdk::Split> ListSplits(int parallelism) override { return sdk::Split::Numbered(parallelism); }
  void Open(const sdk::Split& /*split*/, const sdk::Position& /*position*/) override { start_ = Nanos(); }

  sdk::Progress Read(const sdk::Split& split, sdk::Position& position, sdk::Output& out) override {
    const int64_t step = 1'000'000'000 * split.count() / options_.Integer("rows-per-second");
    const int64_t rows = options_.Integer("rows") / split.count();
    // An event's time is when it was due, and not when it was made, so a stall counts in full.
    if (start_ + position.offset * step > Nanos() - kPauseNanos)
      std::this_thread::sleep_for(std::chrono::nanoseconds(kPauseNanos));
    for (const int64_t now = Nanos(); !out.full() && position.offset < rows && start_ + position.offset * step <= now;
         ++position.offset) {
      out.AddRow().Set(id_, position.offset).Set(due_, start_ + position.offset * step);
    }
    return position.offset < rows ? sdk::Progress::kMore : sdk::Progress::kEnd;
  }

 private:
  static constexpr int64_t kPauseNanos = 250'000;

  const sdk::Options& options_;
  sdk::Column<int64_t> id_;
  sdk::Column<int64_t> due_;
  int64_t start_ = 0;
};

// Writes how many events took each number of microseconds.
class Lateness : public sdk::Sink {
 public:
  explicit Lateness(sdk::Table& table) : table_(table), due_(table.Bind<int64_t>("due")) {}

  void Write(const sdk::Input& rows) override {
    counts_.resize(kLongestMicros + 1);
    const int64_t now = Nanos();
    for (size_t row = 0; row < rows.size(); ++row)
      ++counts_[std::min((now - rows.Get(due_, row)) / 1000, kLongestMicros)];
  }

  std::string Stage(int64_t /*checkpoint*/, int64_t watermark) override {
    if (watermark != kEndOfInput) return {};
    std::ofstream file(table_.options().String("folder") + "/lateness-" + std::to_string(table_.subtask().index));
    for (size_t micros = 0; micros < counts_.size(); ++micros) {
      if (counts_[micros] > 0) file << micros << ' ' << counts_[micros] << '\n';
    }
    return {};
  }

 private:
  static constexpr int64_t kLongestMicros = 1'000'000;

  sdk::Table& table_;
  sdk::Column<int64_t> due_;
  std::vector<uint32_t> counts_;
};

class Slow : public sdk::Sink {
 public:
  explicit Slow(sdk::Table& table) : table_(table) {}

  void Write(const sdk::Input& rows) override {
    std::this_thread::sleep_for(
        std::chrono::microseconds(rows.size() * 1'000'000 / table_.options().Integer("rows-per-second")));
  }

 private:
  sdk::Table& table_;
};

}  // namespace

MILLRACE_PLUGIN(registry) {
  const sdk::Option rate = sdk::Option::Integer("rows-per-second", "The rate.").Required();
  registry.AddConnector<Schedule>("schedule", "Events on a schedule.",
                                  {rate, sdk::Option::Integer("rows", "How many.").Required()});
  registry.AddConnector<Lateness>("lateness", "Measures latency.",
                                  {sdk::Option::String("folder", "For the counts.").Required()});
  registry.AddConnector<Slow>("slow", "Takes its time.", {rate});
}
