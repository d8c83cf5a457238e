"""Server-sent events from uvicorn, directly and through nginx."""

import pytest

from tests import asgi
from tests.load.drivers.http.test_http2_servers import running
from tests.postgres import free_port
from tests.support import need

pytestmark = pytest.mark.slow

NGINX = """
daemon off; master_process off; pid nginx.pid; error_log stderr crit;
events {}
http {
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi; access_log off;
    server {
        listen 127.0.0.1:%(plain)d; listen 127.0.0.1:%(h2c)d http2;
        gzip on; gzip_types text/event-stream;
        location / { proxy_pass %(origin)s; proxy_http_version 1.1; proxy_buffering off; }
    }
}
"""


@pytest.fixture(scope="module")
def origin():
    with asgi.served() as url:
        yield url


@pytest.fixture(params=["direct", "nginx with gzip", "nginx over HTTP/2"])
def site(request, origin, tmp_path):
    """The keys of `http` that lead to the application."""
    if request.param == "direct":
        yield {"url": origin}
        return
    need("nginx")
    ports = {"plain": free_port(), "h2c": free_port()}
    (tmp_path / "nginx.conf").write_text(NGINX % (ports | {"origin": origin}))
    with running(["nginx", "-e", "stderr", "-p", tmp_path, "-c", "nginx.conf"], ports["h2c"], cwd=tmp_path):
        if "gzip" in request.param:
            yield {"url": f"http://127.0.0.1:{ports['plain']}", "headers": {"Accept-Encoding": "gzip"}}
        else:
            yield {"url": f"http://127.0.0.1:{ports['h2c']}", "version": 2}


def test_a_model_server_is_timed_and_one_that_falls_over_is_an_error(rig, site):
    chat, asked = site | {"path": "/chat", "events": True}, {"prompt": "a b c", "think_s": 0.1, "gap_s": 0.05}
    keys = {"parse": "json", "until": "value == '[DONE]'", "count": 4, "concurrency": 2}
    encoding = "gzip" if "headers" in site else "none"
    expect = ["value.token in 'abc'", f"headers['content-encoding'] | default('none') == '{encoding}'"]
    result = rig(http=chat | {"json": asked}, expect=expect, processes=2, **keys)
    assert (result["ok"], result["records"], result["error_examples"]) == (4, 12, {})
    first, gap, whole = (result[key] for key in ("first_message_ms", "message_gap_ms", "latency_ms"))
    assert first["min"] >= 99 and gap["max"] >= 40 and first["mean"] + 2 * gap["mean"] <= whole["mean"]
    assert rig(http=chat | {"json": asked | {"crash": True}}, count=2)["error_kinds"] == {"incomplete_response": 2}


def test_a_watch_goes_on_where_its_stream_ended(rig, site):
    feed = site | {"path": "/feed?limit=3&age=2", "events": True}
    expect = ["event == 'tick'", "event_id | int == value.n", {"name": "resumed", "that": "value.n != 5"}]
    result = rig(http=feed, watch=True, parse="json", expect=expect, sent_at="value.at", concurrency=2, duration="1s")
    assert set(result["error_kinds"]) == {"stream_ended", "expect:resumed"}
    assert result["error_kinds"]["expect:resumed"] == 2  # each worker came to it once
    assert result["lag_ms"]["min"] >= 2000 and result["ok"] == result["records"] >= 6


def test_a_flow_and_a_mix_share_cookies_with_their_streams_and_read_the_last_message(rig, site):
    stream = site | {"events": True}
    steps = [
        {"id": "inbox", "http": stream | {"path": "/moved", "follow_redirects": True}},
        {"id": "ticks", "http": stream | {"path": "/feed"}, "until": "event_id == '2'"},
        {
            "http": site | {"path": "/whoami?user=${{ inbox.value }}"},
            "expect": "value == 'true' and ticks.records == 2",
        },
    ]
    flow = {"open": [{"http": site | {"path": "/login"}}], "steps": steps}
    mix = {"user": {"flow": flow}, "feed": {"http": stream | {"path": "/feed"}, "until": "records == 4"}}
    result = rig(mix=mix, count=12, concurrency=3)
    assert (result["ok"], result["records"], result["error_examples"]) == (12, 48, {})
    assert result["by_name"]["ticks"]["ok"] > 0 and result["by_name"]["feed"]["ok"] > 0


def test_the_times_of_messages_come_from_all_machines_and_reach_checks_and_reports(cli, origin):
    outcome = cli.run(
        """
        steps:
          - id: chat
            load:
              http: {url: URL/chat, events: true, json: {prompt: a b, think_s: "${{ 0.01 + 0.2 * op.worker }}"}}
              count: 2
              concurrency: 2
              machines: 2
          - assert: chat.first_message_ms.p05 < chat.first_message_ms.max and chat.first_message_ms.max >= 200
          - assert: chat.message_gap_ms.p50 >= 0 and chat.records == 6
        """.replace("URL", origin),
        code=0,
    )
    assert "First message p99" in outcome.markdown and "Message gap p50" in outcome.markdown
