import { call } from "../api/client";
import { useLoaded } from "../api/polling";
import type { Connector } from "../api/types";
import { Card, type Column, Page, Table } from "../parts/basics";
import { Browser } from "../parts/browser";
import { link } from "../route";

const COLUMNS: Column<Connector["options"][number]>[] = [
  {
    title: "Option",
    cell: (option) => (
      <div className="option">
        <code className="strong">{option.name}</code>
        <small>{option.type}</small>
      </div>
    ),
  },
  {
    title: "Meaning",
    kind: "wide",
    cell: (option) => (
      <>
        {option.description} {option.required && <span className="tag">required</span>}
        {option.default !== null && (
          <small>
            By default <code>'{option.default}'</code>
          </small>
        )}
      </>
    ),
  },
];

export function ConnectorsPage({ name }: { name?: string }) {
  const { value, error } = useLoaded("connectors", () => call<{ connectors: Connector[] }>("GET", "connectors"));
  const connectors = value?.connectors ?? [];
  const choices = connectors.map((connector) => ({
    href: link("connectors", connector.name),
    name: connector.name,
    remark: connector.kind,
    keywords: connector.options.map((option) => option.name).join(" "),
  }));
  const index = Math.max(
    connectors.findIndex((connector) => connector.name === name),
    0,
  );
  const chosen = connectors[index];
  return (
    <Page title="Connectors" error={error}>
      {chosen && (
        <Browser choices={choices} chosen={choices[index]}>
          <Card title={chosen.name} actions={<span className="tag">{chosen.kind}</span>}>
            <p className="prose">{chosen.description}</p>
            <Table items={chosen.options} columns={COLUMNS} empty="It has no options." />
          </Card>
        </Browser>
      )}
    </Page>
  );
}
