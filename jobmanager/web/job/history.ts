// The JobManager keeps only the present, so rates and charts come from the reports that this page has fetched.
import { call } from "../api/client";
import type { JobReport, Operator } from "../api/types";

const KEPT_SAMPLES = 600;
const KEPT_JOBS = 10;
const RATE_WINDOW_MS = 5000;

export interface Reading {
  rowsIn: number;
  rowsOut: number;
  /** For each second. Absent until there are two samples. */
  rateIn?: number;
  rateOut?: number;
  busy: number;
  backpressured: number;
  stateBytes: number;
  /** How far a source's event time is behind the clock. */
  lagMs?: number;
}

export interface Sample {
  at: number;
  /** For each operator. */
  readings: Reading[];
}

export interface JobView {
  report: JobReport;
  samples: Sample[];
  now: Reading[];
}

const histories = new Map<string, Sample[]>();

export const hasEnded = (report: JobReport): boolean => report.ended_at_ms !== "0";
export const titleOf = (operator: Operator): string =>
  operator.table ? `${operator.name} ${operator.table}` : operator.name;

export function isSink(report: JobReport, index: number): boolean {
  return !report.nodes.some((operator) => operator.inputs.includes(index));
}

function readingOf(report: JobReport, operator: Operator): Reading {
  const lag = operator.metrics?.source?.lag_ms;
  const isRunning = report.state === "RUNNING";
  return {
    rowsIn: Number(operator.metrics?.counters.records_in ?? 0),
    rowsOut: Number(operator.metrics?.counters.records_out ?? 0),
    busy: isRunning ? operator.busy : 0,
    backpressured: isRunning ? operator.backpressured : 0,
    stateBytes: Number(operator.metrics?.state_bytes ?? 0),
    lagMs: lag === undefined ? undefined : Math.max(Number(lag), 0),
  };
}

export async function loadJob(job: string): Promise<JobView> {
  const report = await call<JobReport>("GET", `jobs/${encodeURIComponent(job)}/report`);
  const at = Date.now();
  const now = report.nodes.map((operator) => readingOf(report, operator));
  const earlier = histories.get(report.id) ?? [];
  if (hasEnded(report)) return { report, samples: earlier, now };

  const base = earlier.find((sample) => at - sample.at < RATE_WINDOW_MS + 500 && at - sample.at > 500);
  now.forEach((reading, index) => {
    if (!base) return;
    // Counters go back to the last checkpoint when the job restarts.
    const perSecond = (rows: "rowsIn" | "rowsOut") =>
      (Math.max(reading[rows] - base.readings[index][rows], 0) * 1000) / (at - base.at);
    reading.rateIn = perSecond("rowsIn");
    reading.rateOut = perSecond("rowsOut");
  });
  const samples = [...earlier.slice(1 - KEPT_SAMPLES), { at, readings: now }];
  histories.delete(report.id);
  histories.set(report.id, samples);
  if (histories.size > KEPT_JOBS) histories.delete(histories.keys().next().value);
  return { report, samples, now };
}
