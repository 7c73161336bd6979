// A joint chart's envelopes, and the controls that choose which to show.

const JOINT = FIGURES.joint;
const jointPoint = (child, pair) => JOINT.pairs[pair].map((measure) => JOINT.values[measure + 1][child]);

function nearestStop(group, age) {
  const distances = JOINT.groups[group].stops.map((stop) => Math.abs(stop.age - age));
  return distances.indexOf(Math.min(...distances));
}

function drawEnvelope(plot, view, pair, children) {
  const [across, up] = JOINT.pairs[pair];
  const [[left, right], [bottom, top]] = [view.box[across], view.box[up]];
  const outline = (name, [x, y], style) => ({
    name,
    mode: "lines+markers",
    marker: { opacity: 0 }, // Plotly leaves a margin only round markers
    x: closed(x),
    y: closed(y),
    hoverinfo: "skip",
    ...style,
  });
  const envelopes = view.outlines.map((pairs, rank) =>
    outline(rank ? "inner" : "outer", pairs[pair], {
      fill: "toself",
      fillcolor: `rgba(0, 114, 178, ${rank ? 0.18 : 0.1})`,
      line: { color: COLOURS.line, width: rank ? 1 : 2.2 },
    }),
  );
  const box = outline("box", [[left, right, right, left], [bottom, bottom, top, top]], {
    line: { color: COLOURS.dot, width: 1.2, dash: "4px,3px" },
  });
  plot.ariaLabel = `The envelopes at ${view.ageText}`;
  draw(plot, [...envelopes, box, ...children], flatLayout(JOINT.labels[across], JOINT.labels[up]));
}

function startExplorer() {
  const [envelopeGroup, pairMenu, ageSlider, turnSlider] = ["envelope-group", "pair", "age", "turn"].map(byId);
  const stopOf = FIGURES.group.map((group, child) => (JOINT.values[0][child] === null ? -1 : nearestStop(group, JOINT.values[0][child])));
  const chosen = () => {
    const group = envelopeGroup.selectedIndex;
    return { group, pair: pairMenu.selectedIndex, view: JOINT.groups[group].stops[ageSlider.value] };
  };

  function showEnvelope() {
    const { group, pair, view } = chosen();
    const { averages, tangentMasses } = JOINT.groups[group];
    const [outerEmpty, innerEmpty] = view.outlines.map((pairs) => pairs[pair][0].length === 0);
    const notes = [
      [averages, `Drawn for an average child: ${averages}.`],
      [JOINT.pairs.length > 1, "Seen along the other measures, so a child flagged for those can appear inside."],
      [outerEmpty, "The envelope is empty at this age."],
      [innerEmpty && !outerEmpty, "The inner envelope is empty here."],
      [FIGURES.group.length, "Marks are the children nearest this age, each judged at their own."],
    ];
    byId("envelope-notes").textContent = notes.filter(([applies]) => applies).map(([, text]) => text).join(" ");
    document.querySelectorAll(".tangent").forEach((part, rank) => {
      part.textContent = `${Number((100 * tangentMasses[rank]).toPrecision(2))}%`;
    });
    byId("age-shown").textContent = view.ageText;
    ageSlider.setAttribute("aria-valuetext", view.ageText);
    const peers = MEMBERS[group].filter((child) => stopOf[child] === ageSlider.valueAsNumber && FIGURES.marks[child] !== IMPLAUSIBLE);
    const points = (flagged) => peers.filter((child) => JOINT.flagged[child] === flagged).map((child) => jointPoint(child, pair));
    drawEnvelope(byId("envelope"), view, pair, crowdTraces(points(0), points(1)));
    refreshTube();
  }

  const refreshTube = lazily(byId("tube-figure"), async () => {
    if (!byId("tube").hasChildNodes() && !hasWebGL()) {
      byId("tube-figure").hidden = true;
      byId("no-tube").hidden = false;
    } else {
      await drawTube(byId("tube"), chosen(), turnSlider.valueAsNumber);
    }
  });

  let shownGroup = 0;
  ageSlider.max = JOINT.groups[0].stops.length - 1;
  ageSlider.value = ageSlider.max >> 1;
  envelopeGroup.addEventListener("change", () => {
    const { age } = JOINT.groups[shownGroup].stops[ageSlider.value];
    shownGroup = envelopeGroup.selectedIndex;
    ageSlider.max = JOINT.groups[shownGroup].stops.length - 1;
    ageSlider.value = nearestStop(shownGroup, age);
    showEnvelope();
  });
  pairMenu.addEventListener("change", showEnvelope);
  ageSlider.addEventListener("input", showEnvelope);
  turnSlider.addEventListener("input", refreshTube);
  const showIfOpen = () => byId("researchers").open && showEnvelope();
  byId("researchers").addEventListener("toggle", showIfOpen);
  onNewWidth(showIfOpen);
  showIfOpen();
}

if (JOINT) startExplorer();
