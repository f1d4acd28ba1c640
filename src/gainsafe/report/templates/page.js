// Draws one chart at a time, so that the top of a long page can be read while the rest is drawn.
(async () => {
  const config = { responsive: true, displaylogo: false, modeBarButtonsToRemove: ["lasso2d", "select2d"] };
  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
    await Plotly.newPlot(chart, data, layout, config).catch(console.error);
    await new Promise((next) => setTimeout(next));
  }
  document.body.dataset.drawn = "yes";
})();
