// The part of dagre that the job graph uses. Debian has no types for it.
declare module "dagre" {
  interface Point {
    x: number;
    y: number;
  }
  interface Size {
    width: number;
    height: number;
  }
  namespace graphlib {
    class Graph {
      setGraph(options: { rankdir: string; nodesep: number; ranksep: number; marginx: number; marginy: number }): void;
      setNode(name: string, size: Size): void;
      setEdge(from: string, to: string, label: Size & { labelpos: string }): void;
      graph(): Size;
      node(name: string): Point & Size;
      edge(from: string, to: string): Point & { points: Point[] };
    }
  }
  function layout(graph: graphlib.Graph): void;
}
