// Draws the charts of a report with uPlot. They share their axis of time, their cursor and their zoom.
(() => {
  const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(name);
  const LINES = ["#2a7fd4", "#e08a1e", "#b0479c", "#1f9e89", "#7b68ee", "#8c9a2b", "#a0674b", "#708090"];
  const digits = (number) => Number(number.toPrecision(3)).toLocaleString("en");
  const scaled = (units) => (number) => {
    let unit = 0;
    for (; number >= 999.5 && unit + 1 < units.length; unit++) number /= 1000;
    return digits(number) + units[unit];
  };
  const count = scaled(["", "k", "M", "G"]);
  const PRINT = {
    count,
    bytes: scaled([" B", " kB", " MB", " GB", " TB"]),
    percent: (percent) => digits(percent) + "%",
    ms: (ms) => (ms ? scaled(["µs", "ms", "s"])(ms * 1000) : "0"),
  };
  const time = (seconds) => {
    const parts = [[Math.floor(seconds / 3600), "h"], [Math.floor(seconds / 60) % 60, "m"], [Number((seconds % 60).toFixed(3)), "s"]];
    return parts.filter(([part]) => part).map((part) => part.join("")).join(" ") || "0";
  };
  const STEPS = [0.001, 0.005, 0.02, 0.1, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 86400, 604800];

  const drawMarks = (marks) => (plot) => {
    const { ctx, bbox } = plot;
    const pixel = devicePixelRatio;
    let free = -Infinity;
    ctx.save();
    ctx.font = `${11 * pixel}px system-ui, sans-serif`;
    ctx.textAlign = "center";
    ctx.textBaseline = "bottom";
    ctx.lineWidth = pixel;
    ctx.setLineDash([4 * pixel, 3 * pixel]);
    marks.forEach((mark, index) => {
      const x = plot.valToPos(mark.seconds, "x", true);
      if (x < bbox.left || x > bbox.left + bbox.width + 1) return;
      ctx.strokeStyle = ctx.fillStyle = colour(mark.warning ? "--bad" : "--quiet");
      ctx.beginPath();
      ctx.moveTo(x, bbox.top);
      ctx.lineTo(x, bbox.top + bbox.height);
      ctx.stroke();
      if (x >= free) {
        ctx.fillText(index + 1, x, bbox.top - pixel);
        free = x + 16 * pixel;
      }
    });
    ctx.restore();
  };

  // The bands of a heat map grow tenfold in eight steps.
  const BAND = 10 ** (1 / 8);
  const drawHeat = (cells) => (plot) => {
    const { ctx, bbox } = plot;
    ctx.save();
    ctx.beginPath();
    ctx.rect(bbox.left, bbox.top, bbox.width, bbox.height);
    ctx.clip();
    ctx.fillStyle = LINES[0];
    for (const [from, to, ms, shade] of cells) {
      const [left, right] = [from, to].map((second) => Math.round(plot.valToPos(second, "x", true)));
      const [top, bottom] = [ms, ms / BAND].map((value) => Math.round(plot.valToPos(value, "y", true)));
      ctx.globalAlpha = 0.08 + 0.92 * shade;
      ctx.fillRect(left, top, Math.max(right - left, 1), bottom - top);
    }
    ctx.restore();
  };

  const drawAll = (holder, { seconds, end, charts, marks, heat = [] }) => {
    const rule = { stroke: () => colour("--rule"), width: 1 };
    const axis = { stroke: () => colour("--quiet"), grid: rule, ticks: rule };
    // A machine has the same colour in every chart.
    const machines = [...new Set(charts.slice(4).flatMap((chart) => chart.series.map((one) => one.label)))];
    const isWhole = (min, max) => min <= seconds[0] && max >= seconds.at(-1);
    const draw = ({ title, unit, series, y = { range: (_, __, max) => [0, (max || 1) * 1.08] }, under = [] }) => {
      const line = ({ label }, index) => ({
        label,
        stroke: () => (label === "failed" ? colour("--bad") : LINES[(machines.includes(label) ? machines.indexOf(label) : index) % LINES.length]),
        width: 1.5,
        points: { show: seconds.length <= 30, size: 4 },
        value: (_, value) => (value == null ? "" : PRINT[unit](value)),
      });
      const options = {
        title,
        width: holder.clientWidth,
        height: 160,
        padding: [16, 24, 0, 0],
        cursor: { y: false, sync: { key: "time" } },
        legend: { show: under.length === 0 },
        scales: { x: { time: false, range: (_, min, max) => (isWhole(min, max) ? [0, end] : [min, max]) }, y },
        axes: [
          { ...axis, size: 28, space: 70, incrs: STEPS, values: (_, ticks) => ticks.map(time) },
          { ...axis, size: 64, space: 26, values: (_, ticks) => ticks.map((tick) => (tick == null ? "" : PRINT[unit](tick))) },
        ],
        series: [{ label: " ", value: (_, value) => (value == null ? "" : time(value)) }, ...series.map(line)],
        hooks: { draw: [...under, drawMarks(marks)] },
      };
      return new uPlot(options, [seconds, ...series.map((one) => one.values)], holder);
    };
    const bands = [...new Set(heat.map((cell) => cell[2]))];
    const heatMap = {
      title: "Requests by latency",
      unit: "ms",
      series: [{ label: "requests", values: seconds.map(() => null) }],
      y: { distr: 3, range: () => [10 ** Math.floor(Math.log10(Math.min(...bands) / BAND)), 10 ** Math.ceil(Math.log10(Math.max(...bands)))] },
      under: [drawHeat(heat)],
    };
    return [...charts.slice(0, 2), ...(bands.length ? [heatMap] : []), ...charts.slice(2)].map(draw);
  };

  for (const holder of document.querySelectorAll("[data-charts]")) {
    const data = JSON.parse(holder.dataset.charts);
    let plots = [];
    const show = (choice) => {
      plots.forEach((plot) => plot.destroy());
      plots = drawAll(holder, { ...data, ...choice });
    };
    holder.replaceChildren();
    if (data.choices) {
      const select = document.createElement("select");
      select.ariaLabel = "The part to show";
      select.append(...data.choices.map(({ label }) => new Option(label)));
      select.addEventListener("change", () => show(data.choices[select.selectedIndex]));
      holder.append(select);
    }
    show(data.choices?.[0]);
    addEventListener("resize", () => plots.forEach((plot) => plot.setSize({ width: holder.clientWidth, height: plot.height })));
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => plots.forEach((plot) => plot.redraw()));
  }
})();
