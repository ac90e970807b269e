// Small helpers for the page and the server. Text is only ever appended as text, never parsed.

export const byId = (id) => document.getElementById(id);

export function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null && child !== false));
  return made;
}

export const badge = (kind, text) => element("span", { className: `badge ${kind}` }, text);
export const percent = (share) => `${100 * share}%`;
export const figure = (value) => String(Number(value.toPrecision(3)));

/** A stretch from one share of its parent's width to another. */
export function stretch(className, from, to) {
  const made = element("i", { className });
  made.style.left = percent(from);
  if (to != null) made.style.width = percent(to - from);
  return made;
}

let hiding;
export function toast(text) {
  Object.assign(byId("toast"), { textContent: text, hidden: false });
  clearTimeout(hiding);
  hiding = setTimeout(() => (byId("toast").hidden = true), 5000);
}

export async function request(address, body) {
  const options = body && { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
  const response = await fetch(address, options).catch(() => {
    throw new Error("The server does not answer. Start `demosmith review` again, and open its new address.");
  });
  if (response.ok) return response.json();
  const text = await response.text();
  throw new Error(text.startsWith("{") ? JSON.parse(text).error : text);
}
