import os
import shutil
import threading

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright

from kgx.curation.page.server import ReviewServer
from tests.curation.studio import plant, snapshot

MARKUP = "<img src=x onerror=\"document.title='ran'\"></script>"


@pytest.fixture
def server(db):
    db.execute(
        "CREATE (a:Film {name: $name})-[:director]->(:Person {name: 'Scott'}), "
        "(:Film {name: 'Legend'})-[:starring]->(:Person {name: 'Cruise'})",
        name=MARKUP,
    )
    plant(
        db,
        ("missing", MARKUP, "starring", "Cruise"),
        ("missing", MARKUP, "director", "Cruise"),
        ("missing", "Legend", "director", "Scott"),
        ("suspect", "Legend", "starring", "Cruise"),
    )
    with ReviewServer(db, by="ann") as running:
        threading.Thread(target=running.serve_forever, args=[0.05]).start()
        yield running
        running.shutdown()


@pytest.fixture
def page():
    browser = shutil.which("chromium") or shutil.which("chromium-browser")
    if not browser:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not installed")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=browser).new_page()


def test_findings_are_reviewed_by_keyboard(db, server, page):
    requests, errors = [], []
    page.on("request", lambda request: requests.append(request.url))
    page.on("pageerror", lambda error: errors.append(error))
    page.goto(server.link)
    expect(page.locator("#triple")).to_have_text(f"{MARKUP} starring Cruise")
    expect(page.locator("#drawing .node")).to_have_count(3)

    for key in ("a", "r", "s", "Control+a", "a"):
        page.keyboard.press(key)
    expect(page.locator("#queue b")).to_have_text(["accepted", "rejected", "add", "accepted"])
    links = "MATCH (a)-[r]->(b) RETURN a.name, type(r), b.name ORDER BY a.name, type(r)"
    added = [(MARKUP, "director", "Scott"), (MARKUP, "starring", "Cruise")]
    assert [tuple(row) for row in db.fetch(links)] == added

    page.keyboard.press("u")
    expect(page.locator("#queue b")).to_have_text(["accepted", "rejected", "add", "remove"])
    assert [tuple(row) for row in db.fetch(links)] == [*added, ("Legend", "starring", "Cruise")]
    assert db.curate.list(status="rejected").rows[0]["decided_by"] == "ann"

    # Letters typed into the search box decide nothing.
    page.keyboard.press("/")
    page.keyboard.type("cruise")
    expect(page.locator("#queue b")).to_have_text(["remove"])
    db.execute("MATCH ({name: 'Legend'})-[r]->() DELETE r")
    page.keyboard.press("Enter")
    page.keyboard.press("a")
    expect(page.locator("#message")).to_have_text("Refused: the triple is no longer stored.")

    assert (page.title(), errors) == ("kgx review", [])
    assert all(url.startswith(server.link.partition("?")[0]) for url in requests)


def test_only_the_page_itself_is_answered(db, server):
    base, before = server.link.partition("/?")[0], snapshot(db)
    wish = {"id": db.curate.list().rows[0]["id"], "status": "accepted"}
    token = {"X-Token": server.token}
    assert server.server_address[0] == "127.0.0.1"
    with httpx.Client(base_url=base, trust_env=False, timeout=30) as client:
        assert [client.get(path).status_code for path in ("/", "/?token=é", "/findings")] == [403] * 3
        for headers in (
            {},
            {"X-Token": "x"},
            token | {"Origin": "http://example.org"},
            token | {"Host": "example.org"},
        ):
            assert client.post("/decisions", json=wish, headers=headers).status_code == 403
        for body in (b"[", b'{"id": 1, "status": "accepted"}', b" " * 2000):
            assert client.post("/decisions", content=body, headers=token).status_code == 400
        assert client.get("/findings?kinds=other", headers=token).status_code == 400
        assert snapshot(db) == before
        assert client.post("/decisions", json=wish, headers=token | {"Origin": base}).status_code == 200
    assert snapshot(db) != before
