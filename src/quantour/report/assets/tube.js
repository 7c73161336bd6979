// The outer envelopes of all ages, joined into a surface.

const RING_POINTS = 72;
const MOST_RINGS = 60;

function hasWebGL() {
  const context = document.createElement("canvas").getContext("webgl");
  context?.getExtension("WEBGL_lose_context")?.loseContext();
  return Boolean(context);
}

// Points at equal steps round an outline from its rightmost corner, so that neighbouring rings line up.
function ring([x, y]) {
  const start = x.indexOf(Math.max(...x));
  const loops = [x, y].map((values) => closed([...values.slice(start), ...values.slice(0, start)]));
  const spans = loops.map((values) => Math.max(...values) - Math.min(...values) || 1);
  const walked = [0];
  for (let corner = 1; corner < loops[0].length; corner++) {
    const steps = loops.map((values, axis) => (values[corner] - values[corner - 1]) / spans[axis]);
    walked.push(walked.at(-1) + Math.hypot(...steps));
  }
  return loops.map((values) =>
    Array.from({ length: RING_POINTS + 1 }, (_, point) => {
      const distance = walked.at(-1) * (point / RING_POINTS);
      const end = Math.max(1, walked.findIndex((length) => length >= distance));
      const share = (distance - walked[end - 1]) / (walked[end] - walked[end - 1] || 1);
      return values[end - 1] + share * (values[end] - values[end - 1]);
    }),
  );
}

// Runs of stops with no gap in age or empty envelope between them.
function stretches({ stops, gaps }, pair) {
  const runs = [[]];
  for (const stop of stops) {
    const empty = stop.outlines[0][pair][0].length === 0;
    if (empty || gaps.some(([, end]) => Math.abs(end - stop.age) < 1e-9 * Math.abs(end))) runs.push([]);
    if (!empty) runs.at(-1).push(stop);
  }
  const every = Math.ceil(stops.length / MOST_RINGS);
  const thinned = runs.map((run) => run.filter((_, place) => place % every === 0 || place === run.length - 1));
  return thinned.filter((run) => run.length > 1);
}

function surface(stops, pair) {
  const rings = stops.map((stop) => ring(stop.outlines[0][pair]));
  const still = { highlight: false };
  return {
    type: "surface",
    x: stops.map((stop) => Array(RING_POINTS + 1).fill(stop.age)),
    y: rings.map(([across]) => across),
    z: rings.map(([, up]) => up),
    colorscale: [[0, "#8cc4e6"], [1, "#3d94c6"]],
    showscale: false,
    opacity: 0.55,
    hoverinfo: "skip",
    contours: { x: still, y: still, z: still },
  };
}

function camera({ clientWidth, clientHeight }, degrees) {
  const angle = (degrees * Math.PI) / 180;
  const distance = Math.max(2.2, (2.8 * clientHeight) / clientWidth); // a narrow screen would cut the labels
  const eye = { x: -distance * Math.cos(angle), y: -distance * Math.sin(angle), z: 0.25 * distance };
  return { eye, center: { x: 0, y: 0, z: -0.15 } };
}

function drawTube(plot, { group, pair, view }, degrees) {
  const [across, up] = JOINT.pairs[pair].map((place) => place + 1);
  const [y, z] = view.outlines[0][pair].map(closed);
  const marks = { type: "scatter3d", hoverinfo: "skip" };
  const traces = [
    ...stretches(JOINT.groups[group], pair).map((stops) => surface(stops, pair)),
    { ...marks, mode: "lines", x: y.map(() => view.age), y, z, line: { color: COLOURS.ink, width: 5 } },
  ];
  // These labels read tags but not entities; an invisible space keeps a tag as text.
  const axis = (place) => ({
    title: { text: [JOINT.ageLabel, ...JOINT.labels][place].replace(/[<&]/g, "$&\u200b"), font: { size: 12 } },
    tickfont: { size: 11 },
    nticks: 6,
    showspikes: false,
    zeroline: false,
  });
  const scene = { xaxis: axis(0), yaxis: axis(across), zaxis: axis(up), aspectratio: { x: 1.35, y: 1, z: 1 } };
  const layout = { scene: { ...scene, camera: camera(plot, degrees) }, hovermode: false };
  return draw(plot, traces, { ...layout, margin: { l: 0, r: 0, t: 0, b: 0 } });
}
