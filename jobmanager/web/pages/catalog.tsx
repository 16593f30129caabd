import { type CatalogEntry, listCatalog, pathOf } from "../api/catalog";
import { ask } from "../api/client";
import { useLoaded } from "../api/polling";
import type { Row } from "../api/types";
import { sentence } from "../format";
import { Card, Empty, Notice, Page, Table } from "../parts/basics";
import { Browser } from "../parts/browser";
import { Icon } from "../parts/icon";
import { link } from "../route";
import { HighlightedSql } from "../sql/editor";
import { runSql } from "../sql/session";

function Definition({ entry }: { entry: CatalogEntry }) {
  const path = pathOf(entry);
  const { value, error } = useLoaded(path, () =>
    ask(`DESCRIBE ${path}; SHOW CREATE ${entry.isView ? "VIEW" : "TABLE"} ${path}`),
  );
  if (!value) return error ? <Notice kind="error">{sentence(error)}</Notice> : null;
  const [description, creation] = value;
  const columns = description.statement.columns
    .map(({ name }, index) => ({
      title: sentence(name),
      cell: (row: Row) => <code className={index === 0 ? "strong" : ""}>{row[index]}</code>,
    }))
    .filter((_, index) => description.rows.some((row) => row[index]));
  const preview = () => {
    location.hash = link("sql");
    void runSql(`SELECT * FROM ${path} LIMIT 100`, false);
  };
  return (
    <>
      <Card
        title={entry.name}
        actions={
          <button onClick={preview}>
            <Icon name="play" />
            Show 100 rows
          </button>
        }
      >
        <Table items={description.rows} columns={columns} />
      </Card>
      <Card title="Definition">
        <HighlightedSql sql={creation.rows[0][0] ?? ""} />
      </Card>
    </>
  );
}

export function CatalogPage({ database, name }: { database?: string; name?: string }) {
  const { value: entries, error } = useLoaded("catalog", listCatalog);
  const choices = (entries ?? []).map((entry) => ({
    href: link("catalog", entry.database, entry.name),
    name: entry.name,
    remark: `${entry.isView ? "view" : "table"} in ${entry.database}`,
  }));
  const index = Math.max(entries?.findIndex((entry) => entry.database === database && entry.name === name) ?? 0, 0);
  return (
    <Page title="Catalog" error={error}>
      {entries?.length === 0 && (
        <Card>
          <Empty>
            There is no table yet. <a href={link("sql")}>Create one with SQL.</a>
          </Empty>
        </Card>
      )}
      {entries?.[index] && (
        <Browser choices={choices} chosen={choices[index]}>
          <Definition entry={entries[index]} />
        </Browser>
      )}
    </Page>
  );
}
