// What the reader has chosen, and the controls that change it.

const byId = (id) => document.getElementById(id);
const [groupMenu, pairMenu, ageSlider, turnSlider] = ["group", "pair", "age", "turn"].map(byId);
const pickers = [...document.querySelectorAll("input[name=child]")];
const curvePlots = [...byId("curves").children];
const chosen = { group: 0, pair: 0, view: null, child: null };

// Slow pictures wait until they are in sight and the controls rest. This returns how to ask for a redraw.
function lazily(element, show) {
  let inSight = false;
  let timer;
  const schedule = () => {
    clearTimeout(timer);
    if (!inSight || element.classList.contains("drawn")) return;
    timer = setTimeout(async () => {
      await show();
      element.classList.add("drawn");
    }, 80);
  };
  new IntersectionObserver((sightings) => {
    inSight = sightings.at(-1).isIntersecting;
    schedule();
  }).observe(element);
  return () => {
    element.classList.remove("drawn");
    schedule();
  };
}

const refreshTube = lazily(byId("tube-figure"), showTube);
const refreshCurves = lazily(byId("singles"), showCurves);

function nearestStop(group, age) {
  const distances = FIGURES.groups[group].stops.map((stop) => Math.abs(stop.age - age));
  return distances.indexOf(Math.min(...distances));
}

function envelopeNotes() {
  const { group, pair, view, child } = chosen;
  const several = FIGURES.pairs.length > 1;
  const { averages } = FIGURES.groups[group];
  const [outerEmpty, innerEmpty] = view.outlines.map((pairs) => pairs[pair][0].length === 0);
  const notes = [
    [child, `Drawn for this child's own age${averages ? " and covariates" : ""}.`],
    [child && several, "The other measures are held at this child's values."],
    [child && several && outerEmpty, "No values of these two measures would bring the child inside: try another pair."],
    [!child && averages, `Drawn for an average child: ${averages}.`],
    [!child && several, "Seen along the other measures, so a child flagged for those can appear inside."],
    [!child && outerEmpty, "The envelope is empty at this age."],
    [innerEmpty && !outerEmpty, "The inner envelope is empty here."],
    [!child && FIGURES.dots.length + FIGURES.flagged.length, "Marks are the children nearest this age, each judged at their own."],
  ];
  return notes.filter(([applies]) => applies).map(([, text]) => text).join(" ");
}

function showEnvelope() {
  byId("age-shown").textContent = chosen.view.ageText;
  ageSlider.setAttribute("aria-valuetext", chosen.view.ageText);
  byId("envelope-notes").textContent = envelopeNotes();
  drawEnvelope(byId("envelope"), chosen, (one) => !chosen.child && one.stop === ageSlider.valueAsNumber);
  refreshTube();
}

async function showTube() {
  if (!byId("tube").hasChildNodes() && !hasWebGL()) {
    byId("tube-figure").hidden = true;
    byId("no-tube").hidden = false;
  } else {
    await drawTube(byId("tube"), chosen, turnSlider.valueAsNumber);
  }
}

function showCurves() {
  FIGURES.groups[chosen.group].curves.forEach((panel, place) => {
    curvePlots[place].ariaLabel = `Centiles of ${AXIS_LABELS[panel.up]} by ${AXIS_LABELS[panel.across]}`;
    drawCurves(curvePlots[place], chosen, panel);
  });
}

// Show a group at an age; `place` is that of a flagged child to single out, or -1.
function choose(group, age, place = -1) {
  const { stops, curves, tangentMasses } = FIGURES.groups[group];
  groupMenu.selectedIndex = group;
  ageSlider.max = stops.length - 1;
  ageSlider.value = nearestStop(group, age);
  chosen.group = group;
  chosen.child = FIGURES.flagged[place] ?? null;
  chosen.view = chosen.child ? FIGURES.ownEnvelopes[place] : stops[ageSlider.value];
  pickers.forEach((picker, other) => (picker.checked = other === place));
  curvePlots.forEach((plot, other) => (plot.hidden = other >= curves.length));
  byId("picked").hidden = !chosen.child;
  byId("group-shown")?.replaceChildren(groupMenu.selectedOptions[0].textContent);
  document.querySelectorAll(".tangent").forEach((element, rank) => {
    element.textContent = `${Number((100 * tangentMasses[rank]).toPrecision(2))}%`;
  });
  showEnvelope();
  refreshCurves();
}

function pick(place) {
  const child = FIGURES.flagged[place];
  const row = pickers[place].closest("tr");
  const heading = document.createElement("strong");
  heading.textContent = `${child.name}: ${row.querySelector(".reason").textContent}`;
  const facts = [...row.querySelectorAll(".number")].map((cell) => {
    const name = row.closest("table").rows[0].cells[cell.cellIndex].firstChild.textContent.trim();
    const centile = cell.querySelector("small")?.textContent;
    const textContent = `${name}: ${cell.firstChild.textContent.trim()}${centile ? `, centile ${centile}` : ""}. `;
    return Object.assign(document.createElement("span"), { textContent });
  });
  byId("picked-facts").replaceChildren(heading, ...facts);
  choose(child.group, child.values[0], place);
}

function pickNeighbour(step) {
  pick((FIGURES.flagged.indexOf(chosen.child) + step + pickers.length) % pickers.length);
}

for (const child of [...FIGURES.dots, ...FIGURES.flagged]) child.stop = nearestStop(child.group, child.values[0]);

pickers.forEach((picker, place) => {
  const row = picker.closest("tr");
  const id = row.querySelector(".id")?.textContent;
  FIGURES.flagged[place].name = `Row ${picker.parentElement.textContent}${id ? ` (${id})` : ""}`;
  picker.addEventListener("change", () => pick(place));
  row.addEventListener("click", (event) => {
    if (event.detail === 0) return; // an arrow key: stay with the list
    picker.click();
    picker.focus({ preventScroll: true });
    byId("explorer").scrollIntoView();
  });
});
byId("previous").addEventListener("click", () => pickNeighbour(-1));
byId("next").addEventListener("click", () => pickNeighbour(1));
byId("clear").addEventListener("click", () => {
  choose(chosen.group, chosen.view.age);
  ageSlider.focus();
});
groupMenu.addEventListener("change", () => choose(groupMenu.selectedIndex, chosen.view.age));
pairMenu.addEventListener("change", () => {
  chosen.pair = pairMenu.selectedIndex;
  showEnvelope();
});
ageSlider.addEventListener("input", () => {
  chosen.view = FIGURES.groups[chosen.group].stops[ageSlider.value];
  if (chosen.child) choose(chosen.group, chosen.view.age);
  else showEnvelope();
});
turnSlider.addEventListener("input", refreshTube);

// Open on the group and age of the most unusual child, or else in the middle of the chart.
const { stops: firstStops } = FIGURES.groups[0];
const first = FIGURES.flagged.find((child) => !child.implausible) ?? FIGURES.dots[FIGURES.dots.length >> 1];
choose(first?.group ?? 0, first?.values[0] ?? firstStops[firstStops.length >> 1].age);

addEventListener("beforeprint", showCurves);

let drawnWidth = document.body.clientWidth;
addEventListener("resize", () => {
  if (document.body.clientWidth === drawnWidth || matchMedia("print").matches) return;
  drawnWidth = document.body.clientWidth;
  showEnvelope();
  refreshCurves();
});
