// The list of children: filtering, searching, and the card that opens under a picked row.

function startList() {
  const list = byId("list");
  const rows = [...list.tBodies[0].rows];
  const headings = [...list.tHead.rows[1].cells].map((cell) => cell.textContent);
  const idOf = (child) => rows[child].querySelector(".id")?.textContent ?? "";
  const fold = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase().trim();
  const [numbers, keys] = [rows.map((row) => row.cells[0].textContent), rows.map((_, child) => fold(idOf(child)))];
  const card = byId("card-template").content.firstElementChild;
  const part = (id) => card.querySelector(`#${id}`);
  const filters = [...document.querySelectorAll("[data-show]")];
  const FIRST = 25;
  let [only, room, picked, matching] = [null, FIRST, -1, []];
  let shown = rows.slice(0, FIRST);

  function showRows(children) {
    for (const row of shown) row.hidden = true;
    shown = children.map((child) => rows[child]);
    for (const row of shown) {
      row.hidden = false;
      row.tabIndex = row === (rows[picked] ?? shown[0]) ? 0 : -1;
      [...row.cells].forEach((cell, place) => (cell.dataset.heading = headings[place]));
    }
    const of = `${children.length.toLocaleString("en")} of ${matching.length.toLocaleString("en")}`;
    byId("shown").textContent = matching.length ? `Showing ${of}.` : "No listed child matches.";
    byId("more").hidden = children.length >= matching.length;
  }

  function refilter() {
    const wanted = fold(byId("search").value);
    // A search looks among everyone, so that no filter can make a child seem unscreened.
    const fits = (child) => (wanted ? keys[child].includes(wanted) || numbers[child] === wanted : !only || rows[child].classList.contains(only));
    matching = [...rows.keys()].filter(fits);
    if (wanted) matching = [true, false].flatMap((exact) => matching.filter((child) => (keys[child] === wanted) === exact));
    for (const button of filters) button.ariaPressed = !wanted && button.dataset.show === only;
    room = FIRST;
    close();
  }

  // Within the local page, whose buttons print the report and the picked row's chart.
  const tellApp = (row) => parent !== window && parent.postMessage({ row }, "*");
  addEventListener("message", ({ source, data }) => source === parent && data === "print" && print());

  function close() {
    rows[picked]?.classList.remove("picked");
    picked = -1;
    card.remove();
    tellApp(null);
    showRows(matching.slice(0, room));
  }

  function pick(child, isChosen = true) {
    rows[picked]?.classList.remove("picked");
    picked = child;
    room = Math.max(room, matching.indexOf(child) + 1);
    showRows(matching.slice(0, room));
    const row = rows[child];
    row.classList.add("picked");
    row.after(card);
    const name = `${idOf(child) ? `${idOf(child)}, row` : "Row"} ${numbers[child]}`;
    part("picked").textContent = `${name}: ${row.querySelector(".p").textContent}`;
    drawCard();
    tellApp(Number(numbers[child]));
    if (!isChosen) return;
    row.focus({ preventScroll: true });
    row.scrollIntoView({ block: "start" });
  }

  function drawCard() {
    const group = FIGURES.group[picked];
    const member = MEMBERS[group]?.indexOf(picked) ?? -1;
    const inMonthsIfYoung = (panel) => (panel.ageUnit === "years" && pointOn(panel, member)[0] < 2 ? inMonths(panel) : panel);
    const panels = (FIGURES.panels[group] ?? []).filter((panel) => pointOn(panel, member)).map(inMonthsIfYoung);
    const isJoint = JOINT !== null && JOINT.values[0][picked] !== null;
    const plots = plotsIn(part("own"), panels.length + isJoint);
    const visits = FIGURES.child?.[picked] >= 0 ? MEMBERS[group] ?? [] : [];
    const same = visits.flatMap((other, place) => (FIGURES.child[other] === FIGURES.child[picked] ? [place] : []));
    same.sort((one, other) => FIGURES.visit[MEMBERS[group][one]] - FIGURES.visit[MEMBERS[group][other]]);
    panels.forEach((panel, place) => {
      const point = pointOn(panel, member);
      const path = same.map((other) => pointOn(panel, other)).filter(Boolean);
      const [reach, across] = [Math.min((panel.x.at(-1) - panel.x[0]) / 5, panel.ageUnit === "months" ? 12 : Infinity), [point, ...path].map(([x]) => x)];
      const centre = (x) => Math.min(Math.max(x, panel.x[0]), panel.x.at(-1));
      const window = [centre(Math.min(...across)) - reach, centre(Math.max(...across)) + reach];
      const traces = [markers("visits", path, { color: COLOURS.ink, size: 6 }, "lines+markers"), pickedTrace(point)];
      drawPanel(plots[place + isJoint], panel, [], traces, window);
    });
    const notes = [panels.length || isJoint ? "" : "This row cannot be drawn until its entries are corrected."];
    notes.push(panels.length ? `Lines are ${panels[0].names.includes("0") ? "z-scores" : "centiles"}.` : "");
    notes.push(same.length > 1 ? "Small dots are this child's other visits." : "");
    part("usual").replaceChildren(...(isJoint ? JOINT.labels.map((_, measure) => usualRange(measure)) : []));
    if (isJoint) notes.unshift(drawOwnEnvelope(plots[0], group));
    part("own-notes").textContent = notes.join(" ");
  }

  // How far a measure lies from the middle of its usual range, in half-widths of that range.
  function standing(measure) {
    const [low, high] = [JOINT.usual[2 * measure][picked], JOINT.usual[2 * measure + 1][picked]];
    const value = JOINT.values[measure + 1][picked];
    return { low, high, value, distance: (2 * value - low - high) / (high - low) || 0 };
  }

  // Each measure given those before it, which is how the chart finds its reasons.
  function usualRange(measure) {
    const { low, high, value, distance } = standing(measure);
    const given = [...(JOINT.ageLabel ? ["age"] : []), ...JOINT.labels.slice(0, measure).map((label) => label.replace(/ \(.*\)$/, "").toLowerCase())];
    const brief = (number) => Number(number?.toPrecision(3));
    const textContent = `${JOINT.labels[measure]} ${value}. ${given.length ? `For this ${given.join(", ").replace(/, (?!.*, )/, " and ")}` : "Overall"}, 9 in 10 are ${brief(low)} to ${brief(high)}.`;
    const gauge = element("span", { className: `gauge ${Math.abs(distance) > 1 ? "off" : ""}` });
    gauge.style.setProperty("--at", `${50 + 16.67 * Math.min(Math.max(distance, -2.9), 2.9)}%`);
    const line = element("p");
    line.append(gauge, element("span", { textContent }));
    return line;
  }

  function drawOwnEnvelope(plot, group) {
    const { stops, averages } = JOINT.groups[group];
    const own = JOINT.ownViews[picked];
    const view = own ?? stops[nearestStop(group, JOINT.values[0][picked])];
    const oddness = JOINT.pairs.map((pair) => pair.reduce((sum, measure) => sum + standing(measure).distance ** 2, 0));
    const pair = oddness.indexOf(Math.max(...oddness));
    drawEnvelope(plot, view, pair, [pickedTrace(jointPoint(picked, pair))]);
    const whose = !JOINT.ageLabel ? "" : own ? "of this child's age" : `aged ${view.ageText}${averages ? `, with ${averages}` : ""}`;
    const others = JOINT.pairs.length > 1 ? " It shows two measures only; the bars above take in the others." : "";
    return `The shaded envelope holds ${Number((100 * JOINT.coverages[0]).toPrecision(6))}% of the reference${whose && " "}${whose}.${others}`;
  }

  function step(by) {
    const next = matching[matching.indexOf(picked) + by];
    if (next !== undefined) pick(next);
  }

  list.tBodies[0].addEventListener("click", ({ target }) => {
    const child = rows.indexOf(target.closest("tr"));
    if (child >= 0) child === picked ? close() : pick(child);
  });
  list.tBodies[0].addEventListener("keydown", (event) => {
    const child = rows.indexOf(event.target);
    const actions = { ArrowDown: () => step(1), ArrowUp: () => step(-1), Escape: close, Enter: () => pick(child) };
    if (child < 0 || !actions[event.key]) return;
    event.preventDefault();
    actions[event.key]();
  });
  part("previous").addEventListener("click", () => step(-1));
  part("next").addEventListener("click", () => step(1));
  part("clear").addEventListener("click", () => {
    const row = rows[picked];
    close();
    row.focus();
  });
  for (const button of filters) {
    button.addEventListener("click", () => {
      only = only === button.dataset.show ? null : button.dataset.show;
      byId("search").value = "";
      refilter();
    });
  }
  byId("search").addEventListener("input", refilter);
  byId("search").addEventListener("keydown", ({ key }) => key === "Enter" && matching.length && pick(matching[0]));
  byId("more").addEventListener("click", () => showRows(matching.slice(0, (room += Math.max(100, room)))));
  // Paper has no "Show more": print all that is filtered for, or else everyone who needs something.
  addEventListener("beforeprint", () => {
    const all = only || byId("search").value;
    showRows(matching.filter((child) => all || child === picked || !["none", "earlier"].includes(rows[child].className)));
  });
  addEventListener("afterprint", () => showRows(matching.slice(0, room)));
  onNewWidth(() => picked >= 0 && drawCard());
  refilter();
  if (rows.length === 1) pick(0, false);
}

if (byId("list")) startList();
