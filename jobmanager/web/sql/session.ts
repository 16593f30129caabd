// The tab's SQL session and its latest script, which goes on while other pages are shown.
import { ApiError, call, pass, runScript } from "../api/client";
import type { ScriptLine } from "../api/types";
import { messageOf } from "../format";
import { Store } from "../store";
import { Result } from "./result";

const SESSION_KEY = "millrace.session";
const REPAINT_MS = 250;
const HEARTBEAT_MS = 5 * 60_000;

export interface Run {
  results: Result[];
  state: "RUNNING" | "FINISHED" | "CANCELED" | "FAILED";
  startedAt: number;
  elapsedMs: number;
  error?: string;
  /** The script, where it is not the editor's. */
  caption?: string;
}

export const latestRun = new Store<Run | undefined>(undefined);
let running: AbortController | undefined;

/** Whether the JobManager still knows the tab's session. */
async function keepSession(): Promise<boolean> {
  const session = sessionStorage.getItem(SESSION_KEY);
  if (!session) return false;
  try {
    await call("POST", `sessions/${session}/heartbeat`);
    return true;
  } catch (error) {
    if (error instanceof ApiError && error.status === 404) return false;
    throw error;
  }
}

async function openSession(): Promise<string> {
  if (!(await keepSession())) {
    if (sessionStorage.getItem(SESSION_KEY)) {
      // To go on would run the script without the settings and temporary tables that it may rely on.
      sessionStorage.removeItem(SESSION_KEY);
      throw new Error(
        "the session has ended, with its settings and temporary tables; run the script again to start a new one",
      );
    }
    sessionStorage.setItem(SESSION_KEY, (await call<{ session: string }>("POST", "sessions")).session);
  }
  return sessionStorage.getItem(SESSION_KEY) ?? "";
}

export function stopSql(): void {
  running?.abort();
}

/** Drops the settings and temporary tables. */
export function endSession(): void {
  const session = sessionStorage.getItem(SESSION_KEY);
  sessionStorage.removeItem(SESSION_KEY);
  stopSql();
  running = undefined;
  latestRun.set(undefined);
  // If this fails, its lease runs out instead.
  if (session && pass.get()) call("DELETE", `sessions/${session}`).catch(() => undefined);
}

export async function runSql(sql: string, isFromEditor = true): Promise<void> {
  stopSql();
  const control = new AbortController();
  running = control;
  const run: Run = {
    results: [],
    state: "RUNNING",
    startedAt: Date.now(),
    elapsedMs: 0,
    caption: isFromEditor ? undefined : sql,
  };
  const show = () => running === control && latestRun.set({ ...run, elapsedMs: Date.now() - run.startedAt });
  const take = (line: ScriptLine) => {
    const current = run.results[run.results.length - 1];
    if ("op" in line) current.add(line);
    else if ("statement" in line) run.results.push(new Result(line.statement));
    else if ("finished" in line) current.notices.push(...line.finished.notices);
  };
  const repaint = setInterval(show, REPAINT_MS);
  show();
  try {
    await runScript(`sessions/${await openSession()}/sql`, sql, take, control.signal);
    run.state = "FINISHED";
  } catch (error) {
    run.state = control.signal.aborted ? "CANCELED" : "FAILED";
    if (run.state === "FAILED") run.error = messageOf(error);
    control.abort();
  }
  clearInterval(repaint);
  show();
}

setInterval(() => pass.get() && keepSession().catch(() => false), HEARTBEAT_MS);
pass.subscribe(() => pass.get() ?? endSession());
