"""`follow_redirects`."""

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("status", "method", "body"), [(302, "GET", b""), (303, "GET", b""), (307, "POST", b"x"), (308, "POST", b"x")]
)
def test_the_method_and_body_after_a_redirect(drive, shop, status, method, body):
    shop.routes["/a/b"] = status, b"", [("Location", "c?d=1"), ("Set-Cookie", "seen=1")]
    result = drive("flow: {steps: [{http: {url: SITE/a/b, body: x, follow_redirects: true}}]}\ncount: 1")
    last = shop.seen[-1]
    assert (last.method, last.target, last.body, last.headers["cookie"]) == (method, "/a/c?d=1", body, "seen=1")
    assert (result["ops"], result["by_status"]) == (1, {"200": 1})


def test_credentials_do_not_go_to_another_server(drive, shop, shops):
    other = shops()
    shop.routes["/a"] = 302, b"", [("Location", f"{other.url}/b")]
    drive("http: {url: SITE/a, follow_redirects: true, headers: {Authorization: x, Cookie: a=b}}\ncount: 1")
    (seen,) = other.seen
    assert seen.headers.keys().isdisjoint({"authorization", "cookie"})
    assert seen.headers["host"] == other.url.removeprefix("http://")


@pytest.mark.parametrize(
    ("location", "kind"), [("/a", "too_many_redirects"), ("/items/none", "http_404"), ("mailto:x", "bad_redirect")]
)
def test_a_redirect_that_leads_nowhere_is_an_error(drive, shop, location, kind):
    shop.routes["/a"] = 302, b"", [("Location", location)]
    assert drive("http: {url: SITE/a, follow_redirects: true}\ncount: 1", code=1)["error_kinds"] == {kind: 1}
    assert drive("http: SITE/a\ncount: 1")["by_status"] == {"302": 1}
