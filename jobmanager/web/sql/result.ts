import type { Change, Row, Statement } from "../api/types";

export const SHOWN_ROWS = 1000;
const LARGEST_UPDATING_TABLE = 200_000;

/** What one statement has given so far. */
export class Result {
  readonly notices: string[];
  /** Every change that has come, also those that are no longer kept. */
  changeCount = 0;
  rowCount = 0;
  private changes: Change[] = [];
  /** Of an updating result: each row, as JSON, with the places of its copies. */
  private readonly places = new Map<string, number[]>();
  private freedPlace?: number;

  constructor(readonly statement: Statement) {
    this.notices = [...statement.notices];
  }

  /** A bounded result keeps its first changes, and an endless one its last. */
  add(change: Change): void {
    this.changeCount++;
    this.rowCount += change.op[0] === "+" ? 1 : -1;
    if (!this.statement.bounded || this.changes.length < SHOWN_ROWS) this.changes.push(change);
    if (this.changes.length >= 2 * SHOWN_ROWS) this.changes = this.changes.slice(-SHOWN_ROWS);
    if (this.statement.updates) this.apply(change);
  }

  /** An updated row takes the place of the one that was retracted just before it. */
  private apply({ op, row }: Change): void {
    const key = JSON.stringify(row);
    const places = this.places.get(key) ?? [];
    if (op[0] === "+") places.push((op === "+U" ? this.freedPlace : undefined) ?? this.changeCount);
    this.freedPlace = op[0] === "-" ? places.pop() : undefined;
    if (places.length > 0) this.places.set(key, places);
    else this.places.delete(key);
    if (this.rowCount > LARGEST_UPDATING_TABLE) {
      throw new Error(
        `the result has more than ${LARGEST_UPDATING_TABLE} rows that may still change; add a LIMIT, or use the shell`,
      );
    }
  }

  changelog(): Change[] {
    return this.changes.slice(-SHOWN_ROWS);
  }

  table(): Row[] {
    if (!this.statement.updates) return this.changelog().map(({ row }) => row);
    return [...this.places]
      .flatMap(([key, places]) => places.map((place) => ({ key, place })))
      .sort((a, b) => a.place - b.place)
      .slice(0, SHOWN_ROWS)
      .map(({ key }) => JSON.parse(key));
  }
}
