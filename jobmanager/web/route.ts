import { Store } from "./store";

function current(): string[] {
  const parts = location.hash.replace(/^#\/?/, "").split("/");
  try {
    return parts.map(decodeURIComponent);
  } catch {
    return parts;
  }
}

/** The segments of the URL's fragment: #/jobs/ID is ["jobs", ID]. */
export const route = new Store(current());
window.addEventListener("hashchange", () => route.set(current()));

export function link(...parts: string[]): string {
  return "#/" + parts.map(encodeURIComponent).join("/");
}
