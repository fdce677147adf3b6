const config = {
  responsive: true,
  displaylogo: false,
  showSendToCloud: false,
  modeBarButtons: [["toImage", "resetScale2d"]],
};
// Dragging to zoom would catch a finger that means to scroll.
const touch = matchMedia("(pointer: coarse)").matches;

(async () => {
  for (const chart of document.querySelectorAll(".chart")) {
    const { data, layout } = JSON.parse(chart.nextElementSibling.textContent);
    if (touch) layout.dragmode = false;
    await Plotly.newPlot(chart, data, layout, touch ? { ...config, displayModeBar: false } : config);
    // Let the browser paint and scroll between charts.
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "true";
})();
