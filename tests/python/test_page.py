"""The page that `profile --html` writes, in the Chromium that is on PATH."""

import json
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PIXELS_OF_CUBE = """() => {
    const canvas = document.getElementById("tracks");
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, 52);
    return data.filter((_, at) => at % 4 == 0 && data[at] > 200 && data[at + 2] < 10 && data[at + 3]).length;
}"""


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def open_page(browser, catlass_gen, tmp_path):
    page, faults = browser.new_page(viewport={"width": 1280, "height": 900}), []
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))

    def open_page(recipe, shape):
        source, target = tmp_path / "r.yaml", tmp_path / "page.html"
        source.write_text(json.dumps(recipe))
        catlass_gen("profile", source, "--shape", shape, "--html", target)
        page.on("request", lambda request: request.url == target.as_uri() or faults.append(request))
        page.goto(target.as_uri())
        return page

    yield open_page
    assert faults == []


def shown_range(page):
    start, _, end, _ = page.locator("#range").inner_text().split()
    return float(start), float(end)


def test_the_page_has_the_roofline_and_the_buffer_map(open_page):
    page = open_page({"dtype": "f16", "buffering": "single"}, "1024x1024x1024")
    expect(page.locator("#summary")).to_contain_text("buffering: double would take this from")
    expect(page.locator("#roofline circle")).to_have_count(2)
    # One slot of 128 × 256 f16 and one of 256 × 256, in 512 KiB.
    l1 = page.locator(".map").first
    widths = [slot.bounding_box()["width"] for slot in l1.locator("div").all()]
    assert [round(8 * width / l1.bounding_box()["width"], 1) for width in widths] == [1, 2]
    expect(page.locator("#cut")).to_have_count(0)


def test_the_timeline_zooms_pans_and_names_an_instruction(open_page):
    page = open_page({"dtype": "f16"}, "128x256x8192")
    _, end = shown_range(page)
    assert page.evaluate(PIXELS_OF_CUBE) > 3000

    page.click("#zoom-in")
    assert shown_range(page) == pytest.approx((0, end / 2), abs=0.01)
    box = page.locator("#tracks").bounding_box()
    on_mte2 = box["y"] + 6
    page.mouse.move(900, on_mte2)
    page.mouse.down()
    page.mouse.move(600, on_mte2)
    page.mouse.up()
    start, stop = shown_range(page)
    assert start > 0 and stop - start == pytest.approx(end / 2, abs=0.02)
    expect(page.locator("#tip")).to_contain_text("Nd2Nz L1")
    expect(page.locator("#tip")).to_contain_text("kernel.rs:")

    page.keyboard.down("Control")
    page.mouse.wheel(0, -100)
    page.keyboard.up("Control")
    expect(page.locator("#range")).not_to_have_text(f"{start:.2f} to {stop:.2f} µs")
    assert start < shown_range(page)[0] < shown_range(page)[1] < stop
    page.click("#zoom-all")
    assert shown_range(page) == (0, end)


def test_a_long_launch_is_drawn_to_its_end_and_says_what_is_cut(open_page):
    page = open_page({"dtype": "f16"}, "4096x6144x4096")
    expect(page.locator("#cut")).to_contain_text("cut after the first")
    assert page.evaluate(PIXELS_OF_CUBE) > 9000


def test_an_empty_problem_and_a_hostile_name_give_a_sound_page(open_page):
    name = "</script></title><img src=x onerror=alert(1)>"
    page = open_page({"name": name, "dtype": "f16"}, "0x16x16")
    expect(page.locator("h1")).to_contain_text(name)
    expect(page.locator("img")).to_have_count(0)
