// The job's checkpoints and failures.
import type { Checkpoint, JobReport } from "../api/types";
import { bytes, dateTime, duration } from "../format";
import { Card, type Column, Empty, State, Table } from "../parts/basics";
import { TimeChart } from "../parts/chart";

const FAULTS = ["Statement or option", "Data", "Outside system", "Millrace"];

const CHECKPOINT_COLUMNS: Column<Checkpoint>[] = [
  { title: "Id", kind: "number", cell: (checkpoint) => checkpoint.id },
  { title: "State", cell: (checkpoint) => <State state={checkpoint.failure ? "FAILED" : "COMPLETED"} /> },
  { title: "Triggered", cell: (checkpoint) => dateTime(checkpoint.started_at_ms) },
  { title: "Duration", kind: "number", cell: (checkpoint) => duration(Number(checkpoint.duration_ms)) },
  { title: "Size", kind: "number", cell: (checkpoint) => bytes(checkpoint.size_bytes) },
  {
    title: "Remark",
    kind: "wide",
    cell: ({ failure, savepoint }) =>
      failure ||
      (savepoint && (
        <>
          Savepoint <code>{savepoint}</code>
        </>
      )),
  },
];

export function Checkpoints({ report }: { report: JobReport }) {
  if (report.checkpoints.length === 0) {
    return (
      <Card>
        <Empty>
          {report.is_query ? (
            <>
              A query takes checkpoints only with <code>'execution.checkpointing.interval'</code>.
            </>
          ) : (
            "There has been no checkpoint yet."
          )}
        </Empty>
      </Card>
    );
  }
  const completed = report.checkpoints.filter((checkpoint) => !checkpoint.failure);
  const series = (field: "duration_ms" | "size_bytes") => [
    {
      label: "Latest",
      points: completed.map((checkpoint) => ({ x: Number(checkpoint.started_at_ms), y: Number(checkpoint[field]) })),
    },
  ];
  return (
    <>
      <div className="charts">
        <TimeChart title="Duration" format={duration} series={series("duration_ms")} showsPoints />
        <TimeChart title="Size" format={bytes} series={series("size_bytes")} showsPoints />
      </div>
      <Card title="History" actions={<code className="muted one-line">{report.checkpoint_location}</code>}>
        <Table items={[...report.checkpoints].reverse()} columns={CHECKPOINT_COLUMNS} />
      </Card>
    </>
  );
}

export function Failures({ report }: { report: JobReport }) {
  const columns: Column<JobReport["failures"][number]>[] = [
    { title: "Time", cell: (failure) => dateTime(failure.at_ms) },
    { title: "Fault of", cell: (failure) => FAULTS[failure.fault] },
    { title: "Message", kind: "wide", cell: (failure) => <code className="wraps">{failure.message}</code> },
  ];
  return (
    <Card>
      <Table items={[...report.failures].reverse()} columns={columns} empty="The job has had no failure." />
    </Card>
  );
}
