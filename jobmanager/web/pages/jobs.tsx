import { usePolled } from "../api/polling";
import type { JobSummary, Overview } from "../api/types";
import { count, counted, dateTime, duration, sentence } from "../format";
import { Card, type Column, Meter, Notice, Page, Stat, State, Table } from "../parts/basics";
import { link } from "../route";

const COLUMNS: Column<JobSummary>[] = [
  {
    title: "Job",
    kind: "wide",
    cell: (job) => (
      <>
        <a className="strong one-line" href={link("jobs", job.jid)}>
          {job.name}
        </a>
        {job.problem && (
          <span className="problem one-line" title={job.problem}>
            {sentence(job.problem)}
          </span>
        )}
      </>
    ),
  },
  { title: "State", cell: (job) => <State state={job.state} /> },
  { title: "Rows read", kind: "number", cell: (job) => count(job["rows-read"]) },
  { title: "Parallelism", kind: "number", cell: (job) => job.parallelism },
  { title: "Restarts", kind: "number", cell: (job) => job.restarts },
  { title: "Submitted", cell: (job) => dateTime(job["start-time"]) },
  { title: "Duration", kind: "number", cell: (job) => duration(job.duration) },
];

function Totals({ overview, jobs }: { overview: Overview; jobs: JobSummary[] }) {
  const slots = overview["slots-total"];
  const used = slots - overview["slots-available"];
  const troubled = jobs.filter((job) => job.problem).length;
  return (
    <div className="card stats">
      <Stat label="Running jobs" value={overview["jobs-running"]}>
        {troubled > 0 ? <span className="problem">{troubled} with a problem</span> : "none with a problem"}
      </Stat>
      <Stat label="Slots in use" value={`${used} of ${slots}`}>
        <Meter share={used / Math.max(slots, 1)} />
      </Stat>
      <Stat label="Workers" value={overview.taskmanagers}>
        <a href={link("workers")}>{counted(overview["slots-available"], "free slot")}</a>
      </Stat>
      <Stat label="Failed jobs" value={overview["jobs-failed"]}>
        {overview["jobs-finished"]} finished, {overview["jobs-cancelled"]} canceled
      </Stat>
    </div>
  );
}

export function JobsPage() {
  const overview = usePolled<Overview>("overview").value;
  const { value, error } = usePolled<{ jobs: JobSummary[] }>("jobs/overview");
  const jobs = [...(value?.jobs ?? [])].sort(
    (a, b) => b["end-time"] - a["end-time"] || b["start-time"] - a["start-time"],
  );
  const running = jobs.filter((job) => job["end-time"] < 0);
  const ended = jobs.filter((job) => job["end-time"] >= 0);
  return (
    <Page title="Jobs" error={error}>
      {overview?.taskmanagers === 0 && (
        <Notice kind="warning">
          No worker has joined, so jobs will wait. Start one with <code>millrace taskmanager</code>.
        </Notice>
      )}
      {overview && value && (
        <>
          <Totals overview={overview} jobs={running} />
          <Card title="Running">
            <Table
              items={running}
              columns={COLUMNS}
              empty={
                <>
                  No job is running. <a href={link("sql")}>Write some SQL</a> to start one.
                </>
              }
            />
          </Card>
          {ended.length > 0 && (
            <Card title="Ended">
              <Table items={ended} columns={COLUMNS} />
            </Card>
          )}
        </>
      )}
    </Page>
  );
}
