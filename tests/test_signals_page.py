"""The page of signals, in a browser."""

import base64
import io

import numpy as np
import pytest
from PIL import Image
from playwright.sync_api import expect
from support import MARKUP, everything, sensor_log
from test_excerpts import decoded
from test_signals import table

from kerasgroup import workflows


def test_the_scrubber_shows_each_frame_with_its_values(filmed, browse):
    tab = browse(filmed.out / "signals.html")
    assert filmed.title in tab.inner_text("body")
    tab.locator("#scrubber").fill("149")
    tab.click("#forward")
    assert tab.inner_text("#caption") == "0:05.00, clip.mp4#150"
    content = base64.b64decode(tab.get_attribute("#picture", "src").partition(",")[2])
    shown = np.asarray(Image.open(io.BytesIO(content)), float)
    distances = np.abs(decoded(filmed.video) - shown).mean(axis=(1, 2, 3))
    assert distances[150] < 1.2 * distances.min() < 0.5 * np.median(distances)
    row = table(filmed.out / "signals.csv")[150]
    first, *_, x, side = tab.locator(".strip output").all_inner_texts()
    assert float(first) == pytest.approx(float(row["latent_0"]), abs=0.01)
    assert (float(x), side) == (pytest.approx(filmed.x[150], abs=3), row["side"])


def test_the_curves_zoom_play_and_lead_to_events(filmed, browse):
    tab = browse(filmed.out / "signals.html")
    scrubber, canvas = tab.locator("#scrubber"), tab.locator("canvas").first
    canvas.click(position={"x": canvas.bounding_box()["width"] / 2, "y": 9})
    assert int(scrubber.input_value()) == pytest.approx(200, abs=3)
    drawn = canvas.evaluate("canvas => canvas.toDataURL()")
    tab.click("#zoom-in")
    assert (
        tab.inner_text("#axis").startswith("0:04")
        and canvas.evaluate("canvas => canvas.toDataURL()") != drawn
    )
    tab.click("#zoom-out")
    assert tab.inner_text("#axis").startswith("0:00.00") and tab.is_disabled("#zoom-out")
    scrubber.fill("390")
    tab.click("#play")
    expect(scrubber).to_have_value("399")
    expect(tab.locator("#play")).to_have_text("Play")
    for button in (tab.locator(".moments button").first, tab.locator(".levels button").last):
        button.click()
        assert scrubber.input_value() == button.get_attribute("data-row")
        expect(tab.locator("#picture")).to_be_in_viewport()


@pytest.fixture(scope="module")
def logged(tmp_path_factory):
    folder = tmp_path_factory.mktemp("logged")
    values = 6291.8 + everything(sensor_log(300)[0])[:, :3]
    header = f"time,{MARKUP},b,c"
    np.savetxt(
        folder / "log.csv", np.c_[np.arange(300), values], "%.3f", ",", header=header, comments=""
    )
    run = workflows.train(folder / "log.csv", folder / "run", steps=5)
    return workflows.signals(run, folder / "signals"), values


def test_a_log_shows_its_channels_as_text(logged, browse):
    page, values = logged
    tab = browse(page)
    tab.locator("#scrubber").fill("61")
    title, value = tab.locator("#channels span").all_inner_texts()[:2]
    assert (title, float(value)) == (MARKUP, pytest.approx(values[61, 0], abs=0.01))
    assert tab.inner_text("#caption") == "1:01.00, log.csv#61"
