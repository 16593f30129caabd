#include <algorithm>

#include "common/base/text.h"
#include "common/expressions/expr_proto.h"
#include "connectors/host/table_description.h"
#include "jobmanager/sql/physical/translation.h"
#include "proto/operators/joins.pb.h"

namespace millrace::physical {
namespace {

using logical::JoinKind;
using logical::KeyedJoinOp;
using Method = KeyedJoinOp::Method;

// The columns of the left input among `output`, and -1 for the others.
std::vector<int> LeftCopies(std::vector<int> output, int left_width) {
  std::ranges::replace_if(
      output, [&](int position) { return position >= left_width; }, -1);
  return output;
}

Schema JoinedRow(const logical::Rel& rel) {
  Schema joined = rel.inputs[0]->schema;
  joined.insert(joined.end(), rel.inputs[1]->schema.begin(), rel.inputs[1]->schema.end());
  return joined;
}

class JoinTranslator {
 public:
  JoinTranslator(const Step& step, const KeyedJoinOp& join)
      : step_(step),
        join_(join),
        joined_(JoinedRow(step.rel)),
        left_width_(step.rel.inputs[0]->width()),
        details_(joined_) {
    spec_.set_kind(static_cast<proto::JoinSpec::Kind>(join.join.kind));
    const bool any_null_safe = std::ranges::any_of(join.keys, &KeyedJoinOp::Pair::null_safe);
    for (const KeyedJoinOp::Pair& key : join.keys) {
      spec_.add_left_keys(key.left);
      spec_.add_right_keys(key.right - left_width_);
      if (any_null_safe) spec_.add_null_safe(key.null_safe);
    }
    if (join.join.condition) *spec_.mutable_condition() = ToProto(*join.join.condition);
    Set(spec_.mutable_output(), join.output);
    details_.Line("kind", proto::JoinSpec::Kind_Name(spec_.kind()))
        .Line("keys", PairsText(join.keys))
        .Line("null-aware", PairsText(join.values))
        .Condition("condition", join.join.condition);
  }

  Stream Regular() {
    proto::Join message;
    for (const KeyedJoinOp::Pair& value : join_.values) {
      message.add_left_values(value.left);
      message.add_right_values(value.right - left_width_);
    }
    const Job& job = step_.job;
    const int64_t left_ttl = job.batch_mode ? 0 : join_.join.left_ttl_ms.value_or(job.ttl_ms);
    const int64_t right_ttl = job.batch_mode ? 0 : join_.join.right_ttl_ms.value_or(job.ttl_ms);
    if (left_ttl == right_ttl) {
      details_.Growth(left_ttl, job.batch_mode);
    } else {
      details_.Growth(left_ttl, false, "left state").Growth(right_ttl, false, "right state");
    }
    Operation operation = Shuffled("Join");
    operation.ports[0].ttl_ms = left_ttl;
    operation.ports[1].ttl_ms = right_ttl;
    return Add(operation, message);
  }

  Stream Interval() {
    proto::IntervalJoin message;
    message.set_processing_time(!join_.times);
    if (join_.times) SetTimes(message);
    message.set_lower_ms(join_.lower_ms);
    message.set_upper_ms(join_.upper_ms);
    message.set_keep_left(join_.keep_left);
    message.set_keep_right(join_.keep_right);
    const std::string difference = join_.times ? PairsText({*join_.times}, "-") : "left arrival - right arrival";
    details_.Line("bounds", fmt::format("{} from {} to {}", difference, DurationText(join_.lower_ms),
                                        DurationText(join_.upper_ms)));
    if (join_.keep_left || join_.keep_right) details_.Growth(0, false, join_.keep_left ? "left state" : "right state");
    return Add(Shuffled("IntervalJoin"), message);
  }

  Stream Window() {
    proto::WindowJoin message;
    message.set_left_window_end(join_.times->left);
    message.set_right_window_end(join_.times->right - left_width_);
    message.set_local_time(join_.local_time);
    return Add(Shuffled("WindowJoin"), message);
  }

  Stream Temporal() {
    proto::TemporalJoin message;
    SetTimes(message);
    details_.Columns("as of", {join_.times->left});
    return Add(Shuffled("TemporalJoin"), message);
  }

  Stream Lookup() {
    const logical::ScanOp& scan = *step_.rel.inputs[1]->As<logical::ScanOp>();
    proto::LookupJoin message;
    *message.mutable_right_columns() = ToProto(scan.columns);
    std::vector<std::string> key_names;
    for (int& key : *spec_.mutable_right_keys()) {
      key = scan.columns[key]->column;
      key_names.push_back((*scan.pruned)[key].name);
    }
    for (const std::string& required : scan.description->required_keys) {
      if (std::ranges::count(key_names, required) > 0) continue;
      logical::Refuse(step_.rel.at, "a lookup in '{}' needs an equality with its column '{}'", scan.table->name(),
                      required);
    }
    *message.mutable_spec() = spec_;
    const std::string identity =
        message.SerializeAsString() + TableIdentity(*scan.table) + Join(NamesOf(*scan.pruned), ",");
    *message.mutable_scan() = ScanMessage(scan);
    SetRetries(message);
    details_.Line("table", scan.table->name()).Line("from", scan.description->summary);

    Operation operation = step_.Unkeyed("LookupJoin", details_, LeftCopies(join_.output, left_width_));
    if (step_.job.graph.Updates(step_.input())) {
      const std::optional<Keys> spread = step_.job.graph.SpreadBy(step_.input());
      const Keys keys = spread && !spread->empty() ? *spread : FromProto(spec_.left_keys());
      message.set_remember(true);
      Set(message.mutable_routed_by(), keys);
      operation = step_.Growing("LookupJoin", details_, keys);
      operation.key_parts.clear();
      for (const int position : join_.output) {
        const auto key = std::ranges::find(keys, position);
        operation.key_parts.push_back(key == keys.end() ? -1 : static_cast<int>(key - keys.begin()));
      }
    }
    operation.identity = identity;
    return step_.Add(operation, message);
  }

 private:
  std::string PairsText(const std::vector<KeyedJoinOp::Pair>& pairs, const char* between = "=") const {
    std::vector<std::string> parts;
    for (const KeyedJoinOp::Pair& pair : pairs) {
      parts.push_back(fmt::format("{} {} {}", joined_[pair.left].name,
                                  pair.null_safe ? "IS NOT DISTINCT FROM" : between, joined_[pair.right].name));
    }
    return Join(parts, ", ");
  }

  template <typename Message>
  void SetTimes(Message& message) const {
    message.set_left_time(join_.times->left);
    message.set_right_time(join_.times->right - left_width_);
  }

  void SetRetries(proto::LookupJoin& message) const {
    const Settings hint(join_.join.lookup_hint);
    if (hint.Text("retry-predicate").empty()) return;
    const std::optional<int64_t> attempts = hint.Number("max-attempts");
    const std::optional<int64_t> delay = hint.Millis("fixed-delay");
    if (!EqualsIgnoreCase(hint.Text("retry-predicate"), "lookup_miss") || !attempts || *attempts < 1 ||
        *attempts > INT32_MAX || !delay) {
      logical::Refuse(step_.rel.at,
                      "to retry, a LOOKUP hint needs 'retry-predicate' = 'lookup_miss', a 'fixed-delay' and a positive "
                      "'max-attempts'");
    }
    message.set_max_attempts(static_cast<int32_t>(*attempts));
    message.set_retry_delay_ms(*delay);
  }

  Operation Shuffled(std::string name) {
    Operation operation = step_.Keyed(std::move(name), details_, FromProto(spec_.left_keys()));
    operation.ports.push_back({step_.inputs[1], FromProto(spec_.right_keys())});
    operation.key_parts.clear();
    // A padded key is NULL, and would hash elsewhere.
    const JoinKind kind = join_.join.kind;
    for (const int position : join_.output) {
      const auto key = std::ranges::find_if(join_.keys, [&](const KeyedJoinOp::Pair& pair) {
        return (pair.left == position && !logical::PadsLeft(kind)) ||
               (pair.right == position && !logical::PadsRight(kind));
      });
      operation.key_parts.push_back(key == join_.keys.end() ? -1 : static_cast<int>(key - join_.keys.begin()));
    }
    return operation;
  }

  template <typename Message>
  Stream Add(const Operation& operation, Message& message) const {
    *message.mutable_spec() = spec_;
    return step_.Add(operation, message);
  }

  const Step& step_;
  const KeyedJoinOp& join_;
  const Schema joined_;
  const int left_width_;
  Details details_;
  proto::JoinSpec spec_;
};

}  // namespace

Stream Translate(const Step& step, const KeyedJoinOp& join) {
  JoinTranslator translator(step, join);
  switch (join.method) {
    case Method::kInterval:
      return translator.Interval();
    case Method::kWindow:
      return translator.Window();
    case Method::kTemporal:
      return translator.Temporal();
    case Method::kLookup:
      return translator.Lookup();
    default:
      return translator.Regular();
  }
}

Stream Translate(const Step& step, const logical::LateralOp& lateral) {
  const std::vector<int> output = logical::FirstPositions(step.rel.width());
  const std::vector<int> copies = LeftCopies(output, step.rel.inputs[0]->width());
  proto::JoinSpec spec;
  spec.set_kind(lateral.outer ? proto::JoinSpec::LEFT : proto::JoinSpec::INNER);
  Set(spec.mutable_output(), output);
  Details details(step.input().schema);
  details.Line("kind", proto::JoinSpec::Kind_Name(spec.kind()));
  if (lateral.function == "UNNEST") {
    proto::Unnest message;
    *message.mutable_spec() = std::move(spec);
    message.set_collection(lateral.args[0]->column);
    return step.Add(step.Unkeyed("Unnest", details.Columns("of", {message.collection()}), copies), message);
  }
  proto::TableFunction message;
  *message.mutable_spec() = std::move(spec);
  message.set_id(lateral.function);
  *message.mutable_args() = ToProto(lateral.args);
  *message.mutable_columns() = ToProto(lateral.produced);
  return step.Add(step.Unkeyed("TableFunction", details.Line("gives", Join(NamesOf(lateral.produced), ", ")), copies),
                  message);
}

Stream Translate(const Step& step, const logical::ReplicateOp& replicate) {
  const std::vector<int> output = logical::FirstPositions(step.rel.width());
  proto::ReplicateRows message;
  message.set_count(replicate.count);
  Set(message.mutable_output(), output);
  return step.Add(
      step.Unkeyed("ReplicateRows", Details(step.input().schema).Columns("times", {replicate.count}), output), message);
}

}  // namespace millrace::physical
