import { useRef } from "react";

import { listCatalog } from "../api/catalog";
import { useLoaded } from "../api/polling";
import { counted, duration, quoteName } from "../format";
import { Notice, Page, State } from "../parts/basics";
import { Icon } from "../parts/icon";
import { Editor, HighlightedSql, scriptOf } from "../sql/editor";
import { ResultView } from "../sql/result_view";
import { endSession, latestRun, runSql, stopSql } from "../sql/session";
import { useStore } from "../store";

export function SqlPage() {
  const editor = useRef<CodeMirror.Editor>();
  const run = useStore(latestRun);
  const isRunning = run?.state === "RUNNING";
  const catalog = useLoaded(`catalog ${isRunning}`, listCatalog).value ?? [];
  const start = () => editor.current && void runSql(scriptOf(editor.current));
  const summary = run && (
    <>
      <State state={run.state} />
      <span className="muted">
        {run.state === "FINISHED" && `${counted(run.results.length, "statement")} in `}
        {duration(run.elapsedMs)}
      </span>
    </>
  );
  const actions = (
    <>
      <button className="plain" onClick={endSession} title="Drops the settings and temporary tables">
        New session
      </button>
      <button onClick={stopSql} disabled={!isRunning}>
        <Icon name="stop" />
        Stop
      </button>
      <button className="primary" onClick={(click) => click.detail < 2 && start()} title="Ctrl-Enter">
        <Icon name="play" />
        Run
      </button>
    </>
  );
  return (
    <Page title="SQL" beside={summary} actions={actions}>
      <Editor
        editor={editor}
        tables={catalog.map(({ name }) => (/^[a-z_]\w*$/i.test(name) ? name : quoteName(name)))}
        error={run?.caption ? undefined : run?.error}
        run={start}
      />
      {run?.caption && <HighlightedSql sql={run.caption} />}
      {run?.error && (
        <Notice kind="error">
          <pre>{run.error}</pre>
        </Notice>
      )}
      {run?.results.map((result, index) => (
        <ResultView
          key={`${run.startedAt} ${index}`}
          result={result}
          isRunning={isRunning && index === run.results.length - 1}
        />
      ))}
    </Page>
  );
}
