from base64 import b64decode
from pathlib import Path

import pandas as pd
import pytest

import quantour as qt
from quantour.charts import example_children
from quantour.cli.app import main

pytestmark = pytest.mark.parametrize("width", [1200, 360])

NAME = "</script><img src=x> =1+1"
AWKWARD = f"""Clinic

<i>Name,Sexe,DOB,Visit date,Taille,Weight
{NAME},1,03/04/2022,05/06/2024,84,7.9

Kofi,2,01/02/2023,05/06/2024,79,10.5
Esi,1,01/02/2023,05/06/2024,7x,10.5
"""
KEEP_SAVED = """{
  const original = URL.createObjectURL;
  URL.createObjectURL = (blob) => original((window.saved = blob));
  HTMLAnchorElement.prototype.click = function () { window.savedAs = this.download; };
}"""


def command(*arguments):
    with pytest.raises(SystemExit, match="0"):
        main([str(argument) for argument in arguments])


def saved(page, button, folder):
    """The file that a button hands to the browser."""
    page.evaluate("window.savedAs = null")
    page.press(f"{button}:enabled:visible", "Enter")
    name, content = page.evaluate("""async () => {
      for (let tries = 2400; !savedAs && tries; tries--) await new Promise((go) => setTimeout(go, 50));
      const reader = new FileReader();
      reader.readAsDataURL(saved);
      await new Promise((go) => (reader.onload = go));
      return [savedAs, reader.result.split("base64,")[1]];
    }""")
    Path(folder, name).write_bytes(b64decode(content))
    return Path(folder, name)


def refusal(page, place):
    return page.locator(f"[data-refusal={place}]:not(:empty)").inner_text()


def type_in(page, **entries):
    for name, text in entries.items():
        page.fill(f".entry[name={name}]", text)
    page.press(".main", "Enter")


def test_one_child_is_corrected_screened_and_charted(address, open_page, width, tmp_path):
    page = open_page(address, width=width, before=KEEP_SAVED)
    page.select_option(".entry[name=Sex]", "female")
    type_in(page, Age="26", Height="84", Weight="<b>7")
    assert page.inner_text(".field:has([aria-invalid]) .refusal") == "Weight (kg) is not a positive number"
    assert [page.input_value(f".entry[name={name}]") for name in ("Height", "Weight")] == ["84", "<b>7"]
    assert "“<b>7”" in page.inner_text("#answer")

    type_in(page, Weight="7,9")
    assert page.inner_text("#answer.urgent h2") == "Urgent: severely wasted; severely underweight"
    (tmp_path / "one.csv").write_text("sex,age_months,height_cm,weight_kg\nfemale,26,84,7.9\n")
    command("screen", "who", tmp_path / "one.csv", "--out", tmp_path / "out.csv")
    shown = ["weight_for_height_z", "height_for_age_z", "weight_for_age_z", "bmi_for_age_z"]
    expected = pd.read_csv(tmp_path / "out.csv")[shown].iloc[0]
    assert page.locator("#answer dl >> nth=1").locator("dd").all_text_contents() == [
        f"{z:+.2f}" for z in expected
    ]
    assert saved(page, "#save-chart", tmp_path).read_bytes().startswith(b"%PDF")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert page.url == address

    page.fill(".entry[name=Weight]", "12")
    assert page.is_hidden("#results")  # they were another weight's


def test_an_awkward_sheet_is_settled_with_menus(address, open_page, width, tmp_path):
    page = open_page(address, width=width, before=KEEP_SAVED)
    page.evaluate(
        """text => {
          const dataTransfer = new DataTransfer();
          dataTransfer.items.add(new File([text], "odd.csv"));
          dispatchEvent(Object.assign(new Event("drop"), { dataTransfer }));
        }""",
        AWKWARD,
    )
    assert refusal(page, "columns").startswith("There is no column 'sex'")
    assert page.locator("#columns .open b").all_text_contents() == ["Weight"]
    for name, choice in {
        "<i>Name": "(id)",
        "Sexe": "sex",
        "Taille": "height_cm",
        "Weight": "weight_kg",
    }.items():
        page.select_option(f'#columns [name="{name}"]', choice)
    assert "may be 03 April 2022 or 04 March 2022" in refusal(page, "date_order")
    page.select_option("[name=date_order]", "dmy")
    assert refusal(page, "groups") == "Sexe is not one of: female, male."
    assert page.is_hidden("#results")
    page.select_option('#groups [name="1"]', "female")
    page.select_option('#groups [name="2"]', "male")
    report = saved(page, "#save-report", tmp_path).read_text()
    assert report == page.get_attribute("iframe", "srcdoc")
    assert page.locator("img, main i").count() == 0

    (tmp_path / "odd.csv").write_text(AWKWARD)
    options = "--column sex=Sexe --column height_cm=Taille --column weight_kg=Weight --date-order dmy"
    options += " --group 1=female --group 2=male --id <i>Name"
    outputs = ["--out", tmp_path / "out.xlsx", "--report", tmp_path / "out.html"]
    command("screen", "who", tmp_path / "odd.csv", *options.split(), *outputs)
    assert report == (tmp_path / "out.html").read_text()
    workbook = pd.read_excel(saved(page, "#save-workbook", tmp_path), engine="calamine")
    pd.testing.assert_frame_equal(workbook, pd.read_excel(tmp_path / "out.xlsx", engine="calamine"))
    assert workbook.iloc[0, 0] == NAME

    assert page.is_disabled("#save-chart")
    frame = page.frame_locator("iframe")
    assert frame.locator("#list tbody th").all_text_contents() == ["4", "7", "6"]
    frame.locator("#list td.why").first.dispatch_event("click")
    assert saved(page, "#save-chart", tmp_path).name == "odd-row-4.pdf"
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_chart_file_brings_its_own_fields_and_bad_files_are_refused(address, open_page, width, tmp_path):
    children = example_children().rename(columns={"weight_kg": "<u>mass"})
    chart = qt.growth_chart(children, measures=["height_cm", "<u>mass"], age="age_years", by="sex")
    chart.save(tmp_path / "chart.json")
    (tmp_path / "cut.json").write_text((tmp_path / "chart.json").read_text()[:999])
    page = open_page(address, width=width)
    page.fill(".entry[name=Height]", "128")
    page.check("[value=file]")
    assert refusal(page, "reference") == "Choose a chart file."
    page.set_input_files("#chart-file", tmp_path / "cut.json")
    page.wait_for_selector("[data-refusal=reference] >> text=cut.json is damaged")
    page.set_input_files("#chart-file", tmp_path / "chart.json")
    page.fill('.entry[name="<u>mass"]', "45")
    page.select_option(".entry[name=Sex]", "male")
    page.select_option(".unit[name=Age]", "years")
    type_in(page, Age="8")
    child = pd.DataFrame([{"sex": "male", "age_years": 8, "height_cm": 128, "<u>mass": 45}])
    assert page.inner_text("#answer dd >> nth=-1") == f"{chart.screen(child).joint_centile[0]:.1f}"
    assert page.locator("u").count() == 0

    page.press("#many", "Enter")
    with (tmp_path / "large.csv").open("wb") as file:
        file.truncate(26_000_000)
    page.set_input_files("#file", tmp_path / "large.csv")
    assert "up to 25 MB" in refusal(page, "file")


def test_progress_shows_until_the_answer_comes(address, open_page, width):
    page = open_page(address, width=width)
    page.wait_for_selector(".entry")
    page.evaluate("""() => {
      const [original, held] = [fetch, new Promise((go) => (window.release = go))];
      window.fetch = (...request) => held.then(() => original(...request));
    }""")
    type_in(page, Age="26")
    assert page.inner_text("#progress:visible").strip() == "Screening…"
    page.evaluate("release()")
    page.wait_for_selector("#answer h2")
    assert page.is_hidden("#progress")
