"""Tests for the player web page in Chromium."""

import shutil
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.driver import write_file

CHROMIUM_PATH = shutil.which("chromium")
PHONE_VIEWPORT = {"width": 360, "height": 640}
TV_VIEWPORT = {"width": 1920, "height": 1080}

pytestmark = pytest.mark.skipif(not CHROMIUM_PATH, reason="Chromium is not installed")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM_PATH)


@pytest.fixture
def page(browser, watch_server):
    """A phone-sized page connected to `watch_server`. An uncaught JavaScript error fails the test."""
    page_errors = []
    with browser.new_page(viewport=PHONE_VIEWPORT) as page:
        page.on("pageerror", page_errors.append)
        page.goto(watch_server.url)
        expect(page.locator("#title")).to_have_text("The ember vault")
        yield page
    assert page_errors == []


def measure_overflow(page):
    """Return the number of pixels by which `page` exceeds its viewport, as `x` and `y`."""
    script = "html => ({x: html.scrollWidth - innerWidth, y: html.scrollHeight - innerHeight})"
    return page.locator("html").evaluate(script)


def assert_in_viewport(page, selector):
    box = page.locator(selector).bounding_box()
    assert box["y"] >= 0, f"{selector} starts above the viewport"
    assert box["y"] + box["height"] <= page.viewport_size["height"], f"{selector} ends below the viewport"


def test_updated_page_fits_phone_and_tv_viewports(page, watch_server):
    long_name = "W" * 60
    watch_server.press_gm_keys(f"a{long_name} side=party init=0<enter>dbruno 25<enter>dk1 2<enter>")
    expect(page.locator("#announcements")).to_contain_text("Bruno collapses")
    expect(page.locator("#order .acting")).to_contain_text("Ogre")
    expect(page.locator("#order")).to_contain_text("Kobold ×6")
    assert measure_overflow(page)["x"] == 0
    page.set_viewport_size(TV_VIEWPORT)
    assert measure_overflow(page) == {"x": 0, "y": 0}


def test_html_in_name_is_escaped(page, watch_server):
    name = "<b>Léa</b>&amp;"
    # `press_gm_keys` would parse `<b>` as the name of a key.
    for key in f"a{name} side=party":
        watch_server.gm_screen.model.handle_key(key)
    watch_server.press_gm_keys("<enter>")
    expect(page.locator("#party")).to_contain_text(name)
    expect(page.locator("#order")).to_contain_text(name)


def test_turn_cue_tracks_selected_character_across_reload(page, watch_server):
    page.locator("#party .card", has_text="Anne").click()
    expect(page.locator("#cue")).to_contain_text("Turns before yours: 3")  # The Ogre, Bruno and the squad.
    watch_server.press_gm_keys("nn")
    expect(page.locator("#cue")).to_contain_text("You are next")
    watch_server.press_gm_keys("n")
    page.reload()
    expect(page.locator("#cue")).to_contain_text("Your turn!")


def test_page_is_marked_stale_until_it_reconnects(page, watch_server):
    original_url = watch_server.url
    watch_server.stop_server()
    expect(page.locator("#stale")).to_be_visible()
    watch_server.press_gm_keys("danne 5<enter>")
    watch_server.start_server(urlsplit(original_url).port)
    assert watch_server.url == original_url
    expect(page.locator("#party")).to_contain_text(f"{30 - 3 - 5}/30")
    expect(page.locator("#stale")).to_be_hidden()


def test_resumed_page_reopens_event_stream(page, watch_server):
    dispatch_scripts = ("document.dispatchEvent(new Event('visibilitychange'))", "dispatchEvent(new Event('pageshow'))")
    for dispatch_script in dispatch_scripts:
        with page.expect_request(f"{watch_server.url}events"):
            is_stale = page.evaluate(f"{dispatch_script}; !document.querySelector('#stale').hidden")
            assert is_stale, f"the page is not marked stale after {dispatch_script}"
        expect(page.locator("#stale")).to_be_hidden()


def test_hidden_page_closes_event_stream(page):
    page.evaluate("Object.defineProperty(document, 'hidden', {value: true}); null")
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    assert page.evaluate("stream.readyState") == page.evaluate("EventSource.CLOSED")


def test_tv_viewport_fits_eight_dying_party_members_in_french(page, watch_server):
    watch_server.press_gm_keys(
        "FF:ajouter Mousquetaire x6 camp=pj pv=9<enter>:effet @party aveuglé,empoisonné,effrayé<enter>"
    )
    watch_server.press_gm_keys(":dégâts @party 9<enter>:dégâts Anne,Bruno 18<enter>")
    page.set_viewport_size(TV_VIEWPORT)
    expect(page.locator("#party .card.down")).to_have_count(6 + 2)
    expect(page.locator("html")).to_have_attribute("lang", "fr")
    assert measure_overflow(page) == {"x": 0, "y": 0}
    for selector in ("#party", "#turn", "#journal li:first-child"):
        assert_in_viewport(page, selector)


def test_seats_persist_across_reload_scene_change_and_restart(browser, seat_server):
    def wait_for_text(page, selector, text):
        seat_server.wait_until(lambda: text in page.locator(selector).inner_text())

    def accept_offer():
        seat_server.wait_until(lambda: seat_server.gm_screen.model.pending_offer)
        seat_server.press_gm_keys("<tab>")

    def claim_seat(name):
        page = browser.new_page(viewport=PHONE_VIEWPORT)
        page.goto(original_url)
        wait_for_text(page, "#mine", "take their seat")
        page.locator(".card", has_text=name).click()
        accept_offer()
        return page

    original_url = seat_server.url
    tv_page = browser.new_page(viewport=TV_VIEWPORT)
    tv_page.goto(original_url)
    seat_pages = [claim_seat(name) for name in ("Anne", "Bruno", "Lyra")]
    anne_page, bruno_page, lyra_page = seat_pages

    # Anne proposes an attack and enters its rolls.
    wait_for_text(anne_page, "#seat", "Sword")
    for label in ("Sword", "Ogre", "Propose"):
        anne_page.locator("#seat button", has_text=label).click()
    accept_offer()
    for roll_purpose, total in (("to hit", "21"), ("damage", "9")):
        wait_for_text(anne_page, "#questions", roll_purpose)
        anne_page.fill("input", total)
        anne_page.click("text=My total")
    seat_server.wait_until(lambda: seat_server.gm_screen.game["Ogre"]["hp"] == 777 - 9)

    # Every seat rolls a saving throw. The other answers must not reset Lyra's focus or unsubmitted input.
    seat_server.press_gm_keys("n:attack @party breath<enter>")
    bruno_page.reload()
    for page in seat_pages:
        wait_for_text(page, "#questions", "DEX")
    assert_in_viewport(lyra_page, "#order")
    assert_in_viewport(lyra_page, "#cue")
    lyra_page.fill("input", "2")
    anne_page.fill("input", "20")
    anne_page.press("input", "Enter")
    bruno_page.click("text=Roll for me")
    wait_for_text(anne_page, "#cue", "Turns before yours")
    assert lyra_page.evaluate("document.activeElement.name") == "text"
    assert lyra_page.evaluate("document.activeElement.value") == "2"
    lyra_page.click("text=The dice")
    wait_for_text(tv_page, "#party", "25/30")  # Anne succeeds and takes half of the 10 damage.
    seat_server.gm_screen.game.assert_combatant("Lyra", hp=30 - 10)

    # The seats remain valid after a scene change and a restart.
    scene_path = write_file("cave.csv", "name,hp,init\nRat,3,1")
    seat_server.press_gm_keys(f":scene {scene_path}<enter>n")
    seat_server.restart_gm_screen()
    assert seat_server.url == original_url
    assert "served again" in str(seat_server.gm_screen.model.notifications)
    wait_for_text(tv_page, "#order", "Rat")
    end_turn_button = anne_page.locator("text=End my turn")
    seat_server.wait_until(lambda: anne_page.locator("#stale").is_hidden() and end_turn_button.is_visible())
    end_turn_button.click()
    accept_offer()
    wait_for_text(bruno_page, "#cue", "Your turn!")
    for page in (tv_page, *seat_pages):
        page.close()
