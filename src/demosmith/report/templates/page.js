for (const holder of document.querySelectorAll("[data-chart]")) {
  const { data, layout } = charts[holder.dataset.chart];
  holder.style.height = `${layout.height}px`;
  Plotly.newPlot(holder, data, layout, { responsive: true, displayModeBar: false });
}

for (const listing of document.querySelectorAll(".listing")) {
  const body = listing.querySelector("tbody");
  const headings = [...listing.querySelectorAll("th")];
  headings.forEach((heading, column) => heading.addEventListener("click", () => {
    const direction = heading.ariaSort === "ascending" ? -1 : 1;
    const valueOf = (row) => row.cells[column].dataset.value ?? row.cells[column].textContent;
    const compare = heading.classList.contains("number") ? (a, b) => a - b : (a, b) => a.localeCompare(b);
    // Empty cells go last in both directions.
    const order = (a, b) => (a === "") - (b === "") || direction * compare(a, b);
    body.append(...[...body.rows].sort((a, b) => order(valueOf(a), valueOf(b))));
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
  }));

  const filter = listing.querySelector("input");
  filter?.addEventListener("input", () => {
    const plain = (text) => text.toLowerCase().replaceAll("_", " ");
    const words = plain(filter.value).split(/\s+/);
    for (const row of body.rows) {
      const text = plain([...row.cells].map((cell) => cell.textContent).join(" "));
      row.hidden = !words.every((word) => text.includes(word));
    }
    const shown = [...body.rows].filter((row) => !row.hidden).length;
    filter.previousElementSibling.textContent = filter.value ? `${shown} of ${body.rows.length}` : "";
  });
}
