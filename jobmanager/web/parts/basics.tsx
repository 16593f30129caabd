import { type ReactNode, useEffect } from "react";

import { percent, sentence } from "../format";
import { Icon } from "./icon";

interface Children {
  children?: ReactNode;
}

export function Page(props: Children & { title: string; beside?: ReactNode; actions?: ReactNode; error?: string }) {
  useEffect(() => {
    document.title = `${props.title} · Millrace`;
  }, [props.title]);
  return (
    <>
      <header className="page-head">
        <h1 title={props.title}>{props.title}</h1>
        {props.beside}
        <div className="actions">{props.actions}</div>
      </header>
      {props.error && <Notice kind="error">{sentence(props.error)}</Notice>}
      {props.children}
    </>
  );
}

export function Card({ title, actions, children }: Children & { title?: ReactNode; actions?: ReactNode }) {
  return (
    <section className="card">
      {title && (
        <header>
          <h2>{title}</h2>
          <div className="actions">{actions}</div>
        </header>
      )}
      {children}
    </section>
  );
}

const NOTICE_ICONS = { error: "warning", warning: "warning", info: "info", good: "check" } as const;

export function Notice({ kind, children }: Children & { kind: keyof typeof NOTICE_ICONS }) {
  return (
    <div className={`notice ${kind}`} role={kind === "error" ? "alert" : "status"}>
      <Icon name={NOTICE_ICONS[kind]} />
      <div>{children}</div>
    </div>
  );
}

export function Empty({ children }: Children) {
  return <p className="empty">{children}</p>;
}

export function State({ state }: { state: string }) {
  return <span className={`state ${state.toLowerCase()}`}>{sentence(state.toLowerCase())}</span>;
}

export function Stat({ label, value, children }: Children & { label: string; value: ReactNode }) {
  return (
    <div className="stat">
      <div className="label">{label}</div>
      <div className="value">{value}</div>
      <div className="remark">{children}</div>
    </div>
  );
}

export function Meter({ share, kind = "" }: { share: number; kind?: "busy" | "blocked" | "" }) {
  return (
    <span className={`meter ${kind}`}>
      <span style={{ width: percent(Math.min(share, 1)) }} />
    </span>
  );
}

export function Tabs<T extends string>(props: {
  tabs: readonly T[];
  chosen: T;
  choose(tab: T): void;
  counts?: Partial<Record<T, number>>;
}) {
  return (
    <div className="tabs" role="tablist">
      {props.tabs.map((tab) => (
        <button key={tab} role="tab" aria-selected={tab === props.chosen} onClick={() => props.choose(tab)}>
          {tab}
          {Boolean(props.counts?.[tab]) && <span className="count">{props.counts?.[tab]}</span>}
        </button>
      ))}
    </div>
  );
}

export interface Column<T> {
  title: string;
  cell(item: T, index: number): ReactNode;
  /** "number" aligns it to the right, and "wide" takes the spare room and wraps. */
  kind?: "number" | "wide";
}

export function Table<T>({ items, columns, empty }: { items: T[]; columns: Column<T>[]; empty?: ReactNode }) {
  if (items.length === 0) return <Empty>{empty}</Empty>;
  return (
    <div className="scrolls">
      <table>
        <thead>
          <tr>
            {columns.map((column) => (
              <th key={column.title} className={column.kind}>
                {column.title}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {items.map((item, index) => (
            <tr key={index}>
              {columns.map((column) => (
                <td key={column.title} className={column.kind}>
                  {column.cell(item, index)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
