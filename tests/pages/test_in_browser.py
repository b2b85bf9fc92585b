"""The page in headless Chromium. With $WARPTUNE_SCREENSHOTS, each view is saved in that folder."""

import fcntl
import os
from pathlib import Path

import pytest
from fleet.facts import H100, context
from guarded import Secrets
from homes import MARKUP, Story, add, add_hostile, page_url, shelve, write
from program import ROOT

pytestmark = pytest.mark.heavy

PROBLEMS = "#winners td:first-child"


@pytest.fixture(scope="module")
def chromium():
    from browser import Browser  # Selenium is installed only for the heavy tests.

    with Browser() as browser:
        yield browser


@pytest.fixture
def browser(chromium):
    chromium.driver.get("about:blank")
    chromium.complaints()
    return chromium


def look(browser, name):
    """What must hold of every view."""
    if folder := os.environ.get("WARPTUNE_SCREENSHOTS"):
        browser.screenshot(Path(folder) / f"{name}.png")
    assert browser.complaints() == []
    assert browser.run("return document.documentElement.scrollWidth <= innerWidth")
    drawn = browser.run("return document.querySelector('main').outerHTML")
    assert not [word for word in ("NaN", "undefined", "Infinity", "[object") if word in drawn]


def test_an_empty_home(warptune, browser):
    browser.open(write(warptune).url)
    assert "Nothing has been tuned yet" in browser.text("#winners")
    assert "No daemon" in browser.text("#jobs") and "cpu" in browser.texts("#devices td")
    look(browser, "empty")


def test_winners_sort_filter_and_link(warptune, browser):
    add(warptune, *Story(1).sweep(120))
    browser.open(write(warptune, "--problems", 110, "--details", 5).url)
    assert browser.texts(PROBLEMS) == [f"scale N={n} f32" for n in range(11, 61)]
    assert "latest 110 of 120 problems" in browser.text("#winners")
    assert "latest 5 have their charts" in browser.text("#winners")
    browser.find("#winners .button").click()
    assert len(browser.texts(PROBLEMS)) == 100

    by_gain = browser.find("#winners th:nth-child(2) button")
    by_gain.click()
    assert browser.texts("#winners td:nth-child(2)")[:2] == ["2.20×", "2.19×"]
    by_gain.click()
    assert browser.texts("#winners td:nth-child(2)")[:2] == ["1.11×", "1.12×"]
    browser.find("input").send_keys("SCA n=11")
    assert browser.texts(PROBLEMS) == ["scale N=11 f32"] and not browser.texts("#winners a")
    browser.find("input").send_keys("8")
    look(browser, "filtered")

    browser.follow("N=118")
    assert browser.text("h1") == "scale N=118 f32" and "2.18×" in browser.text(".tiles")
    link = browser.driver.current_url
    browser.driver.back()
    browser.until(lambda: browser.texts(PROBLEMS) == ["scale N=118 f32"])
    browser.open(link)
    assert browser.text("h1") == "scale N=118 f32"
    look(browser, "no-trials")
    browser.open(link + "0")
    assert "not in this file" in browser.text("main")


@pytest.mark.parametrize(("width", "dark"), [(1280, False), (380, True)])
def test_one_problem(warptune, browser, width, dark):
    add(warptune, Story(1).search())
    shelve(warptune, H100, ("", "read", 1e10), ("", "copy", 2e10), ("f32", "fma", 2e11))
    browser.open(write(warptune).url, width, dark)
    look(browser, f"overview-{width}")
    browser.follow("N=64")
    assert len(browser.texts("#progress circle")) == 6
    assert "Time (µs, log scale)" in browser.texts("#progress text")
    assert "2 of 6 came within 5%" in browser.text("#spread")
    assert browser.texts("#effects .heading .note") == ["explains 100%", "explains 0%"]
    # 2 MFLOP in 20 us, at 20 FLOP a byte.
    assert "reaches 50% of the f32 FMA roof" in browser.text("#roofline")
    assert "memory 20.0 GB/s" in browser.texts("#roofline text")
    browser.find("#failures summary").click()
    assert (
        browser.find("#failures pre").text == "tiled.cu:3: error: no such tile\n  Tile<128> tile;"
    )
    look(browser, f"problem-{width}")


def test_a_value_with_spaces_or_commas_is_shown_whole(warptune, browser):
    story = Story(1)
    kinds = ["unsigned int", "unsigned long", "Pair<int, long>"]
    trials = [story.timed(time_us, KIND=kind, PAD=0) for time_us, kind in enumerate(kinds, 1)]
    add(warptune, (context(64), *trials))
    browser.open(write(warptune).url)
    browser.follow("N=64")
    shown = ["KIND=unsigned int PAD=0", "KIND=unsigned long", "KIND=Pair<int, long>"]
    assert browser.texts("#fastest code") == shown


def test_a_roofline_says_what_it_cannot_tell(warptune, browser):
    story = Story(1)
    cases = {
        1: ("f8e4m3", "COLD", 2e7, 1e3, "No arithmetic roof matches f8e4m3"),
        2: ("f32", "WARM", 0, 8e5, "200% of the memory read roof"),
        3: ("bf16", "COLD", 8e6, 1e3, "25% of the bf16 wgmma roof"),
        4: ("f32", "COLD", 0, 0, "flops and bytes are unknown"),
    }
    for size, (dtype, cache, flops, nbytes, _) in cases.items():
        about, *facts = story.search(size)
        about["problem"] |= {"dtype": dtype, "cache": cache}
        add(warptune, (about, *facts[:-1], story.won(20, 80, flops, nbytes, TILE=32)))
    arithmetic = [("f32", "fma", 1e11), ("bf16", "mma", 1e12), ("bf16", "wgmma", 1.6e12)]
    shelve(warptune, H100, ("", "read", 2e10), *arithmetic)
    url = write(warptune).url
    for size, (_, cache, _, _, verdict) in cases.items():
        browser.open(url)
        browser.follow(f"N={size} ")
        assert verdict in browser.text("#roofline")
        assert ("warm caches" in browser.text("#roofline")) == (cache == "WARM")
        look(browser, f"roofline-{size}")


def test_names_and_logs_stay_text(warptune, browser):
    add_hostile(warptune)
    url = write(warptune).url
    browser.open(url)
    assert MARKUP in browser.text(PROBLEMS)
    look(browser, "hostile")
    browser.follow("</script>")
    assert browser.texts("#failures pre") == browser.texts("#effects h3") == [MARKUP]
    assert browser.driver.title.startswith(MARKUP) and not browser.texts("main img, main script")
    look(browser, "hostile-markup")
    browser.open(url)
    browser.follow("N=8")
    look(browser, "hostile-raw")


def test_the_live_filter_finds_problems_that_are_not_listed(warptune, browser):
    add(warptune, *Story(1).sweep(10_001))
    browser.open(page_url(warptune.serve("--http=0")))
    assert "latest 10,000 of 10,001" in browser.text("#winners")
    assert browser.texts(PROBLEMS)[0] == "scale N=2 f32"
    browser.find("input").send_keys("N=1")
    browser.until(lambda: browser.texts(PROBLEMS) == ["scale N=1 f32"])
    look(browser, "live-filtered")


def test_the_live_page_follows_a_job_behind_a_token(warptune, browser, tmp_path):
    secrets = Secrets(tmp_path / "secrets")
    daemon = warptune.serve("--http=0", *secrets.tls_flags()[1:], *secrets.token_flags())
    faults = ROOT / "tests/data/faults"
    warptune.run("lookup", faults, "--shape", 1000)
    browser.open(page_url(daemon).replace("//", f"//reader:{secrets.token('read')}@"))
    assert browser.text("#freshness") == "Live" and "faults N=1000" in browser.text("#misses")

    with open(tmp_path / "warptune-cpu.lease", "w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        tuning = warptune.start("tune", faults, "--shape", 1000, "--timeout", "1s")
        browser.until(lambda: "waiting for the device" in browser.text("#jobs"))
        look(browser, "live")
    assert tuning.wait() == 0
    browser.until(lambda: "FAULT=honest" in browser.text("#winners"))
    assert "done" in browser.text("#jobs") and "N=1000" not in browser.text("#misses")
    browser.follow("faults N=1000")
    assert "error" in browser.text("#failures pre") and "1 timeout" in browser.text("#failures")
    look(browser, "live-failures")

    daemon.terminate()
    browser.until(lambda: "Not up to date" in browser.text("#freshness"))
