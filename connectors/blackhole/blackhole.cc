#include "connectors/sdk/plugin.h"

namespace millrace {
namespace {

class BlackholeSink final : public sdk::Sink {
 public:
  explicit BlackholeSink(sdk::Table& table) {
    sdk::Traits& traits = table.traits();
    traits.changes = sdk::Changes::kUpserts;
    traits.guarantee = sdk::Guarantee::kExactlyOnce;
    traits.ignores_keys = traits.supports_partitions = true;
  }
  void Write(const sdk::Input& /*rows*/) override {}
};

}  // namespace

void RegisterBlackhole(sdk::Registry& registry) {
  registry.AddConnector<BlackholeSink>("blackhole", "Discards every row, once all of its columns have been computed.");
}

}  // namespace millrace
