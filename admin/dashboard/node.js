// Requests to the node, and the addresses of the page's views.

/** Ids may be longer than a double holds, so those keep their digits where the browser can. */
const keepDigits = (_, value, context) =>
  typeof value === "number" && context && /^-?\d{16,}$/.test(context.source) ? JSON.rawJSON(context.source) : value;

export class Refusal extends Error {}

/** Gets `/v1/` and the parts. Throws a Refusal if the node says what is wrong with the question. */
export async function ask(parts, query = {}) {
  // A browser refuses to fetch from an address with a password in it, which the page's own may have.
  const url = new URL(`v1/${parts.map(encodeURIComponent).join("/")}`, location.origin + location.pathname);
  url.search = new URLSearchParams(query);
  const response = await fetch(url, { signal: AbortSignal.timeout(10000) });
  const isOurs = (response.headers.get("Content-Type") || "").includes("json");
  if (!isOurs) throw new Error(`something in front of it answers with status ${response.status}`);
  const body = JSON.parse(await response.text(), keepDigits);
  if (response.ok) return Object.freeze(body);
  throw new ([400, 404].includes(response.status) ? Refusal : Error)(body.error);
}

export function addressOf(view, query = {}) {
  const search = new URLSearchParams(query).toString();
  return `#/${view}${search ? "?" : ""}${search}`;
}

export function currentAddress() {
  const [, view = "", search = ""] = /^#\/([^?]*)\??(.*)$/.exec(location.hash) || [];
  return Object.freeze({ view, query: new URLSearchParams(search) });
}
