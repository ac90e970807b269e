// Sorts and filters tables, and stacks those that are too wide for a phone.
const EPISODE_LIST = /^\d+(-\d+)?([\s,]+\d+(-\d+)?)*[\s,-]*$/;

function sortValue(cell) {
  const text = cell.textContent;
  if (text === "–") return null;
  const number = Number(text.replace(/[,%]/g, "").replaceAll("−", "-"));
  return cell.classList.contains("number") && !Number.isNaN(number) ? number : text;
}

function sortOnClick(heading, body) {
  heading.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    const compare = (a, b) => (typeof a === "number" ? a - b : a.localeCompare(b));
    // Empty cells go last in both directions.
    const order = ([a], [b]) => (a === null || b === null ? (a === null) - (b === null) : direction * compare(a, b));
    const rows = [...body.rows].map((row) => [sortValue(row.cells[heading.cellIndex]), row]);
    body.append(...rows.sort(order).map(([, row]) => row));
    for (const other of heading.parentElement.cells) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
  });
}

// In a table of episodes, "7" and "3-5, 9" mean those episodes. Any other words must all occur in the row.
function rowTest(query, ofEpisodes) {
  if (ofEpisodes && EPISODE_LIST.test(query)) {
    const ranges = query.match(/\d+(-\d+)?/g).map((range) => range.split("-").map(Number));
    return (row) => ranges.some(([first, last = first]) => first <= sortValue(row.cells[0]) && sortValue(row.cells[0]) <= last);
  }
  const plain = (text) => text.toLowerCase().replaceAll("_", " ");
  const words = plain(query).split(/\s+/);
  return (row) => {
    const text = plain([...row.cells].map((cell) => cell.textContent).join(" "));
    return words.every((word) => text.includes(word));
  };
}

// A stacked row is a card, in which each cell carries its heading.
function labelCells(table) {
  let headings = [];
  for (const row of table.rows) {
    if (row.querySelector("td")) [...row.cells].forEach((cell, at) => (cell.dataset.label = headings[at] ?? ""));
    else headings = [...row.cells].map((cell) => cell.textContent);
  }
}

for (const listing of document.querySelectorAll(".listing")) {
  const body = listing.querySelector("tbody");
  for (const heading of listing.querySelectorAll("th")) sortOnClick(heading, body);
  const [filter, only] = ["search", "checkbox"].map((type) => listing.querySelector(`input[type=${type}]`));
  listing.addEventListener("input", () => {
    const passes = rowTest(filter?.value.trim() ?? "", filter && "episodes" in filter.dataset);
    for (const row of body.rows) row.hidden = !passes(row) || Boolean(only?.checked && !("only" in row.dataset));
    const shown = [...body.rows].filter((row) => !row.hidden).length;
    if (filter) filter.previousElementSibling.textContent = filter.value || only?.checked ? `${shown} of ${body.rows.length}` : "";
  });
}

for (const holder of document.querySelectorAll(".scroll")) {
  if (holder.classList.contains("tall")) {
    const more = Object.assign(document.createElement("button"), { className: "more", textContent: "Show all rows" });
    more.addEventListener("click", () => holder.classList.remove("tall"));
    holder.append(more);
  }
  onWidth(holder.parentElement, () => {
    holder.classList.remove("stacked");
    if (!matchMedia("(max-width: 48rem)").matches || holder.scrollWidth <= holder.clientWidth) return;
    labelCells(holder.querySelector("table"));
    holder.classList.add("stacked");
  });
}
