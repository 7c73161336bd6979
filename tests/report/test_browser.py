import numpy as np

from tests.report.pages import AWKWARD, ROUNDING

NO_WEBGL = """{
  const original = HTMLCanvasElement.prototype.getContext;
  HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
    return kind.includes("webgl") ? null : original.call(this, kind, ...rest);
  };
}"""


def trace(page, name):
    return page.evaluate("name => envelope.data.filter(t => t.name === name).map(t => [t.x, t.y])[0]", name)


def bring_into_sight(page, part):
    page.locator(part).scroll_into_view_if_needed()
    page.wait_for_selector(f"{part}.drawn", state="attached")


def test_picking_and_sliding_by_mouse_and_keyboard(chart, clinic, visit, tmp_path):
    chart.report(tmp_path / "report.html", clinic, id="id")
    flagged = chart.screen(clinic).query("flagged").sort_values("depth")
    page = visit(tmp_path / "report.html", before=NO_WEBGL)

    def assert_shows(age, group):
        assert page.inner_text("#age-shown") == str(age)
        assert (page.input_value("#age"), page.input_value("#group")) == (str(age - 2), group)
        corners = chart.region(age, coverage=0.95, group=group).vertices
        np.testing.assert_allclose(np.transpose(trace(page, "outer"))[:-1], corners, atol=ROUNDING)

    for place, act in [
        (2, page.locator("#flagged td.reason").nth(2).click),
        (3, lambda: page.keyboard.press("ArrowDown")),
        (4, page.locator("#next").click),
    ]:
        act()
        child = flagged.iloc[place]
        assert_shows(child.age_years, child.sex)
        assert trace(page, "picked") == [[child.height_cm], [child.weight_kg]]
        assert f"Row {child.name + 1} ({child.id}): {child.reason}" in page.inner_text("#picked")

    page.select_option("#group", "male")
    page.press("#age", "Home")
    page.keyboard.press("ArrowRight")
    assert_shows(3, "male")
    assert page.is_hidden("#picked")
    boys = chart.screen(clinic).query("sex == 'male' and age_years == 3 and not flagged")
    assert sorted(trace(page, "not flagged")[0]) == sorted(boys.height_cm)

    page.pdf()  # draws what was never in sight
    assert page.locator("#curves .js-plotly-plot").count() == 4


def test_users_text_stays_text_and_the_tube_breaks_at_gaps(lab, visit, tmp_path):
    chart, frame = lab
    name = "</script><img src=x onerror=alert(1)> $x$ [red] =1+1"
    chart.report(tmp_path / "report.html", frame.assign(**{"<u>id": name}), id="<u>id")
    page = visit(tmp_path / "report.html")
    page.locator("#flagged td.reason").first.click()
    page.select_option("#pair", index=1)
    bring_into_sight(page, "#singles")
    assert page.locator("#flagged .id").first.inner_text() == name
    assert name in page.inner_text("#picked")
    assert page.input_value("#group") == page.inner_text("#group-shown") == "<i>one</i>"
    assert page.locator("#curves .ytitle").all_text_contents() == AWKWARD["measures"]
    assert page.locator("#curves .xtitle").all_text_contents() == [AWKWARD["age"]] * 3
    assert page.text_content("#envelope .ytitle") == AWKWARD["measures"][2]
    assert page.locator("img, u").count() == 0
    assert trace(page, "outer") == trace(page, "inner") == [[], []]  # the measure left out is far off
    assert "try another pair" in page.inner_text("#envelope-notes")

    bring_into_sight(page, "#tube-figure")
    if page.evaluate("hasWebGL()"):
        ages = page.evaluate(
            "tube.data.filter(t => t.type === 'surface').map(t => [t.x[0][0], t.x.at(-1)[0]])"
        )
        np.testing.assert_allclose(ages, [[0, 3], [7, 10]], atol=0.1)
        assert page.is_visible("#tube canvas >> nth=-1")


def test_a_phone_without_webgl_or_a_scored_row(lab, visit, tmp_path):
    chart, frame = lab
    chart.report(tmp_path / "report.html", frame[:2].assign(**{"[red]": np.nan}))
    page = visit(tmp_path / "report.html", width=360, before=NO_WEBGL)
    bring_into_sight(page, "#tube-figure")
    assert page.is_visible("text=The 3-D tube needs WebGL")
    bring_into_sight(page, "#singles")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert len(trace(page, "outer")[0]) > 10


def test_the_policy_stops_the_page_from_loading_anything(chart, browser, tmp_path):
    chart.report(tmp_path / "report.html")
    (tmp_path / "beside.svg").write_text('<svg xmlns="http://www.w3.org/2000/svg" width="1" height="1"/>')
    with browser.new_context(offline=True) as context:
        page = context.new_page()
        page.goto((tmp_path / "report.html").as_uri(), timeout=120_000)
        outcome = page.evaluate("""new Promise(resolve => {
          addEventListener("securitypolicyviolation", event => resolve(event.effectiveDirective));
          Object.assign(new Image(), {onload: () => resolve("loaded"), src: "beside.svg"});
        })""")
    assert outcome == "img-src"
