const MOST_TICKS = 6;
const LEGEND_ROW_PX = 30;
const config = { responsive: true, displayModeBar: false, showSendToCloud: false, showTips: false, doubleClick: "reset" };
// Dragging to zoom would catch a finger that means to scroll.
const touch = matchMedia("(pointer: coarse)").matches;

async function unpackPlotly() {
  const packed = document.getElementById("plotly");
  if (!packed) return;
  const bytes = Uint8Array.from(atob(packed.textContent), (character) => character.charCodeAt(0));
  const text = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).text();
  document.head.append(Object.assign(document.createElement("script"), { textContent: text }));
}

function save(blob, name) {
  const link = Object.assign(document.createElement("a"), { href: URL.createObjectURL(blob), download: name });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

const seriesOf = (trace) => trace.legendgroup ?? trace.name;
const isSame = (one, other) => JSON.stringify(one) === JSON.stringify(other);

class Chart {
  constructor(figure) {
    this.figure = figure;
    this.plot = figure.querySelector(".chart");
    this.title = figure.querySelector("h3").textContent;
    this.fileName = `${figure.dataset.source} ${this.title}`.replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 100);
  }

  async draw() {
    const { data, layout, csv, ticks } = JSON.parse(this.plot.nextElementSibling.textContent);
    const axes = Object.keys(layout).filter((name) => /^[xy]axis/.test(name) && layout[name].range && !layout[name].fixedrange);
    Object.assign(this, { csv, ticks, axes, home: structuredClone(layout) });
    if (touch) layout.dragmode = false;
    layout.legend.maxheight = 2000;
    await Plotly.newPlot(this.plot, data, layout, config);
    await this.makeRoomForLegend();
    this.plot.on("plotly_restyle", () => this.rescale());
    this.plot.on("plotly_relayout", () => this.refresh());
    this.figure.querySelector(".tools").hidden = false;
    for (const tool of this.figure.querySelectorAll("[data-do]")) tool.addEventListener("click", () => this[tool.dataset.do + "Clicked"]());
    const hides = layout.showlegend && layout.legend.itemclick !== false && data.length > 1;
    const hints = [axes.length && !touch && "Drag to zoom.", hides && "Click a name in the legend to hide it."];
    Object.assign(this.figure.querySelector(".hint"), { textContent: hints.filter(Boolean).join(" "), hidden: false });
  }

  // The chart grows by the legend's further rows, which would otherwise be taken from the data.
  async makeRoomForLegend() {
    const more = (this.plot.querySelector(".legend")?.getBoundingClientRect().height ?? 0) - LEGEND_ROW_PX;
    if (more <= 0) return;
    const height = Math.round(this.home.height + more);
    this.plot.style.height = `${height}px`;
    await Plotly.relayout(this.plot, { height });
  }

  get hidden() {
    return [...new Set(this.plot.data.filter((trace) => trace.visible === "legendonly").map(seriesOf))];
  }

  fittedRange(name) {
    const { type, range } = this.home[name];
    const own = this.plot.data.filter((trace) => (trace.yaxis ?? "y") === name.replace("axis", "") && trace.visible !== "legendonly");
    const values = own.flatMap((trace) => trace.y).filter((value) => value !== null && (type !== "log" || value > 0));
    if (!this.hidden.length || !values.length) return [...range];
    const [low, high] = [Math.min, Math.max].map((pick) => values.reduce((a, b) => pick(a, b)));
    return type === "log" ? [Math.log10(low) - 0.14, Math.log10(high) + 0.14] : [-0.03 * (high || 1), 1.06 * (high || 1)];
  }

  rescale() {
    const upright = this.axes.filter((name) => name.startsWith("y"));
    return Plotly.relayout(this.plot, Object.fromEntries(upright.map((name) => [`${name}.range`, this.fittedRange(name)])));
  }

  // Fixed ticks would be zoomed out of sight. Returns the axis's settings for its present range.
  ticksOf(name) {
    const { tickvals, ticktext, type, range: whole } = this.home[name];
    const { range } = this.plot.layout[name];
    if (!tickvals) return {};
    if (isSame(range, whole)) return { tickmode: "array", tickvals, ticktext };
    if (type === "log") return { tickmode: "auto", nticks: MOST_TICKS, tickformat: ",~r" };
    const all = this.ticks[name] ?? tickvals.map((value, at) => [value, ticktext[at]]);
    let shown = all.filter(([value]) => value >= range[0] && value <= range[1]);
    let wider = {};
    if (shown.length < 2) {
      const distance = ([value]) => Math.abs(value - (range[0] + range[1]) / 2);
      shown = [...all].sort((a, b) => distance(a) - distance(b)).slice(0, 2).sort((a, b) => a[0] - b[0]);
      wider = { range: [Math.min(range[0], shown[0][0]), Math.max(range[1], shown.at(-1)[0])] };
    }
    shown = shown.filter((_, at) => at % Math.ceil(shown.length / MOST_TICKS) === 0);
    return { ...wider, tickmode: "array", tickvals: shown.map(([value]) => value), ticktext: shown.map(([, text]) => text) };
  }

  async refresh() {
    const view = new URLSearchParams({ chart: this.figure.id });
    const changes = {};
    for (const name of this.axes) {
      const axis = this.plot.layout[name];
      if (!isSame(axis.range, this.home[name].range)) view.set(name, axis.range.join("~"));
      for (const [key, value] of Object.entries(this.ticksOf(name))) if (!isSame(axis[key], value)) changes[`${name}.${key}`] = value;
    }
    for (const series of this.hidden) view.append("hide", series);
    const isChanged = [...view].length > 1;
    this.figure.querySelector("[data-do=link]").href = `#${isChanged ? view : this.figure.id}`;
    this.figure.querySelector("[data-do=reset]").hidden = !isChanged;
    if (Object.keys(changes).length) await Plotly.relayout(this.plot, changes);
  }

  async show(view) {
    const hide = view.getAll("hide");
    const visible = this.plot.data.map((trace) => (hide.includes(seriesOf(trace)) ? "legendonly" : true));
    await Plotly.restyle(this.plot, { visible });
    const ranges = this.axes.map((name) => {
      const range = view.get(name)?.split("~").map(Number);
      const isRange = range?.length === 2 && range.every(Number.isFinite) && range[0] < range[1];
      return [`${name}.range`, isRange ? range : [...this.home[name].range]];
    });
    await Plotly.relayout(this.plot, Object.fromEntries(ranges));
  }

  resetClicked() {
    this.show(new URLSearchParams());
  }

  linkClicked() {
    // The address bar has the link too, for a browser that does not let a page write to the clipboard.
    navigator.clipboard?.writeText(this.figure.querySelector("[data-do=link]").href).catch(() => {});
  }

  csvClicked() {
    save(new Blob([this.csv], { type: "text/csv" }), `${this.fileName}.csv`);
  }

  async pngClicked() {
    const [scale, width, above, height] = [2, 1000, 64, Math.max(this.plot.offsetHeight, 360)];
    const image = Object.assign(new Image(), { src: await Plotly.toImage(this.plot, { format: "png", width: width - 24, height, scale }) });
    await image.decode();
    const canvas = Object.assign(document.createElement("canvas"), { width: scale * width, height: scale * (above + height) });
    const pen = canvas.getContext("2d");
    pen.scale(scale, scale);
    pen.fillStyle = "white";
    pen.fillRect(0, 0, width, above + height);
    pen.drawImage(image, 12, above, width - 24, height);
    const { fontFamily, color } = getComputedStyle(document.body);
    pen.fillStyle = color;
    for (const [text, font, y] of [[this.title, "600 18px", 28], [`fanbench: ${this.figure.dataset.source}`, "13px", 50]]) {
      pen.font = `${font} ${fontFamily}`;
      pen.fillText(text, 12, y, width - 24);
    }
    canvas.toBlob((blob) => save(blob, `${this.fileName}.png`));
  }
}

(async () => {
  await unpackPlotly();
  const charts = [...document.querySelectorAll("figure:has(.chart)")].map((figure) => new Chart(figure));
  const view = () => new URLSearchParams(location.hash.slice(1));
  const isLinked = ({ figure }) => figure.id === view().get("chart");
  const follow = async () => {
    const chart = charts.find(isLinked);
    await chart?.show(view());
    chart?.figure.scrollIntoView({ block: "nearest" });
  };
  for (const chart of charts.toSorted((one, other) => isLinked(other) - isLinked(one))) {
    await chart.draw();
    if (isLinked(chart)) await follow();
    // Let the browser paint and scroll between charts.
    await new Promise((resume) => setTimeout(resume));
  }
  addEventListener("hashchange", follow);
  document.body.dataset.drawn = "true";
})();
