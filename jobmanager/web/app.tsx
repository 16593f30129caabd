import "codemirror/lib/codemirror.css";
import "codemirror/addon/hint/show-hint.css";
import "./styles/base.css";
import "./styles/parts.css";
import "./styles/graph.css";
import "./styles/sql.css";

import { useEffect, useState } from "react";
import { createRoot } from "react-dom/client";

import { logIn, logOut, pass } from "./api/client";
import { CatalogPage } from "./pages/catalog";
import { ConnectorsPage } from "./pages/connectors";
import { JobPage } from "./pages/job";
import { JobsPage } from "./pages/jobs";
import { LoginPage } from "./pages/login";
import { SqlPage } from "./pages/sql";
import { WorkersPage } from "./pages/workers";
import { Icon, type IconName } from "./parts/icon";
import { link, route } from "./route";
import { useStore } from "./store";

interface Section {
  path: string;
  title: string;
  icon: IconName;
  show(rest: string[]): JSX.Element;
}

const LOGIN_PREFIX = "login=";

const SECTIONS: Section[] = [
  {
    path: "jobs",
    title: "Jobs",
    icon: "jobs",
    show: ([job]) => (job ? <JobPage key={job} job={job} /> : <JobsPage />),
  },
  { path: "sql", title: "SQL", icon: "sql", show: () => <SqlPage /> },
  {
    path: "catalog",
    title: "Catalog",
    icon: "table",
    show: ([database, name]) => <CatalogPage database={database} name={name} />,
  },
  { path: "connectors", title: "Connectors", icon: "plug", show: ([name]) => <ConnectorsPage name={name} /> },
  { path: "workers", title: "Workers", icon: "server", show: () => <WorkersPage /> },
];

function App() {
  const [first, ...rest] = useStore(route);
  const isLoggedIn = useStore(pass) !== null;
  const [linkError, setLinkError] = useState("");
  const code = first.startsWith(LOGIN_PREFIX) ? first.slice(LOGIN_PREFIX.length) : undefined;
  useEffect(() => {
    if (code === undefined) return;
    logIn(code)
      .catch(() => setLinkError("this login link has been used, or is more than an hour old"))
      .finally(() => location.replace(link("jobs")));
  }, [code]);

  if (code !== undefined) return null;
  if (!isLoggedIn) return <LoginPage linkError={linkError} />;
  const section = SECTIONS.find(({ path }) => path === first) ?? SECTIONS[0];
  return (
    <div className="frame">
      <nav className="sidebar">
        <a className="brand" href={link("jobs")}>
          <Icon name="waves" />
          Millrace
        </a>
        {SECTIONS.map(({ path, title, icon }) => (
          <a key={path} href={link(path)} aria-current={path === section.path}>
            <Icon name={icon} />
            {title}
          </a>
        ))}
        <button className="plain" onClick={logOut}>
          <Icon name="leave" />
          Sign out
        </button>
      </nav>
      <main className="stack">{section.show(rest)}</main>
    </div>
  );
}

createRoot(document.getElementById("app") as Element).render(<App />);
