import { type FormEvent, type ReactNode, useEffect, useRef, useState } from "react";

import { messageOf, sentence } from "../format";
import { Notice } from "./basics";

interface Props {
  title: string;
  verb: string;
  isDangerous?: boolean;
  act(form: FormData): Promise<void>;
  close(): void;
  children: ReactNode;
}

/** Asks before it acts, and stays open with the error if that fails. */
export function Dialog({ title, verb, isDangerous, act, close, children }: Props) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [isBusy, setBusy] = useState(false);
  const [error, setError] = useState("");
  useEffect(() => dialog.current?.showModal(), []);

  const submit = (event: FormEvent<HTMLFormElement>) => {
    event.preventDefault();
    setBusy(true);
    setError("");
    act(new FormData(event.currentTarget))
      .then(close, (failure) => setError(messageOf(failure)))
      .finally(() => setBusy(false));
  };
  return (
    <dialog ref={dialog} onClose={close} aria-label={title}>
      <form onSubmit={submit}>
        <h2>{title}</h2>
        {children}
        {error && <Notice kind="error">{sentence(error)}</Notice>}
        <div className="actions">
          <button type="button" onClick={close}>
            Close
          </button>
          <button className={isDangerous ? "danger solid" : "primary"} disabled={isBusy}>
            {isBusy ? "Working…" : verb}
          </button>
        </div>
      </form>
    </dialog>
  );
}
