// Shows the comparison of the two chosen submissions. All pairs were worked out when the page was made.
{
  const holder = document.getElementById("comparison");
  const { tasks, pairs } = JSON.parse(holder.querySelector("script").textContent);
  const [a, b] = holder.querySelectorAll("select");
  const made = (tag, textContent, className = "") => Object.assign(document.createElement(tag), { textContent, className });
  const show = () => {
    const none = a.value === b.value ? "Choose two different submissions." : "These two ran no task in common.";
    const [lines, rows] = pairs[a.value][b.value] ?? [[none], []];
    holder.querySelector("output").replaceChildren(...lines.map((line) => made("p", line)));
    holder.querySelector("table").hidden = !rows.length;
    holder.querySelector("tbody").replaceChildren(...rows.map(([task, figures]) => {
      const row = document.createElement("tr");
      row.append(made("td", tasks[task], "name"), ...figures.split(" ").map((figure) => made("td", figure, "number")));
      return row;
    }));
  };
  holder.addEventListener("input", show);
  show();
}
