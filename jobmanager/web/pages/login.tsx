import { type FormEvent, useState } from "react";

import { logIn } from "../api/client";
import { messageOf, sentence } from "../format";
import { Notice } from "../parts/basics";
import { Icon } from "../parts/icon";

export function LoginPage({ linkError }: { linkError: string }) {
  const [error, setError] = useState("");
  const submit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    logIn(String(new FormData(event.currentTarget).get("token")).trim()).catch((failure) =>
      setError(messageOf(failure)),
    );
  };
  return (
    <form className="card login" onSubmit={submit}>
      <div className="brand">
        <Icon name="waves" />
        Millrace
      </div>
      <label>
        Cluster token
        <input name="token" type="password" autoComplete="current-password" required autoFocus />
      </label>
      {(error || linkError) && <Notice kind="error">{sentence(error || linkError)}</Notice>}
      <button className="primary">Sign in</button>
      <p className="muted">
        The token is <code>MILLRACE_TOKEN</code>, or else in the JobManager's token file, by default{" "}
        <code>~/.local/state/millrace/token</code>.
      </p>
    </form>
  );
}
