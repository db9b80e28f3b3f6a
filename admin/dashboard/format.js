// Numbers, times and users' text as the page shows them.

export const sum = (rows, part) => rows.reduce((total, row) => total + part(row), 0);
export const count = (number) => number.toLocaleString("en", { maximumFractionDigits: number < 100 ? 1 : 0 });
export const counted = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;
export const clock = (ms) => new Date(ms).toISOString().slice(11, 19);
export const moment = (ms) => `${new Date(ms).toISOString().slice(0, 10)} ${clock(ms)} UTC`;
export const json = (value) => JSON.stringify(value);

/** Never 0% or 100% unless it is exactly that. */
export function percent(part, whole) {
  if (part === 0 || part === whole) return part === 0 ? "0%" : "100%";
  const share = (100 * part) / whole;
  return share < 0.1 ? "under 0.1%" : `${count(Math.min(share, 99.9))}%`;
}

export function span(ms) {
  if (ms < 1000) return `${Math.max(0, ms)}ms`;
  if (ms < 60e3) return `${Number((ms / 1000).toPrecision(3))}s`;
  const [large, small, size, parts] =
    ms < 3600e3 ? ["m", "s", 1000, 60] : ms < 86400e3 ? ["h", "m", 60e3, 60] : ["d", "h", 3600e3, 24];
  const units = Math.floor(ms / size);
  return `${Math.floor(units / parts)}${large}${units % parts ? (units % parts) + small : ""}`;
}

export function size(bytes) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(1, bytes)) / 3));
  return `${count(bytes / 1000 ** power)} ${["B", "kB", "MB", "GB", "TB"][power]}`;
}

/** Spells out the characters that would vanish, or turn the text around them round. */
export const visible = (text) =>
  text.replace(/[\p{Cc}\p{Bidi_Control}]/gu, (one) => `\\u${one.charCodeAt(0).toString(16).padStart(4, "0")}`);

export function whom({ owner, contact, source }) {
  const names = { source: `the owner of ${source}`, publisher: `the publisher of ${source}` };
  return (names[owner] || "whoever runs tidegate") + (contact ? `: ${contact}` : "");
}
