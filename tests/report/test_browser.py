import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pandas as pd
import pytest

import quantour as qt
from tests.report.pages import AWKWARD, ROUNDING

NO_WEBGL = """{
  const original = HTMLCanvasElement.prototype.getContext;
  HTMLCanvasElement.prototype.getContext = function (kind, ...rest) {
    return kind.includes("webgl") ? null : original.call(this, kind, ...rest);
  };
}"""


def trace(page, name, plot="#envelope"):
    return page.locator(plot).first.evaluate(
        "(plot, name) => plot.data.filter(t => t.name === name).map(t => [t.x, t.y])[0]", name
    )


def bring_into_sight(page, part):
    page.locator(part).scroll_into_view_if_needed()
    page.wait_for_selector(f"{part}.drawn", state="attached")


@pytest.mark.parametrize("width", [1200, 360])
def test_picking_by_mouse_and_keyboard_shows_the_child_without_scrolling(
    chart, clinic, visit, tmp_path, width
):
    chart.report(tmp_path / "report.html", clinic, id="id")
    screened = chart.screen(clinic).set_index("id")
    page = visit(tmp_path / "report.html", width=width, before=NO_WEBGL)
    ids = page.locator("#list td.id").all_text_contents()
    for place, act in [
        (23, page.locator("#list td.why").nth(23).click),
        (24, lambda: page.keyboard.press("ArrowDown")),
        (25, page.locator("#next").click),
    ]:
        act()
        child = screened.loc[ids[place]]
        assert page.inner_text("#picked").startswith(f"{ids[place]}, row")
        assert trace(page, "picked", "#own .plot") == [[child.height_cm], [child.weight_kg]]
        corners = chart.region(child.age_years, coverage=0.95, group=child.sex).vertices
        np.testing.assert_allclose(
            np.transpose(trace(page, "outer", "#own .plot"))[:-1], corners, atol=ROUNDING
        )
        for part in (".picked .id", "#own .plot"):
            box = page.locator(part).first.bounding_box()
            assert box["x"] >= 0 and box["y"] >= -1 and box["y"] + box["height"] <= 800
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_any_child_can_be_found_and_a_priority_singled_out(chart, clinic, visit, tmp_path):
    chart.report(tmp_path / "report.html", clinic, id="id")
    screened, page = chart.screen(clinic), visit(tmp_path / "report.html")
    page.click("[data-show=high]")
    page.click("#more")
    assert set(page.locator("#list td.id:visible").all_text_contents()) == set(
        screened.query("priority == 'high'").id
    )
    fine = screened.query("priority == 'none'").id.iloc[-1]
    page.fill("#search", fine)
    page.keyboard.press("Enter")
    assert page.inner_text("#picked").endswith("No finding")
    page.fill("#search", "nobody")
    assert page.inner_text("#shown") == "No listed child matches."


def test_centiles_are_read_off_at_any_age(clinic, visit, tmp_path):
    cdc = qt.standard("cdc")
    cdc.report(tmp_path / "report.html", clinic)
    page = visit(tmp_path / "report.html")
    page.select_option("#group", "male")
    page.fill("#reading-age", "7.3")
    cells = page.locator("#readings tr", has_text="BMI").locator("td").all_text_contents()
    expected = cdc.centiles("bmi_for_age", [7.3 * 12], group="male", tau=[0.85, 0.95]).iloc[0]
    np.testing.assert_allclose([float(cells[6]), float(cells[8])], expected, atol=0.06)
    drawn = "dispatchEvent(new Event('beforeprint')), curves.querySelectorAll('.js-plotly-plot').length"
    assert page.evaluate(drawn) == 8  # both sexes, though never in sight


def test_the_slider_shows_the_charts_regions(chart, clinic, visit, tmp_path):
    chart.report(tmp_path / "report.html", clinic, id="id")
    page = visit(tmp_path / "report.html", before=NO_WEBGL)
    page.click("#researchers summary")
    page.select_option("#envelope-group", "male")
    page.press("#age", "Home")
    page.keyboard.press("ArrowRight")
    assert page.inner_text("#age-shown") == "3 y"
    corners = chart.region(3, coverage=0.95, group="male").vertices
    np.testing.assert_allclose(np.transpose(trace(page, "outer"))[:-1], corners, atol=ROUNDING)
    boys = chart.screen(clinic).query("sex == 'male' and age_years == 3 and not flagged")
    assert sorted(trace(page, "others")[0]) == sorted(boys.height_cm)


def test_users_text_stays_text_and_the_tube_breaks_at_gaps(lab, visit, tmp_path):
    chart, frame = lab
    name = "</script><img src=x onerror=alert(1)> $x$ [red] =1+1"
    chart.report(tmp_path / "report.html", frame.assign(**{"<u>id": name}), id="<u>id")
    page = visit(tmp_path / "report.html")
    page.locator("#list td.why").first.click()
    page.click("#researchers summary")
    page.select_option("#pair", index=1)
    bring_into_sight(page, "#singles")
    assert page.locator("#list td.id").first.inner_text() == name
    assert name in page.inner_text("#picked")
    assert page.input_value("#group") == "<i>one</i>"
    assert page.locator("#curves .ytitle").all_text_contents() == AWKWARD["measures"]
    assert page.locator("#curves .xtitle").all_text_contents() == [AWKWARD["age"]] * 3
    assert page.text_content("#envelope .ytitle") == AWKWARD["measures"][2]
    assert page.locator("img, u").count() == 0
    assert len(trace(page, "outer", "#own .plot")[0]) > 10
    assert page.locator("#usual .off").count() > 0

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
    page.click("#researchers summary")
    bring_into_sight(page, "#tube-figure")
    assert page.is_visible("text=The 3-D tube needs WebGL")
    bring_into_sight(page, "#singles")
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert len(trace(page, "outer")[0]) > 10


def test_the_policy_stops_the_page_from_calling_out(chart, browser, tmp_path):
    class Listener(BaseHTTPRequestHandler):
        def do_GET(self):
            calls.append(self.path)
            self.send_error(404)

    calls = []
    chart.report(tmp_path / "report.html")
    sealed = (tmp_path / "report.html").read_text()
    with ThreadingHTTPServer(("127.0.0.1", 0), Listener) as server, browser.new_context() as context:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for name, markup in {"sealed": sealed, "open": sealed.replace("Security-Policy", "", 1)}.items():
            image = f'<body><img src="http://127.0.0.1:{server.server_port}/{name}">'
            (tmp_path / f"{name}.html").write_text(markup.replace("<body>", image, 1))
            context.new_page().goto((tmp_path / f"{name}.html").as_uri(), timeout=120_000)
        server.shutdown()
    assert calls == ["/open"]


@pytest.mark.parametrize("width", [1200, 360])
def test_the_tube_takes_neither_wheel_nor_swipe(chart, visit, tmp_path, width):
    chart.report(tmp_path / "report.html")
    page = visit(tmp_path / "report.html", width=width)
    bring_into_sight(page, "#tube-figure")
    touched = """() => {
      const { x, y, width, height } = byId("tube").getBoundingClientRect();
      return byId("tube").contains(document.elementFromPoint(x + width / 2, y + height / 2));
    }"""
    assert not page.evaluate(touched)


@pytest.mark.parametrize("width", [1200, 360])
def test_a_picked_child_is_drawn_with_earlier_visits(visit, tmp_path, width):
    visits = pd.DataFrame({"id": ["a", "b", "a", "a"], "sex": "F", "age_days": [400, 300, 200, 600]})
    visits = visits.assign(weight_kg=[9, 8.5, 7.5, 8], height_cm=[75, 71, 66, 82])
    qt.standard("who").report(tmp_path / "report.html", visits, subject="id")
    page = visit(tmp_path / "report.html", width=width)
    page.locator("#list td.why").first.click()
    assert trace(page, "visits", "#own .plot >> nth=1")[1] == [7.5, 9, 8]


def test_on_paper_with_margins_of_an_inch_no_id_splits_and_nothing_is_cut(
    chart, clinic, browser, visit, tmp_path
):
    if browser.browser_type.name != "chromium":
        pytest.skip("only Chromium can be told to lay out a page for print")
    chart.report(tmp_path / "report.html", clinic.assign(id="2024-North-Clinic " + clinic.id), id="id")
    page = visit(tmp_path / "report.html", before=NO_WEBGL)
    page.click("#researchers summary")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    page.emulate_media(media="print")
    page.set_viewport_size({"width": 602, "height": 900})  # A4, less two inches
    assert page.evaluate("document.documentElement.scrollWidth") == 602
    lines = """cells => cells.map((cell) => {
      const range = new Range();
      range.selectNodeContents(cell);
      return range.getClientRects().length;
    })"""
    assert set(page.locator("#list td.id:visible").evaluate_all(lines)) == {1}
    outside = """labels => labels.filter((label) => {
      const [own, plot] = [label, label.closest(".plot")].map((part) => part.getBoundingClientRect());
      return own.left < plot.left - 1 || own.right > plot.right + 1 || own.bottom > plot.bottom + 1;
    }).map((label) => label.textContent)"""
    assert page.locator(".plot text:visible").count() > 50
    assert page.locator(".plot text:visible").evaluate_all(outside) == []
