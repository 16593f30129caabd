import { Fragment, useEffect, useRef } from "react";

import type { Operator } from "../api/types";
import { bytes, compact, count, duration, percent, rate, sentence, watermark } from "../format";
import { Card, type Column, Table } from "../parts/basics";
import { Icon } from "../parts/icon";
import { isSink, type JobView, titleOf } from "./history";

export function OperatorTable({ view, choose }: { view: JobView; choose(operator: number): void }) {
  const { now } = view;
  const columns: Column<Operator>[] = [
    { title: "Node", kind: "number", cell: (_, index) => index },
    {
      title: "Operator",
      kind: "wide",
      cell: (operator, index) => (
        <button className="link one-line" onClick={() => choose(index)}>
          {titleOf(operator)}
        </button>
      ),
    },
    { title: "Parallelism", kind: "number", cell: (operator) => operator.parallelism },
    { title: "Rows in", kind: "number", cell: (_, index) => count(now[index].rowsIn) },
    {
      title: "Rows out",
      kind: "number",
      cell: (_, index) => (isSink(view.report, index) ? "" : count(now[index].rowsOut)),
    },
    { title: "Rate in", kind: "number", cell: (_, index) => rate(now[index].rateIn) },
    {
      title: "State",
      kind: "number",
      cell: (_, index) => (now[index].stateBytes > 0 ? bytes(now[index].stateBytes) : ""),
    },
    { title: "Busy", kind: "number", cell: (_, index) => percent(now[index].busy) },
    { title: "Backpressured", kind: "number", cell: (_, index) => percent(now[index].backpressured) },
    { title: "Watermark (UTC)", cell: (operator) => watermark(operator.metrics?.watermark) },
  ];
  return (
    <Card>
      <Table items={view.report.nodes} columns={columns} />
    </Card>
  );
}

function factsOf({ metrics }: Operator): string[][] {
  if (!metrics) return [];
  const lag = metrics.source?.lag_ms;
  const named = [
    ...Object.entries(metrics.counters).map(([name, value = "0"]) => [
      name,
      name.includes("bytes") ? bytes(value) : count(value),
    ]),
    ...Object.entries(metrics.gauges).map(([name, value]) => [name, compact(value)]),
    ...Object.entries(metrics.notes),
  ].sort();
  return [
    ...named.map(([name, value]) => [sentence(name.replaceAll("_", " ")), value]),
    ["State", metrics.state_bytes === "0" ? "" : bytes(metrics.state_bytes)],
    ["Watermark (UTC)", watermark(metrics.watermark)],
    ["Slowest split", metrics.slowest_split],
    ["Behind the clock", lag === undefined ? "" : duration(Number(lag))],
  ].filter(([, value]) => value);
}

export function OperatorDetails({ operator, index, close }: { operator: Operator; index: number; close(): void }) {
  const facts = useRef<HTMLDListElement>(null);
  useEffect(() => void facts.current?.parentElement?.scrollIntoView({ block: "nearest" }), []);
  const title = (
    <>
      {titleOf(operator)} <span className="muted">node {index}</span>
    </>
  );
  return (
    <Card
      title={title}
      actions={
        <button className="plain" aria-label="Close" onClick={close}>
          <Icon name="close" />
        </button>
      }
    >
      {operator.details && <pre className="wraps">{operator.details}</pre>}
      <dl className="facts" ref={facts}>
        {factsOf(operator).map(([name, value]) => (
          <Fragment key={name}>
            <dt>{name}</dt>
            <dd>{value}</dd>
          </Fragment>
        ))}
      </dl>
    </Card>
  );
}
