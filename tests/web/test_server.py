"""Tests for the web server's startup, URL token, static files, state and event stream."""

import json
import re
import socket
from contextlib import closing, contextmanager
from http import HTTPStatus
from http.client import HTTPConnection
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from tests.driver import ENGLISH_TRANSLATOR, write_file
from tests.tui.screen_driver import ScreenDriver
from tracker.core.errors import UserError
from tracker.web import address
from tracker.web.process import render_qr_code

EMPTY_NOT_FOUND_RESPONSE = SimpleNamespace(status=HTTPStatus.NOT_FOUND, text="")


@pytest.fixture
def occupied_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield listener.getsockname()[1]


@contextmanager
def open_url(url, method="GET"):
    url_parts = urlsplit(url)
    assert url_parts.hostname == "127.0.0.1"
    with closing(HTTPConnection(url_parts.netloc, timeout=30)) as connection:
        connection.request(method, url_parts.path)
        with connection.getresponse() as response:
            yield response


def fetch_url(url, method="GET"):
    with open_url(url, method) as response:
        return SimpleNamespace(status=response.status, text=response.read().decode())


def fetch_state(server_url):
    return json.loads(fetch_url(f"{server_url}state").text)


def read_next_state(stream):
    state_event = next(line for line in stream if line.startswith(b"data: {"))
    return json.loads(state_event.removeprefix(b"data: "))


def get_combatant(state, name):
    return next(combatant for combatant in state["combatants"] if combatant["name"] == name)


def mock_network_adapters(monkeypatch, **addresses):
    adapters = [SimpleNamespace(nice_name=name, ips=[SimpleNamespace(ip=ip)]) for name, ip in addresses.items()]
    monkeypatch.setattr("ifaddr.get_adapters", lambda: adapters)


def test_invalid_token_or_path_returns_empty_404(watch_server):
    assert re.fullmatch(r"http://127\.0\.0\.1:\d+/[\w-]{20,}/", watch_server.url)
    origin, token, _ = watch_server.url.rsplit("/", 2)
    paths = ["", "state", "events", "page.js", f"{token[:-1]}/state", f"{token}x/state", "%C3%A9/", f"{token}/other"]
    for path in paths:
        assert fetch_url(f"{origin}/{path}") == EMPTY_NOT_FOUND_RESPONSE, f"GET /{path}"


def test_any_method_without_token_returns_empty_404(watch_server):
    origin = watch_server.url.rsplit("/", 2)[0]
    for method in ("HEAD", "POST", "PUT", "DELETE", "PATCH", "OPTIONS"):
        for path in ("", "state", "a%0Ab"):
            assert fetch_url(f"{origin}/{path}", method) == EMPTY_NOT_FOUND_RESPONSE, f"{method} /{path}"


def test_state_is_read_only(watch_server):
    for method in ("POST", "PUT", "DELETE"):
        assert fetch_url(f"{watch_server.url}state", method).status == HTTPStatus.METHOD_NOT_ALLOWED, method


def test_static_files_contain_no_external_urls(watch_server):
    for path in ("", "page.css", "page.js"):
        response = fetch_url(watch_server.url + path)
        assert response.status == HTTPStatus.OK, f"GET /{path}"
        assert re.findall(r"https?://", response.text) == [], f"GET /{path}"


def test_state_contains_only_player_visible_data(watch_server):
    state = fetch_state(watch_server.url)
    assert state["title"] == "The ember vault"
    assert state["turn"] == "Ogre"
    assert get_combatant(state, "Anne")["hp"] == 30 - 3
    ogre = get_combatant(state, "Ogre")
    assert ogre["hp"] is None
    assert ogre["health"]["text"] == "badly hurt"
    assert ogre["conditions"][0]["text"] == "prone"

    del state["theme"]  # Its hexadecimal colours could contain the numbers below.
    state_json = json.dumps(state, ensure_ascii=False)
    # The numbers are the Ogre's maximum HP, damage taken, current HP, initiative, defense and attack bonus.
    for secret in ("Spy", "777", "444", "333", "55", "19", "+13", "traitor", "doomed", "butler"):
        assert secret not in state_json


def test_event_stream_sends_full_state_on_connect_and_on_change(watch_server):
    with open_url(f"{watch_server.url}events") as stream:
        assert read_next_state(stream) == fetch_state(watch_server.url)
        watch_server.press_gm_keys("danne 5<enter>")
        state = read_next_state(stream)
    assert get_combatant(state, "Anne")["hp"] == 30 - 3 - 5
    assert len(state["combatants"]) == 3 + 6  # Anne, Bruno, the Ogre and the kobolds. The Spy is hidden.


def test_scene_in_preparation_is_not_sent_until_party_enters(watch_server):
    with open_url(f"{watch_server.url}events") as stream:
        read_next_state(stream)
        watch_server.press_gm_keys("opThe lair<enter><enter>aKraken<enter>")
        watch_server.press_gm_keys("o/vault<enter><enter>danne 5<enter>")
        assert "Kraken" not in str(read_next_state(stream))
        watch_server.press_gm_keys("o/lair<enter>s")
        assert read_next_state(stream)["title"] == "The lair"


def test_watch_command_reports_port_in_use(run_cli, occupied_port):
    result = run_cli("watch", "--web", "--host", "127.0.0.1", "--port", occupied_port)
    assert result.status != 0
    assert result.out == ""
    assert f"Port {occupied_port} is taken" in result.err


def test_lan_address_detection_skips_loopback_and_virtual_adapters(monkeypatch):
    mock_network_adapters(monkeypatch, lo="127.0.0.1", docker0="172.17.0.1", vboxnet0="192.168.56.1", wlan0="10.0.0.7")
    assert address.detect_lan_address() == "10.0.0.7"


def test_lan_address_detection_fails_without_network(monkeypatch):
    mock_network_adapters(monkeypatch, lo="127.0.0.1")
    with pytest.raises(UserError) as error_info:
        address.detect_lan_address()
    assert "no local network" in ENGLISH_TRANSLATOR(error_info.value.message)


def test_gm_screen_starts_server_after_confirmation_and_stops_it(directories):
    write_file(directories.settings_path, 'web_host = "127.0.0.1"\nweb_port = 0')
    with ScreenDriver("title Cave; add Anne side=party", size=(80, 24)) as gm_screen:
        gm_screen.press_keys("W")
        assert gm_screen.model.seat_manager is None

        gm_screen.press_keys("<enter>")
        server = gm_screen.model.seat_manager.server
        qr_code_rows = [row.strip() for row in render_qr_code(server.url)]
        assert gm_screen.list_missing(server.url, *qr_code_rows) == []
        assert fetch_state(server.url)["title"] == "Cave"

        gm_screen.press_keys("<escape>Wx")
        assert gm_screen.model.seat_manager is None
        assert not server.is_running


def test_gm_screen_reports_port_in_use(directories, occupied_port):
    write_file(directories.settings_path, f'web_host = "127.0.0.1"\nweb_port = {occupied_port}')
    with ScreenDriver("add Anne") as gm_screen:
        gm_screen.press_keys("W<enter>")
        assert gm_screen.model.seat_manager is None
        assert f"Port {occupied_port} is taken" in gm_screen.text
