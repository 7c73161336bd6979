// What the reader has chosen, and the controls that change it.

const byId = (id) => document.getElementById(id);
const [groupMenu, pairMenu, ageSlider, turnSlider] = ["group", "pair", "age", "turn"].map(byId);
const pickers = [...document.querySelectorAll("input[name=child]")];
const chosen = { group: 0, pair: 0, view: null, child: null };
let tubeInSight = false;
let tubeTimer;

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
  showTube();
}

// The tube is the slowest picture, so it waits until it is in sight and the controls rest.
function showTube() {
  clearTimeout(tubeTimer);
  byId("tube-figure").classList.remove("drawn");
  if (!tubeInSight) return;
  tubeTimer = setTimeout(async () => {
    await drawTube(byId("tube"), chosen, turnSlider.valueAsNumber);
    byId("tube-figure").classList.add("drawn");
  }, 120);
}

function showCurves() {
  const { curves } = FIGURES.groups[chosen.group];
  const holder = byId("curves");
  while (holder.children.length < curves.length) {
    holder.append(Object.assign(document.createElement("div"), { className: "plot", role: "img" }));
  }
  [...holder.children].forEach((element, place) => (element.hidden = place >= curves.length));
  curves.forEach((panel, place) => {
    holder.children[place].ariaLabel = `Centiles of ${AXIS_LABELS[panel.up]} by ${AXIS_LABELS[panel.across]}`;
    drawCurves(holder.children[place], chosen, panel);
  });
}

// Show a group at an age; `place` is that of a flagged child to single out, or -1.
function choose(group, age, place = -1) {
  const { stops, tangentMasses } = FIGURES.groups[group];
  groupMenu.selectedIndex = group;
  ageSlider.max = stops.length - 1;
  ageSlider.value = nearestStop(group, age);
  chosen.group = group;
  chosen.child = FIGURES.flagged[place] ?? null;
  chosen.view = chosen.child ? FIGURES.ownEnvelopes[place] : stops[ageSlider.value];
  pickers.forEach((picker, other) => (picker.checked = other === place));
  byId("picked").hidden = !chosen.child;
  byId("group-shown")?.replaceChildren(groupMenu.selectedOptions[0].textContent);
  document.querySelectorAll(".tangent").forEach((element, rank) => {
    element.textContent = `${Number((100 * tangentMasses[rank]).toPrecision(2))}%`;
  });
  showEnvelope();
  showCurves();
}

function pick(place) {
  const child = FIGURES.flagged[place];
  const row = pickers[place].closest("tr");
  const heading = document.createElement("strong");
  heading.textContent = `${child.name}: ${row.querySelector(".reason").textContent}`;
  const facts = [...row.querySelectorAll(".number")].map((cell) => {
    const name = row.closest("table").rows[0].cells[cell.cellIndex].firstChild.textContent.trim();
    const centile = cell.querySelector("small")?.textContent;
    return `${name} ${cell.firstChild.textContent.trim()}${centile ? `, centile ${centile}` : ""}`;
  });
  byId("picked-facts").replaceChildren(heading, facts.join(" · "));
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
turnSlider.addEventListener("input", showTube);

// Open on the group and age of the most unusual child, or else in the middle of the chart.
const { stops: firstStops } = FIGURES.groups[0];
const first = FIGURES.flagged.find((child) => !child.implausible) ?? FIGURES.dots[FIGURES.dots.length >> 1];
const webGL = hasWebGL();
byId("tube-figure").hidden = !webGL;
byId("no-tube").hidden = webGL;
choose(first?.group ?? 0, first?.values[0] ?? firstStops[firstStops.length >> 1].age);

new IntersectionObserver((sightings) => {
  tubeInSight = sightings.at(-1).isIntersecting;
  if (!byId("tube-figure").classList.contains("drawn")) showTube();
}).observe(byId("tube"));

let drawnWidth = document.body.clientWidth;
addEventListener("resize", () => {
  if (document.body.clientWidth === drawnWidth || matchMedia("print").matches) return;
  drawnWidth = document.body.clientWidth;
  showEnvelope();
  showCurves();
});
