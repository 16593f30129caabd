#pragma once

#include <algorithm>
#include <map>

#include "common/base/clock.h"
#include "proto/control.pb.h"

namespace millrace {

// Keeps the sources of each alignment group within their drift of the slowest, for one attempt.
class WatermarkAlignment {
 public:
  // `graph` outlives it. `parallelism` is each vertex's.
  WatermarkAlignment(const proto::JobGraph& graph, const std::vector<int>& parallelism) : graph_(graph) {
    for (int node = 0; node < graph.nodes_size(); ++node) {
      if (!SpecOf(node).alignment_group().empty()) {
        watermarks_[node].assign(parallelism[graph.nodes(node).vertex()], kNoWatermark);
      }
    }
  }

  // The limits that follow from the report.
  std::vector<proto::WatermarkLimit> Observe(const proto::SourceWatermark& report) {
    watermarks_.at(report.node()).at(report.subtask()) = report.watermark();
    std::vector<proto::WatermarkLimit> limits;
    int64_t slowest = kEndOfTime;
    for (const auto& [node, subtasks] : watermarks_) {
      if (SpecOf(node).alignment_group() != SpecOf(report.node()).alignment_group()) continue;
      slowest = std::min(slowest, std::ranges::min(subtasks));
      limits.emplace_back().set_node(node);
    }
    for (proto::WatermarkLimit& limit : limits) {
      const int64_t drift = SpecOf(limit.node()).max_drift_ms();
      limit.set_watermark(std::min(slowest, kEndOfTime - drift) + drift);
    }
    return limits;
  }

 private:
  const proto::Watermarking& SpecOf(int node) const { return graph_.nodes(node).source().watermarking(); }

  const proto::JobGraph& graph_;
  std::map<int, std::vector<int64_t>> watermarks_;  // By node, then subtask.
};

}  // namespace millrace
