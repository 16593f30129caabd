#include "jobmanager/sql/session.h"

#include <utility>

#include "common/base/memory_guard.h"
#include "jobmanager/sql/parser/limits.h"
#include "jobmanager/sql/parser/parser.h"
#include "jobmanager/sql/physical/planner.h"
#include "jobmanager/sql/statements/error_text.h"
#include "jobmanager/sql/statements/statements.h"

namespace millrace {

namespace ast = sql::ast;
using sql::Execution;
using sql::Refuse;

class Session::Impl {
 public:
  explicit Impl(std::shared_ptr<Catalog> shared) : catalog(std::move(shared)) {}

  StatementOutcome Execute(const StatementText& text, int free_slots) {
    const sql::Position start{text.line, text.column};
    std::vector<StatementText> ended;
    const auto placed = [&](const Error& error, sql::Position at) {
      ended.push_back(text);
      return Error(Fault::kUser, sql::PlaceMessage(error.what(), at.line > 0 ? at : start, ended));
    };
    try {
      const MemoryGuard guard("planning the statement", kMaxWorkingBytes);
      Execution run{catalog, settings, start, false, free_slots};
      const ast::Statement statement = sql::ParseStatement(text.sql, start, run.binder.arena);
      run.explain = statement.explain;
      if (!open_set_) {
        std::visit([&](const auto& body) { Run(run, body); }, statement.body);
      } else if (std::holds_alternative<ast::EndStatementSet>(statement.body)) {
        ended = *std::exchange(open_set_, std::nullopt);
        RunSet(run, ended);
      } else {
        AddToSet(run, statement, text);
      }
      requested_plugin = run.outcome.plugin_path;
      return std::move(run.outcome);
    } catch (const logical::Refusal& refusal) {
      throw placed(refusal, refusal.at());
    } catch (...) {
      const Error error = CurrentError();
      if (error.fault() != Fault::kUser) throw Error(error);
      throw placed(error, start);
    }
  }

  SessionCatalog catalog;
  sql::Settings settings;
  std::string requested_plugin;  // The path in the last statement, or "".

 private:
  template <typename Body>
  static void Run(Execution& run, const Body& body) {
    sql::Execute(run, body);
  }

  static void Run(Execution& run, const ast::Set& set) {
    if (std::string notice = run.settings.Set(set.key, set.value); !notice.empty())
      run.outcome.notices.push_back(std::move(notice));
  }
  static void Run(Execution& run, const ast::Reset& reset) { run.settings.Reset(reset.key); }
  static void Run(Execution& run, const ast::AddPlugin& add) {
    if (add.path.empty()) Refuse(run.at, "the plugin's path is empty");
    run.outcome.plugin_path = add.path;
  }
  static void Run(Execution& run, const ast::StopJob& stop) {
    run.outcome.command = {StatementOutcome::JobCommand::Kind::kStopJob, stop.job, stop.with_savepoint,
                           stop.with_drain};
  }
  void Run(Execution&, const ast::BeginStatementSet&) { open_set_.emplace(); }
  static void Run(Execution& run, const ast::EndStatementSet&) {
    Refuse(run.at, "END has no BEGIN STATEMENT SET before it");
  }

  void AddToSet(Execution& run, const ast::Statement& statement, const StatementText& text) {
    const auto* job = std::get_if<ast::Job>(&statement.body);
    if (job == nullptr || job->inserts.empty() || statement.explain) {
      Refuse(run.at, "a statement set holds only INSERT statements, until END");
    }
    size_t bytes = text.sql.size();
    for (const StatementText& member : *open_set_) bytes += member.sql.size();
    if (bytes > sql::kMaxStatementBytes)
      Refuse(run.at, "the statement set has more than {} bytes", sql::kMaxStatementBytes);
    for (const ast::Insert& insert : job->inserts) sql::BindInsert(run.binder, insert);
    open_set_->push_back(text);
  }

  static void RunSet(Execution& run, const std::vector<StatementText>& members) {
    if (members.empty()) Refuse(run.at, "the statement set is empty");
    ast::Job job;
    for (const StatementText& member : members) {
      const ast::Statement statement = sql::ParseStatement(member.sql, {member.line, member.column}, run.binder.arena);
      for (const ast::Insert& insert : std::get<ast::Job>(statement.body).inserts) job.inserts.push_back(insert);
    }
    sql::Execute(run, job);
  }

  std::optional<std::vector<StatementText>> open_set_;  // Since BEGIN STATEMENT SET.
};

std::shared_ptr<Catalog> OpenCatalog(KeyValueStore& store) { return std::make_shared<Catalog>(&store); }

Session::Session(std::shared_ptr<Catalog> catalog) : impl_(std::make_unique<Impl>(std::move(catalog))) {}
Session::~Session() = default;

std::string Session::Set(const std::string& key, const std::string& value) {
  return impl_->settings.SetDefault(key, value);
}
const std::map<std::string, std::string>& Session::settings() const { return impl_->settings.values(); }
std::string Session::time_zone() const { return impl_->settings.TimeZoneName(); }

void Session::AddPlugin(const std::string& sha256) {
  const std::string path = std::exchange(impl_->requested_plugin, "");
  impl_->catalog.AddPlugin(path.empty() ? sha256 : path, sha256);
}

StatementOutcome Session::Execute(const StatementText& statement, int free_slots) {
  return impl_->Execute(statement, free_slots);
}

}  // namespace millrace
