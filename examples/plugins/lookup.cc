// A table that is looked up by key. The engine adds the cache, the retries and the counters.
#include <millrace/plugin.h>

namespace sdk = millrace::sdk;

class PrimeFactors : public sdk::Lookup {
 public:
  explicit PrimeFactors(sdk::Table& table)
      : number_(table.BindKey<int64_t>("number")), factor_(table.Bind<int64_t>("factor")) {}

  // A key may have any number of rows.
  void Find(const sdk::Input& keys, sdk::Matches& out) override {
    for (size_t key = 0; key < keys.size(); ++key) {
      int64_t rest = keys.Get(number_, key);
      for (int64_t factor = 2; rest > 1; ++factor) {
        if (factor > rest / factor) factor = rest;
        for (; rest % factor == 0; rest /= factor) out.AddRow(key).Set(factor_, factor);
      }
    }
  }

 private:
  sdk::Column<int64_t> number_;
  sdk::Column<int64_t> factor_;
};

MILLRACE_PLUGIN(registry) {
  registry.AddConnector<PrimeFactors>("prime-factors", "One row for each prime factor of a number.");
}
