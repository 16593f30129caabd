#include <utility>

#include "client/output/changing_table.h"
#include "client/output/live_area.h"
#include "client/output/printers.h"
#include "common/base/clock.h"
#include "common/base/text.h"

namespace millrace {
namespace {

constexpr int64_t kFrameMs = 100;

class LiveTablePrinter final : public ResultPrinter {
 public:
  LiveTablePrinter(ResultShape shape, TextWriter write)
      : shape_(std::move(shape)), write_(std::move(write)), table_(shape_.columns) {
    shape_.updates = false;
  }

  void Print(const Batch& batch) override {
    table_.Apply(batch);
    has_changed_ = true;
  }

  void Tick() override {
    if (SteadyMillis() < next_frame_at_ || !std::exchange(has_changed_, false)) return;
    next_frame_at_ = SteadyMillis() + kFrameMs;
    ShowLiveTable(FirstScreen());
  }

  void Finish(bool is_whole) override {
    if (is_whole) return Render(SIZE_MAX, write_);
    if (table_.size() > 0) write_(Join(FirstScreen(), "\n") + '\n');
  }

 private:
  void Render(size_t rows, const TextWriter& write) const {
    const std::unique_ptr<ResultPrinter> printer = MakeTablePrinter(shape_, write);
    for (const Batch& batch : table_.Rows(rows)) printer->Print(batch);
    printer->Finish(true);
  }

  std::vector<std::string> FirstScreen() const {
    // Three rules, the header, the count and the cursor's line.
    constexpr size_t kOtherLines = 6 + kLiveStatusLines;
    const size_t rows = std::max(SizeOfTerminal().rows, kOtherLines + 1) - kOtherLines;
    std::string text;
    Render(rows, [&](std::string_view part) { text += part; });
    std::vector<std::string> lines = Split(Trim(text), '\n');
    if (table_.size() > rows) lines.back() += " of " + std::to_string(table_.size());
    return lines;
  }

  ResultShape shape_;
  const TextWriter write_;
  ChangingTable table_;
  bool has_changed_ = false;
  int64_t next_frame_at_ = SteadyMillis() + kFrameMs;
};

}  // namespace

std::unique_ptr<ResultPrinter> MakeLiveTablePrinter(const ResultShape& shape, TextWriter write) {
  return std::make_unique<LiveTablePrinter>(shape, std::move(write));
}

}  // namespace millrace
