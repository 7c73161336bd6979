// What every picture shares.
"use strict";

const byId = (id) => document.getElementById(id);
const FIGURES = JSON.parse(byId("figures").textContent);
const COLOURS = { line: "#0072B2", accent: "#D55E00", dot: "#8A8F98", ink: "#1c2733", grid: "#e8ecf0" };
const FONT = { family: "system-ui, sans-serif", size: 13, color: COLOURS.ink };
const CONFIG = { displayModeBar: false, showSendToCloud: false, typesetMath: false, scrollZoom: false };
const PRINTED_WIDTH = 295; // pixels: half of a page with margins of an inch
const [ORDINARY, MARKED, IMPLAUSIBLE] = [0, 1, 2]; // FIGURES.marks
const MOST_DOTS = 2500; // of each kind in one picture

// Children are known by their place in the list. A panel's points are those of its group's members, in order.
const MEMBERS = FIGURES.panels.map((_, group) => FIGURES.group.flatMap((own, child) => (own === group ? [child] : [])));

// Plotly reads tags and entities in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const closed = (values) => [...values, ...values.slice(0, 1)];
const element = (tag, properties) => Object.assign(document.createElement(tag), properties);
const thinned = (items) => items.filter((_, place) => place % Math.ceil(items.length / MOST_DOTS) === 0);

function draw(plot, traces, layout) {
  const { clientWidth: width, clientHeight: height } = plot;
  plot.style.setProperty("--print-zoom", PRINTED_WIDTH / width);
  return Plotly.react(plot, traces, { font: FONT, showlegend: false, width, height, ...layout }, CONFIG);
}

// Give a container this many plots, keeping those that it has.
function plotsIn(container, count) {
  while (container.children.length > count) {
    Plotly.purge(container.lastChild);
    container.lastChild.remove();
  }
  while (container.children.length < count) container.append(element("div", { className: "plot", role: "img" }));
  return [...container.children];
}

function flatLayout(xLabel, yLabel, xRange, yRange) {
  const axis = (label, range) => ({
    title: { text: plain(label), standoff: 8 },
    range,
    automargin: true,
    fixedrange: true, // so that a finger scrolls the page
    zeroline: false,
    showline: true,
    linecolor: COLOURS.dot,
    gridcolor: COLOURS.grid,
  });
  return { xaxis: axis(xLabel, xRange), yaxis: axis(yLabel, yRange), dragmode: false, margin: { l: 52, r: 30, t: 12, b: 46 } };
}

function markers(name, points, marker, mode = "markers") {
  const line = { color: COLOURS.ink, width: 1.2 };
  return { name, mode, x: points.map(([x]) => x), y: points.map(([, y]) => y), hoverinfo: "x+y", marker, line };
}

const crowdTraces = (dots, crosses) => [
  markers("others", thinned(dots), { color: COLOURS.dot, size: dots.length > 300 ? 3.5 : 6, opacity: 0.6 }),
  markers("marked", thinned(crosses), {
    symbol: "x-thin",
    size: crosses.length > 300 ? 3.5 : 6,
    opacity: crosses.length > 300 ? 0.55 : 1,
    line: { color: COLOURS.accent, width: 1.4 },
  }),
];
const pickedTrace = (point) => markers("picked", [point], { color: COLOURS.accent, size: 13, line: { color: COLOURS.ink, width: 2 } });

// Slow pictures wait until they are in sight and the controls rest. This returns how to ask for a redraw.
function lazily(part, show) {
  let inSight = false;
  let timer;
  const schedule = () => {
    clearTimeout(timer);
    if (!inSight || part.classList.contains("drawn")) return;
    timer = setTimeout(async () => {
      await show();
      part.classList.add("drawn");
    }, 80);
  };
  new IntersectionObserver((sightings) => {
    inSight = sightings.at(-1).isIntersecting;
    schedule();
  }).observe(part);
  return () => {
    part.classList.remove("drawn");
    schedule();
  };
}

function onNewWidth(redraw) {
  let drawnWidth = document.body.clientWidth;
  addEventListener("resize", () => {
    if (document.body.clientWidth === drawnWidth || matchMedia("print").matches) return;
    drawnWidth = document.body.clientWidth;
    redraw();
  });
}
