const PATHS = {
  waves: "M4 9q4-4 8 0t8 0M4 15q4-4 8 0t8 0",
  jobs: "M3 12h4l3-7 4 14 3-7h4",
  sql: "M5 7l5 5-5 5M13 17h6",
  table: "M4 5h16v14H4zM4 10h16M10 10v9",
  plug: "M9 3v5M15 3v5M6 8h12v3a6 6 0 0 1-12 0zM12 17v4",
  server: "M4 4h16v7H4zM4 13h16v7H4zM8 7.5h.01M8 16.5h.01",
  leave: "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  play: "M7 5l12 7-12 7z",
  stop: "M6 6h12v12H6z",
  warning: "M12 4l9 16H3zM12 10v4M12 17h.01",
  info: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 11v5M12 8h.01",
  check: "M5 13l4 4L19 7",
  close: "M6 6l12 12M18 6L6 18",
  plus: "M12 5v14M5 12h14",
  minus: "M5 12h14",
  fit: "M4 9V4h5M20 9V4h-5M4 15v5h5M20 15v5h-5",
  clock: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7v5l3 2",
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg className="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
