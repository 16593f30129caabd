import { Chart, Filler, LinearScale, LineController, LineElement, PointElement, Tooltip } from "chart.js";
import { useEffect, useRef } from "react";

import { bytes, timeOfDay } from "../format";
import { Card } from "./basics";

Chart.register(Filler, LinearScale, LineController, LineElement, PointElement, Tooltip);

const COLOURS = 6;
const SHORTEST_SPAN_MS = 30_000;

export interface Series {
  label: string;
  /** x is a time. */
  points: { x: number; y: number }[];
}

interface Props {
  title: string;
  series: Series[];
  format(value: number): string;
  /** The axis goes at least this high. */
  reaches?: number;
  showsPoints?: boolean;
}

export function TimeChart({ title, series, format, reaches, showsPoints }: Props) {
  const canvas = useRef<HTMLCanvasElement>(null);
  const chart = useRef<Chart<"line">>();
  useEffect(() => {
    chart.current = new Chart<"line">(canvas.current as HTMLCanvasElement, { type: "line", data: { datasets: [] } });
    return () => chart.current?.destroy();
  }, []);

  useEffect(() => {
    if (!chart.current) return;
    const style = getComputedStyle(document.body);
    const colour = (name: string) => style.getPropertyValue(`--${name}`).trim();
    const times = series.flatMap(({ points }) => points.map(({ x }) => x));
    const end = times.length > 0 ? Math.max(...times) : Date.now();
    const peak = Math.max(4, ...series.flatMap(({ points }) => points.map(({ y }) => y)));
    const stepSize = format === bytes ? 2 ** Math.ceil(Math.log2(peak / 4)) : undefined;
    const ticks = { color: colour("muted"), font: { family: style.fontFamily, size: 11 }, maxTicksLimit: 5 };
    chart.current.data.datasets = series.map(({ label, points }, index) => ({
      label,
      data: points,
      borderColor: colour(`series-${index % COLOURS}`),
      backgroundColor: `${colour(`series-${index % COLOURS}`)}1f`,
      fill: series.length === 1,
      clip: 4,
      borderWidth: 2,
      pointRadius: showsPoints ? 2.5 : 0,
    }));
    chart.current.options = {
      animation: false,
      maintainAspectRatio: false,
      interaction: { mode: "index", intersect: false },
      scales: {
        x: {
          type: "linear",
          min: Math.min(end - SHORTEST_SPAN_MS, ...times),
          max: end,
          grid: { display: false, borderColor: colour("line") },
          ticks: { ...ticks, includeBounds: false, maxRotation: 0, callback: (value) => timeOfDay(Number(value)) },
        },
        y: {
          min: 0,
          suggestedMax: reaches,
          grid: { color: colour("line"), drawBorder: false },
          ticks: { ...ticks, stepSize, precision: reaches ? undefined : 0, callback: (value) => format(Number(value)) },
        },
      },
      plugins: {
        tooltip: {
          callbacks: {
            title: ([first]) => timeOfDay(first.parsed.x),
            label: (item) => ` ${item.dataset.label}: ${format(item.parsed.y)}`,
          },
        },
      },
    };
    chart.current.update();
  });

  return (
    <Card title={title}>
      <div className="chart">
        <canvas ref={canvas} role="img" aria-label={title} />
      </div>
      <ul className="legend">
        {series.map(({ label, points }, index) => (
          <li key={index}>
            <i style={{ background: `var(--series-${index % COLOURS})` }} />
            <span>{label}</span>
            {points.length > 0 && <b>{format(points[points.length - 1].y)}</b>}
          </li>
        ))}
      </ul>
    </Card>
  );
}
