#include <algorithm>

#include "common/base/text.h"
#include "jobmanager/sql/physical/planner.h"
#include "jobmanager/sql/physical/settings.h"
#include "proto/job_graph.pb.h"

namespace millrace {
namespace {

std::string_view ChangesText(proto::ChangeMode mode) {
  return mode == proto::INSERT_ONLY ? "inserts" : mode == proto::UPSERT ? "upserts" : "retractions";
}

std::string InputText(const proto::JobGraph& graph, const proto::Input& input) {
  std::string text = fmt::format("#{}", input.node());
  if (input.dead_letters() || input.routing() != proto::Input::HASH) return text;
  std::vector<std::string> keys;
  for (const int key : input.keys()) keys.push_back(graph.nodes(input.node()).output(key).name());
  return keys.empty() ? text + " gathered" : fmt::format("{} hashed by ({})", text, Join(keys, ", "));
}

std::string NodeText(const proto::JobGraph& graph, int index) {
  const proto::Node& node = graph.nodes(index);
  std::string text = fmt::format("  #{} {} [{}]", index, node.name(), ChangesText(node.output_mode()));
  for (int i = 0; i < node.inputs_size(); ++i) {
    text += i == 0 ? " <- " : node.inputs(i).port() == node.inputs(i - 1).port() ? " + " : " with ";
    text += InputText(graph, node.inputs(i));
  }
  text += '\n';
  if (node.details().empty()) return text;
  for (const std::string& line : Split(node.details(), '\n')) text += fmt::format("       {}\n", line);
  return text;
}

}  // namespace

std::string ExplainJob(const proto::JobGraph& graph, int free_slots) {
  const physical::Settings settings(graph.settings());
  int64_t usual = free_slots;
  for (const char* key : {"parallelism.default", "table.exec.resource.default-parallelism"}) {
    if (const std::optional<int64_t> set = settings.Number(key); set > 0) usual = *set;
  }
  std::vector<std::string> stages;
  for (const proto::Vertex& vertex : graph.vertices()) {
    int64_t parallelism = vertex.parallelism() > 0 ? vertex.parallelism() : usual;
    if (vertex.max_parallelism() > 0) parallelism = std::min<int64_t>(parallelism, vertex.max_parallelism());
    stages.push_back(fmt::format("Stage {}, parallelism {}\n", stages.size() + 1, parallelism));
  }
  for (int i = 0; i < graph.nodes_size(); ++i) stages[graph.nodes(i).vertex()] += NodeText(graph, i);
  return Join(stages, "\n");
}

}  // namespace millrace
