import { quoteName } from "../format";
import { ask } from "./client";

export interface CatalogEntry {
  database: string;
  name: string;
  isView: boolean;
}

export const pathOf = (entry: CatalogEntry): string => `${quoteName(entry.database)}.${quoteName(entry.name)}`;

export async function listCatalog(): Promise<CatalogEntry[]> {
  const databases = (await ask("SHOW DATABASES"))[0].rows.map(([name]) => name ?? "");
  const lists = await ask(databases.map((name) => `USE ${quoteName(name)}; SHOW TABLES; SHOW VIEWS;`).join("\n"));
  return databases.flatMap((database, index) => {
    const [tables, views] = [1, 2].map((offset) => lists[3 * index + offset].rows.map(([name]) => name ?? ""));
    return [...new Set([...tables, ...views])].map((name) => ({ database, name, isView: views.includes(name) }));
  });
}
