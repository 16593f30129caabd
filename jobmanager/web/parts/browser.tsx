import { type ReactNode, useState } from "react";

export interface Choice {
  href: string;
  name: string;
  remark: string;
  /** What the filter searches besides the name. */
  keywords?: string;
}

/** A list that can be filtered, beside the chosen item. */
export function Browser({ choices, chosen, children }: { choices: Choice[]; chosen?: Choice; children: ReactNode }) {
  const [filter, setFilter] = useState("");
  const shown = choices.filter(({ name, keywords }) =>
    `${name} ${keywords ?? ""}`.toLowerCase().includes(filter.toLowerCase()),
  );
  return (
    <div className="browser">
      <nav className="card">
        <input
          type="search"
          placeholder="Filter"
          aria-label="Filter"
          onChange={(event) => setFilter(event.target.value)}
        />
        {shown.map((choice) => (
          <a key={choice.href} href={choice.href} aria-current={choice === chosen}>
            <span className="one-line">{choice.name}</span>
            <small className="one-line">{choice.remark}</small>
          </a>
        ))}
      </nav>
      <div className="stack">{children}</div>
    </div>
  );
}
