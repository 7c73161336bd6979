// The flat pictures. Each function takes what is chosen: { group, pair, view, child }.
"use strict";

const FIGURES = JSON.parse(document.getElementById("figures").textContent);
const AXIS_LABELS = [FIGURES.ageLabel, ...FIGURES.labels]; // in the order of a child's values
const COLOURS = { line: "#0072B2", accent: "#D55E00", dot: "#8A8F98", ink: "#1c2733", grid: "#e8ecf0" };
const FONT = { family: "system-ui, sans-serif", size: 13, color: COLOURS.ink };
const CONFIG = { displayModeBar: false, showSendToCloud: false, typesetMath: false, scrollZoom: false };
const PRINTED_WIDTH = 335; // pixels: half of a page

// Plotly reads tags and entities in its labels.
const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
const closed = (values) => [...values, ...values.slice(0, 1)];

function draw(element, traces, layout) {
  const { clientWidth: width, clientHeight: height } = element;
  element.style.setProperty("--print-zoom", PRINTED_WIDTH / width);
  return Plotly.react(element, traces, { font: FONT, showlegend: false, width, height, ...layout }, CONFIG);
}

function flatLayout(across, up) {
  const axis = (place) => ({
    title: { text: plain(AXIS_LABELS[place]), standoff: 8 },
    automargin: true,
    fixedrange: true, // so that a finger scrolls the page
    zeroline: false,
    showline: true,
    linecolor: COLOURS.dot,
    gridcolor: COLOURS.grid,
  });
  return { xaxis: axis(across), yaxis: axis(up), dragmode: false, margin: { l: 52, r: 26, t: 12, b: 46 } };
}

// The group's children who pass `wanted`, and the picked one on top.
function childTraces({ group, child }, across, up, wanted = () => true) {
  const shown = (children) => children.filter((one) => one.group === group && !one.implausible && wanted(one));
  const trace = (name, children, marker) => ({
    name,
    mode: "markers",
    x: children.map((one) => one.values[across]),
    y: children.map((one) => one.values[up]),
    text: children.map((one) => plain(one.name ?? "")),
    hoverinfo: "text+x+y",
    marker,
  });
  const dots = shown(FIGURES.dots);
  return [
    trace("not flagged", dots, { color: COLOURS.dot, size: dots.length > 300 ? 3.5 : 6, opacity: 0.6 }),
    trace("flagged", shown(FIGURES.flagged), { symbol: "x-thin", size: 6, line: { color: COLOURS.accent, width: 1.6 } }),
    trace("picked", child ? [child] : [], { color: COLOURS.accent, size: 14, line: { color: COLOURS.ink, width: 2 } }),
  ];
}

function drawEnvelope(element, chosen, isOfThisAge) {
  const [across, up] = FIGURES.pairs[chosen.pair];
  const [[left, right], [bottom, top]] = [chosen.view.box[across], chosen.view.box[up]];
  const outline = (name, [x, y], style) => ({
    name,
    mode: "lines+markers",
    marker: { opacity: 0 }, // Plotly leaves a margin only round markers
    x: closed(x),
    y: closed(y),
    hoverinfo: "skip",
    ...style,
  });
  const envelopes = chosen.view.outlines.map((pairs, rank) =>
    outline(rank ? "inner" : "outer", pairs[chosen.pair], {
      fill: "toself",
      fillcolor: `rgba(0, 114, 178, ${rank ? 0.18 : 0.1})`,
      line: { color: COLOURS.line, width: rank ? 1 : 2.2 },
    }),
  );
  const box = outline("box", [[left, right, right, left], [bottom, bottom, top, top]], {
    line: { color: COLOURS.dot, width: 1.2, dash: "4px,3px" },
  });
  const children = childTraces(chosen, across + 1, up + 1, isOfThisAge);
  draw(element, [...envelopes, box, ...children], flatLayout(across + 1, up + 1));
}

function drawCurves(element, chosen, { across, up, x, y }) {
  const lines = y.map((values, rank) => ({
    name: `centile ${Math.round(100 * FIGURES.centiles[rank])}`,
    mode: "lines",
    x,
    y: values,
    hoverinfo: "name+x+y",
    line: { color: COLOURS.line, width: FIGURES.centiles[rank] === 0.5 ? 2.2 : 1 },
  }));
  const [dots, ...marks] = childTraces(chosen, across, up);
  const traces = [dots, ...lines, ...marks];
  draw(element, traces, { ...flatLayout(across, up), annotations: endLabels(element, traces, x.at(-1), y) });
}

// Name each curve at its right end, moving names that would overlap away from the median's.
function endLabels(element, traces, end, curves) {
  const heights = traces.flatMap((trace) => trace.y).filter((value) => value !== null);
  const room = ((Math.max(...heights) - Math.min(...heights)) * 12) / (element.clientHeight - 80);
  const places = curves.map((values) => values.at(-1));
  const middle = FIGURES.centiles.indexOf(0.5);
  for (let rank = middle + 1; rank < places.length; rank++) places[rank] = Math.max(places[rank], places[rank - 1] + room);
  for (let rank = middle - 1; rank >= 0; rank--) places[rank] = Math.min(places[rank], places[rank + 1] - room);
  return places.map((place, rank) => ({
    x: end,
    y: place,
    text: String(Math.round(100 * FIGURES.centiles[rank])),
    xanchor: "left",
    showarrow: false,
    font: { size: 11, color: COLOURS.line },
  }));
}
