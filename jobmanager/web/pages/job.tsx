import { useState } from "react";

import { useLoaded } from "../api/polling";
import { bytes, compact, count, counted, duration, moment, percent, rate } from "../format";
import { JobActions } from "../job/actions";
import { Charts } from "../job/charts";
import { Diagnosis } from "../job/diagnosis";
import { Checkpoints, Failures } from "../job/events";
import { Graph } from "../job/graph";
import { hasEnded, isSink, type JobView, loadJob, type Reading } from "../job/history";
import { OperatorDetails, OperatorTable } from "../job/operators";
import { Notice, Page, Stat, State, Tabs } from "../parts/basics";

const TABS = ["Charts", "Operators", "Checkpoints", "Failures"] as const;

function Flow({ label, readings }: { label: string; readings: Reading[] }) {
  const rows = readings.reduce((sum, { rowsIn }) => sum + rowsIn, 0);
  const perSecond = readings.reduce((sum, { rateIn }) => sum + (rateIn ?? NaN), 0);
  return (
    <Stat label={label} value={<span title={count(rows)}>{compact(rows)}</span>}>
      {Number.isNaN(perSecond) ? "" : rate(perSecond)}
    </Stat>
  );
}

function Totals({ view: { report, now } }: { view: JobView }) {
  const last = report.checkpoints.filter((checkpoint) => !checkpoint.failure).pop();
  const age = (hasEnded(report) ? Number(report.ended_at_ms) : Date.now()) - Number(report.submitted_at_ms);
  return (
    <div className="card stats">
      <Stat label="Duration" value={duration(age)}>
        {report.progress !== undefined && !hasEnded(report)
          ? `${percent(report.progress)} read`
          : `from ${moment(Number(report.submitted_at_ms))}`}
      </Stat>
      <Flow label="Rows read" readings={now.filter((_, index) => report.nodes[index].inputs.length === 0)} />
      <Flow label="Rows written" readings={now.filter((_, index) => isSink(report, index))} />
      <Stat label="Parallelism" value={report.parallelism}>
        {report.slots > 0 && `on ${counted(report.slots, "slot")}`}
      </Stat>
      <Stat label="Checkpoints" value={count(report.completed_checkpoints)}>
        {report.failed_checkpoints !== "0" ? (
          <span className="problem">{count(report.failed_checkpoints)} failed</span>
        ) : (
          last && `${bytes(last.size_bytes)} in ${duration(Number(last.duration_ms))}`
        )}
      </Stat>
      <Stat label="Restarts" value={report.restarts}>
        {report.restored_checkpoint !== "0" && `from checkpoint ${report.restored_checkpoint}`}
      </Stat>
    </div>
  );
}

function Body({ view }: { view: JobView }) {
  const { report } = view;
  const [tab, setTab] = useState<(typeof TABS)[number]>(hasEnded(report) ? "Operators" : "Charts");
  const [chosen, choose] = useState<number>();
  return (
    <>
      <Totals view={view} />
      <Diagnosis report={report} choose={choose} />
      <Graph view={view} chosen={chosen} choose={choose} />
      {chosen !== undefined && (
        <OperatorDetails key={chosen} operator={report.nodes[chosen]} index={chosen} close={() => choose(undefined)} />
      )}
      <Tabs tabs={TABS} chosen={tab} choose={(next) => setTab(next)} counts={{ Failures: report.failures.length }} />
      {tab === "Charts" && <Charts view={view} />}
      {tab === "Operators" && <OperatorTable view={view} choose={choose} />}
      {tab === "Checkpoints" && <Checkpoints report={report} />}
      {tab === "Failures" && <Failures report={report} />}
    </>
  );
}

export function JobPage({ job }: { job: string }) {
  const { value: view, error } = useLoaded(job, () => loadJob(job), true);
  const [savepoint, setSavepoint] = useState("");
  if (!view) return <Page title="Job" error={error} />;
  const { report } = view;
  const labels = (
    <>
      <State state={report.state} />
      {report.guarantee && <span className="tag">{report.guarantee}</span>}
      <code className="muted id">{report.id}</code>
    </>
  );
  return (
    <Page
      title={report.name}
      beside={labels}
      error={error}
      actions={!hasEnded(report) && <JobActions report={report} onSavepoint={setSavepoint} />}
    >
      {savepoint && (
        <Notice kind="good">
          The savepoint is in <code>{savepoint}</code>
        </Notice>
      )}
      <Body key={report.id} view={view} />
    </Page>
  );
}
