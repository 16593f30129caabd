#include <algorithm>
#include <future>

#include "common/base/clock.h"
#include "common/base/error.h"
#include "common/rows/row_codec.h"
#include "connectors/host/abi_rows.h"
#include "connectors/host/lookup_cache.h"
#include "connectors/host/lookups.h"
#include "connectors/host/row_assembler.h"

namespace millrace {
namespace {

// For each slot, which of the join's keys it takes, or -1.
std::vector<int> KeySources(const Instance& instance) {
  const std::vector<std::string>& keys = instance.use().lookup_keys;
  std::vector<int> sources;
  for (const Binding& binding : instance.bindings()) {
    const auto key = std::ranges::find(keys, binding.name);
    if (binding.what == MR_BIND_KEY && key == keys.end()) {
      instance.Refuse(Fault::kUser, fmt::format("it is looked up by '{}', so the join needs an equality on that column",
                                                binding.name));
    }
    sources.push_back(binding.what == MR_BIND_KEY ? static_cast<int>(key - keys.begin()) : -1);
  }
  return sources;
}

// One object of the connector, which is replaced when it fails.
class Asker {
 public:
  explicit Asker(const LookupRequest& request) : request_(request) {}

  // Gives a RowWriter's batch.
  Batch Ask(const Batch& keys) {
    const int64_t max_retries = request_.table->engine_options.Integer("lookup.max-retries");
    for (int64_t retries = 0;; ++retries) {
      try {
        if (!object_) object_.emplace(request_);
        object_->instance.Call(&MrExtension::map, object_->viewer.View(keys), object_->writer.Start());
        return object_->writer.Finish();
      } catch (const Error& error) {
        object_.reset();
        if (error.fault() != Fault::kExternal || retries >= max_retries) throw;
      }
      request_.context.Count("lookup_retries", 1);
      request_.Pause(int64_t{100} << std::min<int64_t>(retries, 6));
    }
  }

 private:
  struct Object {
    explicit Object(const LookupRequest& request) : instance(request.table, request.use, request.context) {}
    Instance instance;
    RowViewer viewer{instance, KeySources(instance)};
    RowWriter writer{instance};
  };

  const LookupRequest& request_;
  std::optional<Object> object_;
};

std::vector<Type> ResultTypes(const TableUse& use) {
  std::vector<Type> types = TypesOf(use.columns);
  for (const Field& field : use.metadata) types.push_back(field.type);
  return types;
}

class ConnectorLookup final : public TableLookup {
 public:
  explicit ConnectorLookup(LookupRequest request)
      : request_(std::move(request)),
        model_(request_.table, request_.use, request_.context),
        assembler_(model_, request_.use.columns, request_.use.metadata, request_.context),
        row_codec_(ResultTypes(request_.use)),
        cache_(request_.table->engine_options) {
    const std::vector<int> sources = KeySources(model_);
    std::vector<Type> types;
    for (int key = 0; key < std::ssize(request_.key_columns); ++key) {
      const bool asked = std::ranges::count(sources, key) > 0;
      (asked ? asked_keys_ : checked_keys_).push_back(key);
      if (asked) types.push_back(request_.use.columns[request_.key_columns[key]].type);
    }
    key_codec_.emplace(std::move(types));
    for (int i = 0; i < model_.traits().concurrent_lookups; ++i) askers_.emplace_back(request_);
  }

  void Find(const Batch& keys, LookupResult& result) override {
    RowsWithoutNull(keys, rows_);
    key_codec_->Encode(PickColumns(keys, asked_keys_), keys.rows, encoded_keys_);
    answers_.assign(keys.rows, nullptr);
    std::vector<RowIndex> missing = FindInCache();
    request_.context.Count("lookup_cache_hits", std::ssize(rows_) - std::ssize(missing));
    request_.context.Count("lookup_cache_misses", std::ssize(missing));
    for (int retries = 0; !missing.empty(); ++retries) {
      if (retries > 0) request_.Pause(request_.retry.delay_ms);
      Fetch(keys, missing);
      std::erase_if(missing,
                    [&](RowIndex row) { return answers_[row]->count > 0 || retries >= request_.retry.max_attempts; });
    }
    Assemble(keys, result);
  }

 private:
  // Only the first row with each key gets an answer. Returns those of them that the cache has none for.
  std::vector<RowIndex> FindInCache() {
    const int64_t now = SteadyMillis();
    std::vector<RowIndex> missing;
    first_by_key_.clear();
    first_with_key_.resize(answers_.size());
    for (const RowIndex row : rows_) {
      first_with_key_[row] = first_by_key_.try_emplace(encoded_keys_[row], row).first->second;
      if (first_with_key_[row] != row) continue;
      answers_[row] = cache_.Find(encoded_keys_[row], now);
      if (!answers_[row] || (answers_[row]->count == 0 && request_.retry.max_attempts > 0)) missing.push_back(row);
    }
    return missing;
  }

  void Fetch(const Batch& keys, RowIndices rows) {
    const auto start = std::chrono::steady_clock::now();
    const size_t per_call =
        std::min<size_t>(model_.traits().keys_per_lookup, (rows.size() + askers_.size() - 1) / askers_.size());
    std::vector<Batch> replies((rows.size() + per_call - 1) / per_call);
    const auto rows_of = [&](size_t call) {
      return rows.subspan(call * per_call, std::min(per_call, rows.size() - call * per_call));
    };
    std::atomic<size_t> next_call = 0;
    const auto work = [&](Asker* asker) {
      try {
        for (size_t call = next_call++; call < replies.size(); call = next_call++)
          replies[call] = asker->Ask(Gather(keys, rows_of(call)));
      } catch (...) {
        next_call = replies.size();
        throw;
      }
    };
    std::vector<std::future<void>> helpers;
    for (size_t i = 1; i < std::min(askers_.size(), replies.size()); ++i)
      helpers.push_back(std::async(std::launch::async, work, &askers_[i]));
    work(&askers_[0]);
    for (std::future<void>& helper : helpers) helper.get();
    request_.context.Observe("lookup_seconds",
                             std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
    for (size_t call = 0; call < replies.size(); ++call) Remember(keys, rows_of(call), replies[call]);
  }

  void Remember(const Batch& keys, RowIndices asked, const Batch& reply) {
    Batch found = assembler_.FromSlots(reply, "a lookup's answer");
    std::vector<RowIndex> answered;
    std::vector<RowIndex> key_rows;
    for (const RowIndex row : assembler_.source_rows()) {
      const auto key = static_cast<size_t>(reply.columns[MR_SLOT_ANSWERS]->values<int64_t>()[row]);
      if (key >= asked.size())
        model_.Refuse(Fault::kUser, fmt::format("the connector answers key {} of {}", key, asked.size()));
      answered.push_back(static_cast<RowIndex>(key));
      key_rows.push_back(asked[key]);
    }
    for (const int key : asked_keys_) {
      ColumnPtr& column = found.columns[request_.key_columns[key]];
      if (!column) column = Gather(*keys.columns[key], key_rows);
    }
    row_codec_.Encode(found.columns, found.rows, encoded_rows_);
    std::vector<LookupAnswer> answers(asked.size());
    for (size_t row = 0; row < found.rows; ++row) {
      answers[answered[row]].rows += encoded_rows_[row];
      ++answers[answered[row]].count;
    }
    const int64_t now = SteadyMillis();
    for (size_t key = 0; key < asked.size(); ++key) {
      answers[key].rows.reserve(answers[key].rows.size() + (answers[key].count > 0 ? EncodedRows::kPadding : 0));
      answers_[asked[key]] = std::make_shared<const LookupAnswer>(std::move(answers[key]));
      cache_.Add(encoded_keys_[asked[key]], answers_[asked[key]], now);
    }
  }

  void Assemble(const Batch& keys, LookupResult& result) {
    std::vector<const char*> encoded;
    std::vector<RowIndex> first_match(keys.rows);
    for (const RowIndex row : rows_) {
      if (first_with_key_[row] != row) continue;
      first_match[row] = static_cast<RowIndex>(encoded.size());
      const char* next = answers_[row]->rows.data();
      for (size_t i = 0; i < answers_[row]->count; ++i, next += row_codec_.SizeOf(next)) encoded.push_back(next);
    }
    result.rows = {encoded.size(), row_codec_.Decode(encoded)};
    result.key_rows.clear();
    result.table_rows.clear();
    for (const RowIndex row : rows_) {
      const RowIndex first = first_with_key_[row];
      for (RowIndex match = first_match[first]; match < first_match[first] + answers_[first]->count; ++match) {
        const auto differs = [&](int key) {
          return CompareValues(*keys.columns[key], row, *result.rows.columns[request_.key_columns[key]], match) != 0;
        };
        if (std::ranges::any_of(checked_keys_, differs)) continue;
        result.key_rows.push_back(row);
        result.table_rows.push_back(match);
      }
    }
  }

  const LookupRequest request_;
  const Instance model_;
  RowAssembler assembler_;
  const RowCodec row_codec_;
  std::optional<RowCodec> key_codec_;
  std::vector<int> asked_keys_;    // Those of the join's keys that the connector finds rows by.
  std::vector<int> checked_keys_;  // The others, which are compared here.
  std::deque<Asker> askers_;
  LookupCache cache_;

  // Of the current batch.
  std::vector<RowIndex> rows_;
  EncodedRows encoded_keys_;
  EncodedRows encoded_rows_;
  absl::flat_hash_map<std::string_view, RowIndex> first_by_key_;
  std::vector<RowIndex> first_with_key_;
  std::vector<LookupAnswerPtr> answers_;
};

}  // namespace

std::unique_ptr<TableLookup> MakeConnectorLookup(LookupRequest request) {
  return std::make_unique<ConnectorLookup>(std::move(request));
}

}  // namespace millrace
