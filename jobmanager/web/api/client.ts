import { Store } from "../store";
import type { Row, ScriptLine, Statement } from "./types";

const PASS_KEY = "millrace.pass";

/** What stands in for the cluster's token. Only this origin can read it, and the browser never sends it by itself. */
export const pass = new Store(localStorage.getItem(PASS_KEY));
window.addEventListener("storage", () => pass.set(localStorage.getItem(PASS_KEY)));

export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }
}

export function logOut(): void {
  localStorage.removeItem(PASS_KEY);
  pass.set(null);
}

async function send(method: string, path: string, body?: string, signal?: AbortSignal): Promise<Response> {
  const headers = { Authorization: `Bearer ${pass.get() ?? ""}` };
  const response = await fetch(`v1/${path}`, { method, headers, body, signal }).catch(() => {
    throw new ApiError(0, "the JobManager does not answer");
  });
  if (response.ok) return response;
  if (response.status === 401 && path !== "login") logOut();
  const reply: { errors?: string[] } = await response.json().catch(() => ({}));
  throw new ApiError(response.status, reply.errors?.join("\n") ?? `the JobManager answered ${response.status}`);
}

export async function call<T>(method: string, path: string, body?: object): Promise<T> {
  return (await send(method, path, body && JSON.stringify(body))).json();
}

/** The secret is the token, or a login link's code. */
export async function logIn(secret: string): Promise<void> {
  const reply: { pass: string } = await (await send("POST", "login", secret)).json();
  localStorage.setItem(PASS_KEY, reply.pass);
  pass.set(reply.pass);
}

/** Runs a script, and hands over its lines as they come. Throws if it fails, or does not reach its end. */
export async function runScript(
  path: string,
  sql: string,
  take: (line: ScriptLine) => void,
  signal?: AbortSignal,
): Promise<void> {
  const response = await send("POST", `${path}?values=text`, sql, signal);
  const reader = (response.body as ReadableStream<Uint8Array>).pipeThrough(new TextDecoderStream()).getReader();
  let isDone = false;
  for (let rest = ""; ;) {
    const { value } = await reader.read().catch(() => ({ value: undefined }));
    if (value === undefined) break;
    const lines = value.split("\n");
    lines[0] = rest + lines[0];
    rest = lines.pop() ?? "";
    for (const text of lines) {
      const line: ScriptLine = JSON.parse(text);
      if ("errors" in line) throw new Error(line.errors.join("\n"));
      isDone = "done" in line;
      take(line);
    }
    // Lets the page paint and take clicks while rows pour in.
    if (lines.length > 100) await new Promise((resume) => setTimeout(resume));
  }
  if (!isDone) throw new Error("the connection to the JobManager has broken off");
}

/** The rows of each statement of a short script. */
export async function ask(sql: string): Promise<{ statement: Statement; rows: Row[] }[]> {
  const results: { statement: Statement; rows: Row[] }[] = [];
  await runScript("sql", sql, (line) => {
    if ("statement" in line) results.push({ statement: line.statement, rows: [] });
    if ("row" in line) results[results.length - 1].rows.push(line.row);
  });
  return results;
}
