import { type PointerEvent, useEffect, useMemo, useRef, useState } from "react";

import { compact, percent, rate, watermark } from "../format";
import { Meter } from "../parts/basics";
import { Icon } from "../parts/icon";
import { hasEnded, isSink, type JobView } from "./history";
import { layOut, type PlacedEdge, type PlacedVertex } from "./layout";

const HOT_SHARE = 0.8;
const SMALLEST_FIT = 0.5;
const TALLEST_FIT = 560;

interface Props {
  view: JobView;
  chosen?: number;
  choose(operator: number): void;
}

function Vertex({ vertex, view, chosen, choose }: Props & { vertex: PlacedVertex }) {
  const { report, now } = view;
  const head = report.nodes[vertex.operators[0]];
  const { busy, backpressured } = now[vertex.operators[0]];
  const heat = busy >= HOT_SHARE ? "busy" : backpressured >= HOT_SHARE / 2 ? "blocked" : "";
  const time = vertex.operators.map((index) => watermark(report.nodes[index].metrics?.watermark)).find(Boolean);
  const { width, height } = vertex;
  return (
    <div className={`vertex ${heat}`} style={{ left: vertex.x - width / 2, top: vertex.y - height / 2, width, height }}>
      <header>
        <span title="Watermark, in UTC">
          <Icon name="clock" />
          {time ?? "no watermark"}
        </span>
        <b title="Parallelism">×{head.parallelism}</b>
      </header>
      {vertex.operators.map((index) => {
        const operator = report.nodes[index];
        const reading = now[index];
        const [rows, perSecond] = isSink(report, index)
          ? [reading.rowsIn, reading.rateIn]
          : [reading.rowsOut, reading.rateOut];
        return (
          <button
            key={index}
            className="operator"
            aria-pressed={index === chosen}
            onClick={() => choose(index)}
            title={operator.details}
          >
            {report.diagnosis.some((finding) => finding.is_problem && finding.node === index) && (
              <Icon name="warning" />
            )}
            <span className="one-line">
              <b>{operator.name}</b> {operator.table}
            </span>
            <output>{hasEnded(report) ? compact(rows) : rate(perSecond)}</output>
          </button>
        );
      })}
      <footer>
        <span>Busy</span>
        <Meter share={busy} kind="busy" />
        <output>{percent(busy)}</output>
        <span>Backpressured</span>
        <Meter share={backpressured} kind="blocked" />
        <output>{percent(backpressured)}</output>
      </footer>
    </div>
  );
}

function flowOf(edge: PlacedEdge, { now }: JobView): number | undefined {
  const rates = edge.senders.map((sender) => now[sender].rateOut);
  return rates[0] === undefined ? undefined : rates.reduce<number>((sum, one) => sum + (one ?? 0), 0);
}

export function Graph(props: Props) {
  const { view } = props;
  const layout = useMemo(() => layOut(view.report.nodes), [view.report.id]);
  const frame = useRef<HTMLDivElement>(null);
  const [room, setRoom] = useState(layout.width);
  const [zoom, setZoom] = useState<number>();
  useEffect(() => {
    const observer = new ResizeObserver(([entry]) => setRoom(entry.contentRect.width));
    observer.observe(frame.current as Element);
    return () => observer.disconnect();
  }, []);

  const whole = Math.min(1, room / layout.width, TALLEST_FIT / layout.height);
  const scale = zoom ?? Math.max(whole, SMALLEST_FIT);
  const drag = (event: PointerEvent<HTMLDivElement>) => {
    if (event.buttons === 1 && event.pointerType === "mouse")
      event.currentTarget.scrollBy(-event.movementX, -event.movementY);
  };
  return (
    <div className="card graph" ref={frame}>
      <div className="viewport" onPointerMove={drag}>
        <div className="extent" style={{ width: layout.width * scale, height: layout.height * scale }}>
          <div className="canvas" style={{ width: layout.width, height: layout.height, transform: `scale(${scale})` }}>
            <svg width={layout.width} height={layout.height}>
              <marker id="arrow" viewBox="0 0 8 8" refX="8" refY="4" markerWidth="5" markerHeight="5">
                <path d="M0 0L8 4L0 8z" />
              </marker>
              {layout.edges.map((edge, index) => (
                <path
                  key={index}
                  d={edge.path}
                  className={flowOf(edge, view) ? "edge flows" : "edge"}
                  markerEnd="url(#arrow)"
                />
              ))}
            </svg>
            {layout.edges.map((edge, index) => (
              <div key={index} className="edge-label" style={{ left: edge.x, top: edge.y }}>
                <small>{edge.isHashed ? "by key" : "forward"}</small>
                <b>{rate(flowOf(edge, view))}</b>
              </div>
            ))}
            {layout.vertices.map((vertex, index) => (
              <Vertex key={index} vertex={vertex} {...props} />
            ))}
          </div>
        </div>
      </div>
      <div className="zoom">
        <button aria-label="Zoom out" onClick={() => setZoom(scale / 1.25)}>
          <Icon name="minus" />
        </button>
        <button aria-label="Zoom in" onClick={() => setZoom(Math.min(scale * 1.25, 2))}>
          <Icon name="plus" />
        </button>
        <button aria-label="Fit" onClick={() => setZoom(whole)}>
          <Icon name="fit" />
        </button>
      </div>
    </div>
  );
}
