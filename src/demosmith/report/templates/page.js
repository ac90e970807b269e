for (const holder of document.querySelectorAll("[data-chart]")) {
  const { data, layout } = charts[holder.dataset.chart];
  holder.style.height = `${layout.height}px`;
  Plotly.newPlot(holder, data, layout, { responsive: true, displayModeBar: false });
}
