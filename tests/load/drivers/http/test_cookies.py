"""The cookie jar."""

import time

import pytest

from runner.load.drivers.http.cookies import MAX_COOKIES, CookieJar


def sent(headers, host="a.test", path=b"/app/x", secure=False):
    jar = CookieJar()
    for header in headers:
        jar.take(header.encode(), "a.test", b"/app/login")
    return jar.header_for(host, path, secure=secure).decode()


@pytest.mark.parametrize(
    ("headers", "request_", "expected"),
    [
        (["a=1", 'b = "x=y" ; HttpOnly'], {}, 'a=1; b="x=y"'),
        (["a=1", "a=2"], {}, "a=2"),
        (["a=1; Path=/", "a=2; path=/app"], {}, "a=2; a=1"),
        (["a=1"], {"path": b"/other"}, ""),
        (["a=1; Path=/app"], {"path": b"/apple"}, ""),
        (["a=1"], {"host": "b.a.test"}, ""),
        (["a=1; Domain=.A.test"], {"host": "b.a.test"}, "a=1"),
        (["a=1; Domain=a.test"], {"host": "ba.test"}, ""),
        (["a=1; Domain=b.test"], {"host": "b.test"}, ""),
        (["a=1; Secure"], {}, ""),
        (["a=1; Secure"], {"secure": True}, "a=1"),
        (["a=1", "a=; Max-Age=0"], {}, ""),
        (["a=1", "a=; expires=Thu, 01-Jan-1970 00:00:00 GMT"], {}, ""),
        (["a=1; Max-Age=60; Expires=Thu, 01 Jan 1970 00:00:00 GMT"], {}, "a=1"),
        (["a=1; Max-Age=soon; Expires=never"], {}, "a=1"),
        (["junk", "=1"], {}, ""),
    ],
)
def test_what_is_sent(headers, request_, expected):
    assert sent(headers, **request_) == expected


def test_a_server_cannot_fill_the_memory():
    cookies = sent([f"c{n}=1" for n in range(MAX_COOKIES + 5)]).split("; ")
    assert (len(cookies), cookies[0]) == (MAX_COOKIES, "c5=1")


def test_a_header_that_was_sent_before_gives_way_to_a_new_cookie_and_to_the_clock(monkeypatch):
    jar = CookieJar()

    def after(header, path=b"/"):
        jar.take(header, "a.test", b"/")
        return jar.header_for("a.test", path, secure=False)

    assert (after(b"a=1"), after(b"b=2; Max-Age=60"), after(b"")) == (b"a=1", b"a=1; b=2", b"a=1; b=2")
    later = time.time() + 61
    monkeypatch.setattr(time, "time", lambda: later)
    assert (after(b""), after(b"c=3; Path=/c"), after(b"", b"/c")) == (b"a=1", b"a=1", b"c=3; a=1")
