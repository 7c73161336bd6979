// The single-measure charts, and the centiles read off them.

const groupMenu = byId("group");
const readingAge = byId("reading-age");

function pointOn({ points: [x, y] }, member) {
  return x[member] === null || member < 0 ? null : [x[member], y[member]];
}

function inMonths(panel) {
  const times12 = (years) => years.map((age) => (age === null ? null : 12 * age));
  return { ...panel, xLabel: "Age (months)", ageUnit: "months", x: times12(panel.x), points: [times12(panel.points[0]), panel.points[1]] };
}

// Draw a panel's curves over `below` and under `above`, within a window of x if one is given.
function drawPanel(plot, panel, below, above, window = [-Infinity, Infinity]) {
  const kept = (values) => values.filter((_, place) => panel.x[place] >= window[0] && panel.x[place] <= window[1]);
  const [x, curves] = [kept(panel.x), panel.y.map(kept)];
  const lines = curves.map((y, rank) => ({
    name: panel.names[rank],
    mode: "lines",
    x,
    y,
    hoverinfo: "name+x+y",
    line: { color: COLOURS.line, width: rank === curves.length >> 1 ? 2.2 : 1 },
  }));
  const traces = [...below, ...lines, ...above];
  plot.ariaLabel = `${panel.yLabel} by ${panel.xLabel}`;
  const annotations = endLabels(plot, traces, x.at(-1), curves, panel.names);
  draw(plot, traces, { ...flatLayout(panel.xLabel, panel.yLabel), annotations });
}

// Name each curve at its right end, moving names that would overlap away from the median's.
function endLabels(plot, traces, end, curves, names) {
  const heights = traces.flatMap((trace) => trace.y).filter((value) => value !== null);
  const room = ((Math.max(...heights) - Math.min(...heights)) * 12) / (plot.clientHeight - 80);
  const places = curves.map((values) => values.at(-1));
  const middle = places.length >> 1;
  for (let rank = middle + 1; rank < places.length; rank++) places[rank] = Math.max(places[rank], places[rank - 1] + room);
  for (let rank = middle - 1; rank >= 0; rank--) places[rank] = Math.min(places[rank], places[rank + 1] - room);
  const font = { size: 11, color: COLOURS.line };
  return places.map((y, rank) => ({ x: end, y, text: names[rank], xanchor: "left", showarrow: false, font }));
}

function showGroups(groups) {
  const panels = groups.flatMap((group) => FIGURES.panels[group].map((panel) => ({ group, panel })));
  plotsIn(byId("curves"), panels.length).forEach((plot, place) => {
    const { group, panel } = panels[place];
    const marked = (mark) => MEMBERS[group].map((child, member) => FIGURES.marks[child] === mark && pointOn(panel, member)).filter(Boolean);
    const yLabel = groups.length > 1 ? `${panel.yLabel}, ${groupMenu.options[group].textContent}` : panel.yLabel;
    drawPanel(plot, { ...panel, yLabel }, crowdTraces(marked(ORDINARY), marked(MARKED)), []);
  });
}

const showEveryone = () => showGroups([groupMenu.selectedIndex]);

function valueAt(x, y, at) {
  const after = Math.max(1, x.findIndex((value) => value >= at - 1e-9));
  if (!(at >= x[0] && at <= x.at(-1)) || y[after] === null || y[after - 1] === null) return null;
  return y[after - 1] + ((y[after] - y[after - 1]) * (at - x[after - 1])) / (x[after] - x[after - 1] || 1);
}

const MONTHS_IN = { years: 12, months: 1, weeks: 7 / 30.4375, days: 1 / 30.4375 };

function showReadings() {
  const panels = FIGURES.panels[groupMenu.selectedIndex];
  byId("reading").hidden = panels.length === 0;
  if (panels.length === 0) return;
  const [first] = panels;
  byId("reading-label").textContent = [first.xLabel, groupMenu.value].filter(Boolean).join(", ");
  const alike = panels.filter((panel) => (first.ageUnit ? panel.ageUnit : panel.xLabel === first.xLabel));
  const rows = alike.map((panel) => {
    const at = readingAge.valueAsNumber * (first.ageUnit ? MONTHS_IN[first.ageUnit] / MONTHS_IN[panel.ageUnit] : 1);
    const cells = panel.readOff.map((curve) => {
      const value = valueAt(panel.x, curve, at);
      const textContent = value === null ? "–" : Math.abs(value) >= 10 ? value.toFixed(1) : value.toPrecision(3);
      return element("td", { className: "number", textContent });
    });
    const row = element("tr");
    row.append(element("th", { scope: "row", textContent: panel.yLabel }), ...cells);
    return row;
  });
  byId("readings").tBodies[0].replaceChildren(...rows);
}

const refreshEveryone = lazily(byId("singles"), () => matchMedia("print").matches || showEveryone());
groupMenu.selectedIndex = FIGURES.group.find((group) => group >= 0) ?? 0;
groupMenu.addEventListener("change", () => {
  refreshEveryone();
  showReadings();
});
readingAge.addEventListener("input", showReadings);
{
  const x = FIGURES.panels[groupMenu.selectedIndex][0]?.x ?? [0];
  readingAge.value = Number(((x[0] + x.at(-1)) / 2).toPrecision(1));
}
plotsIn(byId("curves"), FIGURES.panels[groupMenu.selectedIndex].length);
showReadings();
// Paper has no menu, so it gets both sexes.
addEventListener("beforeprint", () => showGroups(groupMenu.length === 2 ? [0, 1] : [groupMenu.selectedIndex]));
addEventListener("afterprint", showEveryone);
onNewWidth(refreshEveryone);
