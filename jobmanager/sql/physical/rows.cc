// The operators that keep, drop or reorder rows.
#include <algorithm>
#include <limits>

#include "common/expressions/expr_proto.h"
#include "common/functions/analysis.h"
#include "jobmanager/sql/physical/translation.h"
#include "proto/operators/ordering.pb.h"

namespace millrace::physical {
namespace {

using logical::TimeRole;
using logical::TopNOp;

constexpr int64_t kNoLimit = std::numeric_limits<int64_t>::max();

// These operators store less where no reader needs -U.
Stream AddRanking(const Step& step, Operation operation, const google::protobuf::Message& message) {
  operation.identity = message.SerializeAsString() + proto::ChangeMode_Name(operation.mode);
  return step.Add(operation, message);
}

Stream Deduplicate(const Step& step, const TopNOp& top) {
  proto::Deduplicate message;
  Set(message.mutable_keys(), top.partition);
  message.set_keep_last(top.method == TopNOp::Method::kLastRow);
  if (!top.order.empty()) message.set_time(top.order[0].column);
  message.set_await_watermark(message.has_time() && !message.keep_last());
  message.set_every_version(top.every_version);
  message.set_emit_rank(top.ranked);
  Details details(step.input().schema);
  details.Columns("by", top.partition)
      .Line("keep", message.keep_last() ? "the last row" : "the first row")
      .Order(top.order);
  return AddRanking(step, step.Growing("Deduplicate", details, top.partition), message);
}

}  // namespace

Stream Translate(const Step& step, const logical::FilterOp& filter) {
  return step.job.graph.Filter(step.input(), logical::Conjuncts(filter.condition));
}

Stream Remember(const Step& step, const Stream& stream, const std::function<bool(int)>& is_stable, Keys keys) {
  Keys stable;
  Keys remembered;
  for (int i = 0; i < step.rel.width(); ++i) (is_stable(i) ? stable : remembered).push_back(i);
  if (remembered.empty() || !step.retracts || !step.job.graph.Updates(stream)) return stream;

  if (keys.empty()) keys = step.job.graph.SpreadBy(stream).value_or(Keys());
  if (keys.empty()) keys = stable;
  proto::RememberColumns message;
  Set(message.mutable_keys(), keys);
  Set(message.mutable_remembered(), remembered);
  const Step remember{step.job, step.rel, {stream}};
  Operation operation =
      remember.Growing("RememberColumns", Details(stream.schema).Columns("for retractions", remembered), keys);
  operation.mode = proto::RETRACT;
  return remember.Add(operation, message);
}

Stream Translate(const Step& step, const logical::ProjectOp& project) {
  return Remember(step, step.job.graph.Project(step.input(), project.columns, step.rel.schema),
                  [&](int column) { return IsDeterministic(*project.columns[column]); });
}

Stream Translate(const Step& step, const logical::UnionOp& /*united*/) {
  return step.job.graph.Unite(step.inputs, step.rel.schema);
}

Stream Translate(const Step& step, const logical::NormalizeOp& normalize) {
  proto::Normalize message;
  Set(message.mutable_keys(), normalize.keys);
  Operation operation =
      step.Growing("Normalize", Details(step.input().schema).Columns("by", normalize.keys), normalize.keys);
  operation.mode = step.retracts ? proto::RETRACT : proto::UPSERT;
  return step.Add(operation, message);
}

Stream Translate(const Step& step, const logical::NetChangesOp& /*net*/) {
  const Keys keys = step.job.graph.SpreadBy(step.input()).value_or(LeadingKeys(step.rel.schema.size()));
  proto::NetChanges message;
  Set(message.mutable_keys(), keys);
  return step.Add(step.Keyed("NetChanges", Details(step.input().schema).Line("emit", "at the end"), keys), message);
}

Stream Translate(const Step& step, const TopNOp& top) {
  if (top.method == TopNOp::Method::kFirstRow || top.method == TopNOp::Method::kLastRow) return Deduplicate(step, top);
  proto::TopN message;
  Set(message.mutable_keys(), top.partition);
  *message.mutable_order() = ToProto(top.order);
  if (top.function != AggregateId::kRowNumber) {
    message.set_function(top.function == AggregateId::kRank ? proto::TopN::RANK : proto::TopN::DENSE_RANK);
  }
  message.set_first_rank(top.first);
  message.set_last_rank(top.last);
  message.set_emit_rank(top.ranked);
  message.set_latest_wins_ties(top.latest_wins_ties);
  Details details(step.input().schema);
  details.Columns("by", top.partition).Order(top.order);
  details.Line("keep", fmt::format("{} from {}{}", proto::TopN::Function_Name(message.function()), top.first,
                                   top.last == kNoLimit ? "" : fmt::format(" to {}", top.last)));
  if (top.window) {
    message.set_window_end(top.window->end);
    message.set_window_in_local_time(top.window->local_time);
    return step.Add(step.Keyed("WindowTopN", details, top.partition), message);
  }
  const bool keeps_few = top.partition.empty() && top.last != kNoLimit && !step.job.graph.Updates(step.input());
  return AddRanking(step, keeps_few ? step.Keyed("TopN", details, {}) : step.Growing("TopN", details, top.partition),
                    message);
}

Stream Translate(const Step& step, const logical::SortOp& sort) {
  Details details(step.input().schema);
  if (sort.order.empty()) {
    proto::Limit message;
    message.set_offset(sort.offset);
    message.set_count(sort.limit.value_or(kNoLimit));
    details.Line("skip", sort.offset > 0 ? std::to_string(sort.offset) : "")
        .Line("keep", sort.limit ? std::to_string(*sort.limit) : "");
    return step.Add(step.Keyed("Limit", details, {}), message);
  }
  proto::Sort message;
  *message.mutable_order() = ToProto(sort.order);
  message.set_by_event_time(sort.timing == TimeRole::kEventTime);
  details.Order(sort.order).Line("emit", message.by_event_time() ? "as the watermark passes" : "at the end");
  return step.Add(step.Keyed("Sort", details, {}), message);
}

Stream Translate(const Step& step, const logical::MatchOp& match) {
  proto::MatchRecognize message = *match.spec;
  Set(message.mutable_keys(), match.partition);
  *message.mutable_order() = ToProto(match.order);
  message.set_by_event_time(match.timing == TimeRole::kEventTime);
  Details details(step.input().schema);
  details.Columns("by", match.partition).Order(match.order);
  if (message.within_ms() > 0) {
    details.Line("within", DurationText(message.within_ms()));
  } else {
    details.Growth(0, step.job.batch_mode);
  }
  Operation operation = step.Keyed("MatchRecognize", details, match.partition);
  operation.key_parts = LeadingKeys(match.partition.size());
  return step.Add(operation, message);
}

}  // namespace millrace::physical
