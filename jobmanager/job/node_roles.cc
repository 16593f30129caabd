#include "jobmanager/job/node_roles.h"

#include <fmt/core.h>

#include <optional>

#include "proto/job_graph.pb.h"
#include "proto/operators/aggregates.pb.h"
#include "proto/operators/joins.pb.h"
#include "proto/operators/ordering.pb.h"

namespace millrace {
namespace {

template <typename Operation>
std::optional<Operation> As(const proto::Node& node) {
  Operation operation;
  return node.operation().UnpackTo(&operation) ? std::optional(std::move(operation)) : std::nullopt;
}

}  // namespace

bool WaitsForWatermark(const proto::Node& node) {
  if (const auto window = As<proto::WindowAggregate>(node)) {
    return window->has_attached() || window->window().has_time_column();
  }
  if (const auto table = As<proto::WindowTable>(node)) {
    return table->window().kind() == proto::Window::SESSION && table->window().has_time_column();
  }
  if (const auto over = As<proto::OverAggregate>(node)) return over->timing() == proto::OverAggregate::EVENT_TIME;
  if (const auto join = As<proto::IntervalJoin>(node)) {
    return !join->processing_time() && join->spec().kind() != proto::JoinSpec::INNER;
  }
  if (const auto top = As<proto::TopN>(node)) return top->has_window_end() && !top->window_in_processing_time();
  if (const auto first = As<proto::Deduplicate>(node)) {
    return first->has_time() && node.output_mode() == proto::INSERT_ONLY;
  }
  if (const auto sort = As<proto::Sort>(node)) return sort->by_event_time();
  if (const auto match = As<proto::MatchRecognize>(node)) return match->by_event_time();
  return node.operation().Is<proto::WindowJoin>() || node.operation().Is<proto::TemporalJoin>();
}

std::string TableOf(const proto::Node& node) {
  return node.has_sink() ? node.sink().write().table().name() : node.source().scan().table().name();
}

std::string NodeTitle(const proto::JobGraph& graph, int node) {
  const std::string table = TableOf(graph.nodes(node));
  return fmt::format("{} (node {})", table.empty() ? graph.nodes(node).name() : "table " + table, node);
}

}  // namespace millrace
