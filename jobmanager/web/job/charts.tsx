import type { Operator } from "../api/types";
import { bytes, duration, percent, rate } from "../format";
import { Card, Empty } from "../parts/basics";
import { type Series, TimeChart } from "../parts/chart";
import { hasEnded, isSink, type JobView, type Reading, titleOf } from "./history";

const MOST_SERIES = 6;

export function Charts({ view: { report, samples } }: { view: JobView }) {
  if (samples.length === 0 && hasEnded(report)) {
    return (
      <Card>
        <Empty>Charts are drawn while a job runs. Prometheus keeps its history.</Empty>
      </Card>
    );
  }
  // The operators with the highest peaks, in the graph's order so that each keeps its colour.
  const chart = (field: keyof Reading, shows: (operator: Operator, index: number) => boolean): Series[] => {
    const all = report.nodes.flatMap((operator, index) => {
      if (!shows(operator, index)) return [];
      const points = samples.flatMap(({ at, readings }) => {
        const y = readings[index][field];
        return y === undefined ? [] : [{ x: at, y }];
      });
      return [
        {
          label: operator.table ? titleOf(operator) : `${operator.name} #${index}`,
          points,
          peak: Math.max(0, ...points.map(({ y }) => y)),
        },
      ];
    });
    const highest = [...all].sort((a, b) => b.peak - a.peak).slice(0, MOST_SERIES);
    return all.filter((series) => highest.includes(series));
  };
  const leadsVertex = (operator: Operator, index: number) =>
    report.nodes.findIndex(({ vertex }) => vertex === operator.vertex) === index;
  const state = chart("stateBytes", (_, index) => samples.some(({ readings }) => readings[index].stateBytes > 0));
  const lag = chart("lagMs", (_, index) => samples.some(({ readings }) => readings[index].lagMs !== undefined));
  return (
    <div className="charts">
      <TimeChart
        title="Rows read"
        format={rate}
        series={chart("rateOut", (operator) => operator.inputs.length === 0)}
      />
      <TimeChart title="Rows written" format={rate} series={chart("rateIn", (_, index) => isSink(report, index))} />
      {state.length > 0 && <TimeChart title="State" format={bytes} series={state} />}
      <TimeChart title="Busy" format={percent} reaches={1} series={chart("busy", leadsVertex)} />
      <TimeChart title="Backpressured" format={percent} reaches={1} series={chart("backpressured", leadsVertex)} />
      {lag.length > 0 && <TimeChart title="Sources behind the clock" format={duration} reaches={1000} series={lag} />}
    </div>
  );
}
