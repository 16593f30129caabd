// An exactly-once sink. What it stages is the rows themselves, so they travel in the checkpoint, and any worker can
// publish them. That suits small outputs, and an outside system where writing the same name again does no harm.
#include <millrace/plugin.h>

#include <filesystem>
#include <fstream>
#include <utility>

namespace sdk = millrace::sdk;

class Outbox : public sdk::Sink {
 public:
  explicit Outbox(sdk::Table& table) : table_(table) {
    table.traits().guarantee = sdk::Guarantee::kExactlyOnce;
    table.traits().writes_files = true;
  }

  void Write(const sdk::Input& rows) override { pending_ += rows.Encoded(0, rows.size()); }

  std::string Stage(int64_t checkpoint, int64_t /*watermark*/) override {
    if (pending_.empty()) return {};
    const sdk::Subtask self = table_.subtask();
    std::string name = self.job_id;
    for (const int64_t part : {int64_t{self.node}, int64_t{self.attempt}, int64_t{self.index}, checkpoint}) {
      name += '-' + std::to_string(part);
    }
    return sdk::Pack({name, std::exchange(pending_, {})});
  }

  void Publish(const std::string& staged) override {
    const std::vector<std::string> parts = sdk::Unpack(staged);
    const std::filesystem::path folder = table_.options().String("folder");
    const std::filesystem::path draft = folder / ('.' + parts[0] + '-' + std::to_string(table_.subtask().attempt));
    std::filesystem::create_directories(folder);
    if (!(std::ofstream(draft) << parts[1] << std::flush)) throw std::runtime_error("cannot write " + draft.string());
    std::filesystem::rename(draft, folder / parts[0]);
  }

 private:
  sdk::Table& table_;
  std::string pending_;
};

MILLRACE_PLUGIN(registry) {
  registry.AddConnector<Outbox>("outbox", "Leaves the rows of each checkpoint as one file.",
                                {sdk::Option::String("folder", "Where.").Required(),
                                 sdk::Option::String("format", "The rows' format.").Default("json")});
}
