// What the UI reads of the REST API's replies. See rest/openapi.yaml.

export interface Overview {
  taskmanagers: number;
  "slots-total": number;
  "slots-available": number;
  "jobs-running": number;
  "jobs-finished": number;
  "jobs-cancelled": number;
  "jobs-failed": number;
}

export interface JobSummary {
  jid: string;
  name: string;
  state: string;
  "start-time": number;
  "end-time": number;
  duration: number;
  parallelism: number;
  restarts: number;
  "rows-read": number;
  problem: string | null;
}

export interface Worker {
  id: string;
  path: string;
  httpAddress: string;
  timeSinceLastHeartbeat: number;
  slotsNumber: number;
  freeSlots: number;
  hardware: { managedMemory: number };
  blocked: boolean;
}

export interface Connector {
  name: string;
  kind: string;
  description: string;
  options: { name: string; type: string; required: boolean; default: string | null; description: string }[];
}

export interface SavepointOperation {
  operation: { location?: string; "failure-cause"?: { "stack-trace": string } } | null;
}

export interface Statement {
  line: number;
  notices: string[];
  job: string | null;
  guarantee: string | null;
  columns: { name: string; type: string }[];
  updates: boolean;
  bounded: boolean;
  "plain-text": boolean;
}

export type Row = (string | null)[];

export interface Change {
  op: "+I" | "-U" | "+U" | "-D";
  row: Row;
}

export type ScriptLine =
  | Change
  | { statement: Statement }
  | { waiting: unknown }
  | { finished: { notices: string[] } }
  | { done: unknown }
  | { errors: string[] };

// The messages of proto/status.proto, whose numbers of 64 bits are strings.

export interface Operator {
  name: string;
  details: string;
  table: string;
  vertex: number;
  parallelism: number;
  inputs: number[];
  hashed_inputs: boolean[];
  busy: number;
  backpressured: number;
  metrics?: {
    counters: Record<string, string | undefined>;
    gauges: Record<string, number>;
    notes: Record<string, string>;
    watermark?: string;
    state_bytes: string;
    slowest_split: string;
    source?: { lag_ms?: string };
  };
}

export interface Finding {
  is_problem: boolean;
  node?: number;
  text: string;
  advice: string;
}

export interface Checkpoint {
  id: string;
  started_at_ms: string;
  duration_ms: string;
  size_bytes: string;
  failure: string;
  savepoint: string;
}

export interface JobReport {
  id: string;
  name: string;
  state: string;
  submitted_at_ms: string;
  ended_at_ms: string;
  parallelism: number;
  fixed_parallelism: number;
  slots: number;
  restarts: number;
  guarantee: string;
  is_query: boolean;
  progress?: number;
  nodes: Operator[];
  diagnosis: Finding[];
  failures: { fault: number; message: string; at_ms: string }[];
  checkpoints: Checkpoint[];
  completed_checkpoints: string;
  failed_checkpoints: string;
  restored_checkpoint: string;
  checkpoint_location: string;
}
