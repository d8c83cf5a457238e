import json


def test_a_probe_reads_a_reply_whatever_its_charset_is_called(cli, serve):
    codings = {"utf8mb4": "utf-8", "undefined": "utf-8", "base64": "utf-8", "latin1": "latin1"}

    async def answer(seen, writer):
        body = "é".encode(codings[charset := seen.target[1:]])
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/plain; charset={charset}\r\nContent-Length: {len(body)}\r\n\r\n"
        return head.encode() + body

    url = serve(answer).url
    outcome = cli.run(json.dumps({"steps": [{"id": n, "request": {"http": f"{url}/{n}"}} for n in codings]}, indent=1))
    assert [outcome.cell["steps"][name]["value"] for name in codings] == ["é"] * 4


def test_a_reply_beyond_the_limit_is_refused(cli, serve):
    server = serve(b"HTTP/1.1 200 OK\r\nContent-Length: 17000000\r\n\r\n" + bytes(17_000_000))
    assert "16 MiB" in cli.run(f"steps:\n- wait: {{http: '{server.url}'}}", code=1).cell["reason"]
