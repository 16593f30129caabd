import CodeMirror from "codemirror";
import "codemirror/addon/comment/comment";
import "codemirror/addon/edit/matchbrackets";
import "codemirror/addon/hint/show-hint";
import "codemirror/addon/runmode/runmode";
import "codemirror/mode/sql/sql";
import { type MutableRefObject, useEffect, useRef } from "react";

const DRAFT_KEY = "millrace.draft";
const MODE = "text/x-flink-sql";

const KEYWORDS =
  `add after all alter and as asc begin between by case cast columns comment create cross cumulate current database
  databases day define delete desc describe descriptor distinct drain drop else end enforced except execute
  exists explain following for from full function functions group having hop hour if in inner insert intersect
  interval into is job jobs join key lateral left like limit match_recognize measures metadata minute month not
  of on or order outer over overwrite partition partitioned pattern preceding primary range reset right rows
  savepoint second select session set show statement stop system_time table tables temporary then tumble
  unbounded union unnest use using values view views virtual watermark when where window with year`.split(
    /\s+/,
  );
const TYPES =
  `array bigint binary boolean bytes char date decimal double float int map multiset row smallint string time timestamp
  timestamp_ltz tinyint varbinary varchar`.split(/\s+/);

const EXAMPLE = `-- Ctrl-Enter runs the selection, or else everything. Ctrl-Space completes a word.
CREATE TEMPORARY TABLE IF NOT EXISTS example_orders (
  shop  INT,
  cents INT
) WITH (
  'connector' = 'datagen', 'rows-per-second' = '5000',
  'fields.shop.min' = '1', 'fields.shop.max' = '5',
  'fields.cents.min' = '100', 'fields.cents.max' = '20000'
);

SELECT shop, COUNT(*) AS orders, SUM(CAST(cents AS BIGINT)) * 0.01 AS revenue
FROM example_orders
GROUP BY shop;`;

const setOf = (words: string[]) => Object.fromEntries(words.map((word) => [word, true]));

// Flink quotes names with backticks, and a backslash in a string is just a backslash.
CodeMirror.defineMIME(MODE, {
  name: "sql",
  keywords: setOf(KEYWORDS),
  builtin: setOf(TYPES),
  atoms: setOf(["true", "false", "null"]),
  dateSQL: {},
  backslashStringEscapes: false,
  hooks: { "`": (stream: CodeMirror.StringStream) => (stream.match(/^[^`]*`/) ? "variable-2" : null) },
} as CodeMirror.ModeSpec<object>);

function complete(editor: CodeMirror.Editor, tables: string[]): CodeMirror.Hints {
  const to = editor.getCursor();
  const typed = /\w*$/.exec(editor.getLine(to.line).slice(0, to.ch))?.[0] ?? "";
  const words = [
    ...tables,
    ...[...KEYWORDS, ...TYPES].map((word) => word.toUpperCase()),
    ...(editor.getValue().match(/[a-z_]\w+/gi) ?? []),
  ];
  const list = [...new Set(words)].filter(
    (word) => word !== typed && word.toLowerCase().startsWith(typed.toLowerCase()),
  );
  return { list, from: { line: to.line, ch: to.ch - typed.length }, to };
}

/** The selection, or else everything. It is padded, so that the places in errors are those of the editor. */
export function scriptOf(editor: CodeMirror.Editor): string {
  if (!editor.somethingSelected()) return editor.getValue();
  const { line, ch } = editor.getCursor("from");
  return "\n".repeat(line) + " ".repeat(ch) + editor.getSelection();
}

interface Props {
  editor: MutableRefObject<CodeMirror.Editor | undefined>;
  tables: string[];
  /** The place that it names is marked. */
  error?: string;
  run(): void;
}

export function Editor(props: Props) {
  const holder = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  useEffect(() => {
    const run = () => latest.current.run();
    const editor: CodeMirror.Editor = CodeMirror(holder.current as HTMLElement, {
      value: sessionStorage.getItem(DRAFT_KEY) ?? EXAMPLE,
      mode: MODE,
      theme: "millrace",
      lineNumbers: true,
      lineWrapping: true,
      matchBrackets: true,
      autofocus: true,
      screenReaderLabel: "SQL",
      extraKeys: {
        "Ctrl-Enter": run,
        "Cmd-Enter": run,
        "Ctrl-/": "toggleComment",
        "Ctrl-Space": () => editor.showHint({ hint: () => complete(editor, latest.current.tables) }),
        Tab: false,
        "Shift-Tab": false,
      },
    });
    editor.on("change", () => sessionStorage.setItem(DRAFT_KEY, editor.getValue()));
    props.editor.current = editor;
    const observer = new ResizeObserver(() => editor.refresh());
    observer.observe(holder.current as Element);
    return () => observer.disconnect();
  }, []);

  useEffect(() => {
    const editor = props.editor.current;
    const place = /^line (\d+), column (\d+)/.exec(props.error ?? "");
    if (!editor || !place) return undefined;
    const { anchor, head } = editor.findWordAt({ line: Number(place[1]) - 1, ch: Number(place[2]) - 1 });
    const mark = editor.markText(anchor, head, { className: "mistake" });
    editor.scrollIntoView(anchor, 40);
    return () => mark.clear();
  }, [props.error]);
  return <div className="editor" ref={holder} />;
}

export function HighlightedSql({ sql }: { sql: string }) {
  const spans: JSX.Element[] = [];
  CodeMirror.runMode(sql, MODE, (text, style) =>
    spans.push(
      <span key={spans.length} className={style ? `cm-${style}` : ""}>
        {text}
      </span>,
    ),
  );
  return <pre className="cm-s-millrace">{spans}</pre>;
}
