import { useEffect, useState } from "react";

import { messageOf } from "../format";
import { call } from "./client";

const POLL_MS = 1000;

export interface Loaded<T> {
  /** The last good one, also beside an error. */
  value?: T;
  error?: string;
}

/** Loads again when `key` changes and, with `polls`, every second while the tab is visible. */
export function useLoaded<T>(key: string, load: () => Promise<T>, polls = false): Loaded<T> {
  const [state, setState] = useState<Loaded<T> & { key: string }>({ key });
  useEffect(() => {
    let isCurrent = true;
    let timer: number | undefined;
    const refresh = async (isFirst: boolean) => {
      const startedAt = performance.now();
      try {
        const value = isFirst || !document.hidden ? await load() : undefined;
        if (isCurrent && value !== undefined) setState({ key, value });
      } catch (error) {
        if (isCurrent)
          setState((old) => ({ key, value: old.key === key ? old.value : undefined, error: messageOf(error) }));
      }
      if (isCurrent && polls) timer = window.setTimeout(refresh, POLL_MS - (performance.now() - startedAt), false);
    };
    void refresh(true);
    return () => {
      isCurrent = false;
      clearTimeout(timer);
    };
  }, [key]);
  return state.key === key ? state : {};
}

export function usePolled<T>(path: string): Loaded<T> {
  return useLoaded(path, () => call<T>("GET", path), true);
}
