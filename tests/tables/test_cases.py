import numpy as np
import pandas as pd
import pytest

import quantour as qt
from quantour.tables.cases import Tally, complete_groups
from tests.growth import COLUMNS, simulated_children


def spoilt(cells, n=400):
    children = simulated_children(n).astype({"weight_kg": object})
    children.loc[5 : 4 + len(cells), "weight_kg"] = cells
    return children


def test_groups_hold_their_own_rows_and_weights():
    frame = pd.DataFrame({"x": [1, 2, None, 4, 5, -9], "g": list("bAab?a"), "w": [1, 2, 3, 0, 5, 6]})
    groups, tally = complete_groups(frame, ["x"], by="g", sample_weight="w", missing=[-9])
    assert [(g.rows.tolist(), g.points.ravel().tolist(), g.weights.tolist()) for g in groups] == [
        ([1], [2], [2]),
        ([0, 3], [1, 4], [1, 0]),
    ]
    assert tally.note() == "Left out 3 of 6 rows with a missing or invalid value."


def test_the_tallies_of_parts_add_up_to_the_whole():
    children = spoilt(["refused", None, "1..2", "sick"] * 3)
    parts = [complete_groups(children[start : start + 4], ["weight_kg"])[1] for start in range(0, 400, 4)]
    assert sum(parts, Tally()) == complete_groups(children, ["weight_kg"])[1]


def test_a_stray_word_is_named_by_every_fit(cli, tmp_path):
    children, named = (
        spoilt(["refused", "refused"]),
        r"weight_kg holds 'refused' in row 6 \(index 5\) and 1 more",
    )
    with pytest.warns(UserWarning, match=named):
        assert qt.quantile_regression("weight_kg ~ height_cm", children).left_out == 2
    with pytest.warns(UserWarning, match=named):
        qt.growth_chart(children, **COLUMNS)
    children.to_csv(path := tmp_path / "t.csv", index=False)
    for command in (["bagplot", "--measure", "height_cm"], ["lms", "--age", "age_months"]):
        assert "'refused' in row 6" in cli(*command, path, "--measure", "weight_kg").err


@pytest.mark.parametrize("cell", ["40+", "12.5 kg", "<4"])
def test_many_spoilt_numbers_are_refused_rather_than_dropped(cell, cli, tmp_path):
    children = spoilt([cell] * 20)
    with pytest.raises(ValueError, match="would bias"):
        qt.quantile_regression("weight_kg ~ height_cm", children)
    children.to_csv(path := tmp_path / "t.csv", index=False)
    for command in ("envelope", "bagplot", "peel"):
        assert "would bias" in cli(command, path, "--measure", "height_cm", "--measure", "weight_kg").err


def test_dates_enter_a_regression_as_days():
    days = pd.date_range("2020-01-01", periods=50, freq="18h")
    frame = pd.DataFrame({"y": 3 + 0.25 * 0.75 * np.arange(50)})
    for seen in (days, days.strftime("%Y-%m-%dT%H:%M"), days.strftime("%d/%m/%Y %I:%M %p")):
        fit = qt.quantile_regression("y ~ seen", frame.assign(seen=seen))
        assert fit.coef["seen"] == pytest.approx(0.25)
        assert fit.predict({"seen": ["2020-01-05"]}) == pytest.approx([4])


def test_a_code_is_missing_however_its_categories_are_held():
    codes = np.resize([1, 2, 999], 60)
    for g in (
        codes,
        codes.astype(str),
        pd.Categorical(codes),
        np.where(codes == 1, "one", codes.astype(str)),
    ):
        fit = qt.quantile_regression("y ~ C(g)", {"y": np.arange(60.0), "g": g}, missing=[999])
        assert (fit.left_out, len(fit.terms)) == (20, 2)


def test_a_duration_needs_a_unit():
    with pytest.raises(ValueError, match="turn it into numbers, such as days"):
        qt.quantile_regression("y ~ age", {"y": [1, 2, 4], "age": pd.to_timedelta([1, 2, 3], unit="D")})
