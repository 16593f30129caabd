import { useLayoutEffect, useRef, useState } from "react";

import type { Change, Row } from "../api/types";
import { count, counted, sentence } from "../format";
import { Card, Empty, Notice, Tabs } from "../parts/basics";
import { link } from "../route";
import { type Result, SHOWN_ROWS } from "./result";

const FORMS = ["Table", "Changelog"] as const;
const NUMERIC = /^(TINYINT|SMALLINT|INT|BIGINT|FLOAT|DOUBLE|DECIMAL)\b/;
const LONGEST_CELL = 2000;

function Grid({
  result,
  lines,
  follows,
}: {
  result: Result;
  lines: { op?: Change["op"]; row: Row }[];
  follows: boolean;
}) {
  const { columns } = result.statement;
  const kinds = columns.map(({ type }) => (NUMERIC.test(type) ? "number" : undefined));
  const frame = useRef<HTMLDivElement>(null);
  const isAtEnd = useRef(true);
  useLayoutEffect(() => {
    if (follows && isAtEnd.current) frame.current?.scrollTo({ top: frame.current.scrollHeight });
  });
  return (
    <div
      className="scrolls grid"
      ref={frame}
      tabIndex={0}
      onScroll={({ currentTarget: box }) => (isAtEnd.current = box.scrollHeight - box.scrollTop - box.clientHeight < 8)}
    >
      <table>
        <thead>
          <tr>
            {lines[0]?.op && <th>op</th>}
            {columns.map(({ name, type }, index) => (
              <th key={index} className={kinds[index]}>
                {name}
                <small>{type}</small>
              </th>
            ))}
            <th className="wide" />
          </tr>
        </thead>
        <tbody>
          {lines.map(({ op, row }, line) => (
            <tr key={line} className={op?.[0] === "-" ? "retracted" : undefined}>
              {op && <td className="op">{op}</td>}
              {row.map((value, index) => (
                <td key={index} className={kinds[index]}>
                  {value === null ? (
                    <i>NULL</i>
                  ) : value.length > LONGEST_CELL ? (
                    `${value.slice(0, LONGEST_CELL)}…`
                  ) : (
                    value
                  )}
                </td>
              ))}
              <td />
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

function Rows({ result, isRunning }: { result: Result; isRunning: boolean }) {
  const { statement } = result;
  const [form, setForm] = useState<(typeof FORMS)[number]>("Table");
  const isTable = form === "Table";
  const total = isTable ? result.rowCount : result.changeCount;
  const showsLast = !statement.bounded && !(isTable && statement.updates);
  const lines = isTable ? result.table().map((row) => ({ row })) : result.changelog();
  const title = (
    <>
      {counted(total, isTable ? "row" : "change")}
      {total > SHOWN_ROWS && (
        <span className="muted">
          , of which the {showsLast ? "last" : "first"} {count(SHOWN_ROWS)} are shown
        </span>
      )}
    </>
  );
  const actions = (
    <>
      {statement.updates && <Tabs tabs={FORMS} chosen={form} choose={(next) => setForm(next)} />}
      {statement.job && (
        <a className="button" href={link("jobs", statement.job)}>
          Open job
        </a>
      )}
    </>
  );
  return (
    <Card title={title} actions={actions}>
      <Grid key={form} result={result} lines={lines} follows={showsLast} />
      {total === 0 && isRunning && <Empty>No row yet. The job's page says what it waits for.</Empty>}
    </Card>
  );
}

export function ResultView({ result, isRunning }: { result: Result; isRunning: boolean }) {
  const { statement } = result;
  const hasRows = statement.columns.length > 0;
  return (
    <>
      {result.notices.map((notice, index) => (
        <Notice key={index} kind="info">
          {sentence(notice)}
        </Notice>
      ))}
      {!hasRows && statement.job && (
        <Notice kind="good">
          The job of line {statement.line} is submitted; its delivery is {statement.guarantee}.{" "}
          <a href={link("jobs", statement.job)}>Open job</a>
        </Notice>
      )}
      {hasRows && statement["plain-text"] && (
        <Card>
          <pre>{result.table().join("\n")}</pre>
        </Card>
      )}
      {hasRows && !statement["plain-text"] && <Rows result={result} isRunning={isRunning} />}
    </>
  );
}
