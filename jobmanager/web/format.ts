const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number | string): string => whole.format(Number(value));
export const compact = (value: number): string => short.format(value);
export const percent = (share: number): string => `${Math.round(share * 100)}%`;
export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);
export const fullSentence = (text: string): string => sentence(text) + (/[.?]$/.test(text) ? "" : ".");

export function counted(value: number, noun: string): string {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

export function rate(perSecond: number | undefined): string {
  return perSecond === undefined
    ? ""
    : `${compact(perSecond < 10 ? Math.round(perSecond * 10) / 10 : Math.round(perSecond))}/s`;
}

export function bytes(size: number | string): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(Number(size), 1)) / 10), units.length - 1);
  const scaled = Number(size) / 1024 ** power;
  return `${Number(scaled.toFixed(power === 0 || scaled >= 100 ? 0 : 1))} ${units[power]}`;
}

export function duration(millis: number): string {
  const seconds = Math.floor(millis / 1000);
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (seconds < 1) return `${Math.max(Math.round(millis), 0)} ms`;
  if (seconds < 10) return `${(millis / 1000).toFixed(1)} s`;
  if (minutes < 1) return `${seconds} s`;
  if (hours < 1) return `${minutes} min ${seconds % 60} s`;
  return hours < 24 ? `${hours} h ${minutes % 60} min` : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** In the browser's time zone. Swedish dates are ISO 8601's. */
export const dateTime = (millis: number | string): string => new Date(Number(millis)).toLocaleString("sv");
export const timeOfDay = (millis: number): string => new Date(millis).toLocaleTimeString("sv");

/** Today's time of day, or else the date. */
export function moment(millis: number): string {
  const [date, time] = dateTime(millis).split(" ");
  return dateTime(Date.now()).startsWith(date) ? time : date;
}

/** In UTC, in which a TIMESTAMP column's values and its watermark read the same. */
export function watermark(millis: string | undefined): string {
  if (millis === undefined) return "";
  const date = new Date(Number(millis));
  return Number.isNaN(date.getTime()) ? "end of input" : date.toISOString().replace("T", " ").slice(0, -5);
}

export const quoteName = (name: string): string => "`" + name.replaceAll("`", "``") + "`";
export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
