import { graphlib, layout, type Point, type Size } from "dagre";

import type { Operator } from "../api/types";

// As in styles/graph.css.
const VERTEX_WIDTH = 252;
const VERTEX_FRAME_HEIGHT = 98;
const OPERATOR_HEIGHT = 32;

export interface PlacedVertex extends Point, Size {
  /** Their indexes, in the order of the chain. */
  operators: number[];
}

export interface PlacedEdge extends Point {
  path: string;
  /** The operators whose rows it carries. */
  senders: number[];
  isHashed: boolean;
}

export interface Layout extends Size {
  vertices: PlacedVertex[];
  edges: PlacedEdge[];
}

function curveThrough(points: Point[]): string {
  const steps = points.slice(1).map((to, index) => {
    const middle = (points[index].x + to.x) / 2;
    return `C${middle},${points[index].y} ${middle},${to.y} ${to.x},${to.y}`;
  });
  return `M${points[0].x},${points[0].y}${steps.join("")}`;
}

/** One box for each vertex, which is a chain of operators, from left to right. Positions are centres. */
export function layOut(operators: Operator[]): Layout {
  const chains = new Map<string, number[]>();
  const links = new Map<string, { from: string; to: string; senders: number[]; isHashed: boolean }>();
  operators.forEach((operator, index) => {
    const to = String(operator.vertex);
    chains.set(to, [...(chains.get(to) ?? []), index]);
    operator.inputs.forEach((input, port) => {
      const from = String(operators[input].vertex);
      if (from === to) return;
      const senders = [...(links.get(`${from} ${to}`)?.senders ?? []), input];
      links.set(`${from} ${to}`, { from, to, senders, isHashed: operator.hashed_inputs[port] });
    });
  });

  const graph = new graphlib.Graph();
  graph.setGraph({ rankdir: "LR", nodesep: 28, ranksep: 48, marginx: 24, marginy: 24 });
  chains.forEach((chain, name) =>
    graph.setNode(name, { width: VERTEX_WIDTH, height: VERTEX_FRAME_HEIGHT + chain.length * OPERATOR_HEIGHT }),
  );
  links.forEach(({ from, to }) => graph.setEdge(from, to, { width: 64, height: 40, labelpos: "c" }));
  layout(graph);

  const edges = [...links.values()].map(({ from, to, senders, isHashed }) => {
    const { x, y, points } = graph.edge(from, to);
    // dagre ends an edge at any side of a box. These leave on the right and arrive on the left.
    const end = (name: string, side: number, towards: Point) => {
      const box = graph.node(name);
      const reach = box.height / 2 - 24;
      return { x: box.x + (side * box.width) / 2, y: box.y + Math.max(-reach, Math.min(reach, towards.y - box.y)) };
    };
    const inner = points.slice(1, -1);
    const [start, finish] = [end(from, 1, inner[0]), end(to, -1, inner[inner.length - 1])];
    // Between neighbours the one inner point is only the label's, and a single curve is smoother.
    if (inner.length > 1) return { x, y, path: curveThrough([start, ...inner, finish]), senders, isHashed };
    return { x, y: (start.y + finish.y) / 2, path: curveThrough([start, finish]), senders, isHashed };
  });
  const { width, height } = graph.graph();
  return {
    width,
    height,
    edges,
    vertices: [...chains].map(([name, chain]) => ({ ...graph.node(name), operators: chain })),
  };
}
