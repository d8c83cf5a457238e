import re
import subprocess

import pytest
import yaml

from runner.importing.curl import read_curl
from runner.importing.scenario import draft
from runner.importing.shell import commands_in
from runner.spec.problems import BadInput
from tests.support import need


def imported(text, hosts=()):
    found = read_curl(text, list(hosts))
    return draft(found.requests, description="A test.", load={"count": 1})


CHROME_CMD = (
    'curl ^"http://127.0.0.1/a?x=^%^20&y=^\\[1^\\]^" ^\n  -H ^"a: ^\\^"b^\\^"^" ^\n'
    '  --data-raw ^"^{^\\^"p^\\^":^\\^"c:^\\^\\d^\n\n^$e^\\^"^}^" &\ncurl ^"http://127.0.0.1/b^"'
)


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff" + text.replace("\n", "\r\n")])
@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("curl 'a' \\\n  -H 'b: c' ;\ncurl d", [["curl", "a", "-H", "b: c"], ["curl", "d"]]),
        (r"curl $'it\'s\u0021\041\r\n\\n\xc3\xa9\ud83d\ude00'", [["curl", "it's!!\r\n\\né😀"]]),
        ("# mine\ncurl a'b'\"\\$c\\d\" '' | jq .\n", [["curl", "ab$c\\d", ""]]),
        ('curl \'x ^"y\' "z ^"', [["curl", 'x ^"y', "z ^"]]),
        (
            CHROME_CMD,
            [
                ["curl", "http://127.0.0.1/a?x=%20&y=\\[1\\]", "-H", 'a: "b"', "--data-raw", '{"p":"c:\\d\n$e"}'],
                ["curl", "http://127.0.0.1/b"],
            ],
        ),
        ('curl.exe "a^b" ^\n -d "{""k"":1}" -H ^"x: \\$y^"', [["curl.exe", "a^b", "-d", '{"k":1}', "-H", "x: $y"]]),
    ],
)
def test_words_are_what_the_browser_quoted(text, words, saved):
    assert commands_in(saved(text)) == words


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ('-d "$(echo hunter2)"', "nothing is evaluated"),
        ("-d `echo hunter2`", "nothing is evaluated"),
        ('\\\n -H "Authorization: $hunter2"', "line 2 .* variable"),
        ("-d 'hunter2", "not closed"),
        ("-d a=1&b=hunter2", "'&' outside quotes"),
        ("; echo hunter2", "command 2 does not start with curl"),
        *[
            (f"{option} @hunter2", f"{option} would read a file")
            for option in ("--data", "--data-binary", "--data-urlencode", "--json", "--header", "--cookie", "--config")
        ],
        ("-F a=@hunter2", "--form would read a file"),
        ("-F 'a=<hunter2'", "--form would read a file"),
        ("-F 'a=hunter2;type=text/x'", "--form-string"),
        ("-F a=1 -F a=hunter2", "one name"),
        ("--novel hunter2", "--novel cannot be carried over"),
        ("--user=a:hunter2", "--user cannot .* space"),
        ("-u hunter2", "no password"),
        ("-H", "lacks its value"),
        (r"-H $'a: hunter2\r\nb: c'", "line break"),
        (r"-d $'hunter2\xe9'", "not UTF-8"),
        ("-X 'GET /hunter2'", "method"),
        ("'http://127.0.0.1/{a,hunter2}'", "pattern"),
        ("ftp://a:hunter2@127.0.0.1/", "URL is not valid"),
        ("http://127.0.0.1/ " * 200, "limit of 200"),
    ],
    ids=lambda text: text[:30],
)
def test_what_cannot_be_sent_as_it_is_is_refused_without_quoting_it(arguments, message):
    with pytest.raises(BadInput, match=message) as refusal:
        imported(f"curl http://127.0.0.1/ {arguments}")
    assert "hunter2" not in str(refusal.value)


def test_options_become_keys_or_are_named():
    found = read_curl("curl -skL --http2 --retry 3 -x 127.0.0.1:1 -H 'Accept:' https://127.0.0.1/", [])
    assert found.requests[0].keys == {"ok": "2xx", "follow_redirects": True, "tls": {"verify": False}, "version": 2}
    assert re.findall(r"--\w+|accept", " ".join(found.notes)) == ["--retry", "--proxy", "accept"]


def test_copy_all_leaves_out_assets_and_other_hosts():
    text = "curl 127.0.0.1/ ;\ncurl 127.0.0.1/a.css ;\ncurl 127.0.0.2/t ;\ncurl 'data:,x' ;\ncurl 127.0.0.1/api"
    found = read_curl(text, [])
    assert [request.url for request in found.requests] == ["http://127.0.0.1/", "http://127.0.0.1/api"]
    assert found.left_out == {"static assets": 1, "other hosts": 1, "not HTTP": 1}
    assert [request.url for request in read_curl(text, ["127.0.0.2"]).requests] == ["http://127.0.0.2/t"]
    with pytest.raises(BadInput, match="the hosts are"):
        read_curl(text, ["127.0.0.3"])


@pytest.mark.parametrize(
    "arguments",
    [
        "-H 'authorization: Bearer S3CR'",
        "-H 'X-Api-Key: S3CR'",
        "-H 'X-CSRFToken: S3CR'",
        "-b 'a=S3CR'",
        "-u S3CR:",
        "--oauth2-bearer S3CR",
        "http://me:S3CR@127.0.0.1/",
        "'http://127.0.0.1/?a=1&access_token=S3CR'",
        "'http://127.0.0.1/?next=%2Fa%3Ftoken%3DS3CR'",
        "'http://127.0.0.1/a;jsessionid=S3CR'",
        "-e 'http://127.0.0.1/?token=S3CR'",
        "-e 'http://me:S3CR@127.0.0.1/'",
        "-d 'user%5Bpassword%5D=S3CR'",
        "-d 'flag&password=S3CR'",
        "-F password=S3CR",
        "-d 'first name=a&password=S3CR'",
        "-d dsn=postgres://me:S3CR@db/",
        "http://127.0.0.1/reset/eyJhbGciOiJub25lIn0.S3CR.x",
        """--json '[{"name":"password","value":"S3CR"}]'""",
        """-d '{"a": ["b", {"clientSecret": "x\\"S3CR"}]}'""",
        """--json '{"tokens":1,"api_keys":["x","S3CR"]}'""",
        """--json '{"password":{"old":"S3CR"}}'""",
        """--json '{"variables":"{\\"password\\":\\"S3CR\\"}"}'""",
        """--json '{"query":"mutation { login(password: \\"S3CR\\") }"}'""",
        "-d '<a><Password>S3CR</Password></a>'",
        r"""--data-raw $'--b\r\nContent-Disposition: form-data; name="pwd"\r\n\r\nS3CR\r\n--b--'""",
        "-H 'X-Token: S3CR/a+b=' -e 'http://127.0.0.1/S3CR%2fa%252Bb%3D' --json '[\"S3CR\\/a+b\\u003d\"]'",
        "-b 'sid=S3CRabcdefgh' http://127.0.0.1/S3CRabcdefgh",
        "-H 'Authorization: Basic bWU6UzNDUmFiY2Q=' -d note=S3CRabcd",
    ],
)
def test_a_credential_is_neither_written_nor_printed(arguments):
    scenario = imported(f"curl http://127.0.0.1/ {arguments}")
    assert "s3cr" not in f"{scenario.text} {scenario.notes}".lower()
    params = yaml.safe_load(scenario.text)["params"]
    assert scenario.secrets
    for secret in scenario.secrets:
        assert params[secret.param] == {"env": secret.env, "secret": True, "help": secret.about}
        assert secret.env.startswith("SCENARIO_") and secret.env in " ".join(scenario.notes)


def test_ordinary_fields_stay_readable():
    scenario = imported("""curl '127.0.0.1/?key=a&page_token=b&author=c' --json '{"max_tokens":5,"passed":"x"}'""")
    assert not scenario.secrets
    assert yaml.safe_load(scenario.text)["steps"][0]["load"]["http"]["json"] == {"max_tokens": 5, "passed": "x"}


def test_a_long_body_stays_one_value():
    body = str(list(range(1000))).replace(" ", "")
    assert yaml.safe_load(imported(f"curl 127.0.0.1 --json '{body}'").text)["steps"][0]["load"]["http"]["body"] == body


COMMANDS = r"""
curl 'URL/a?x=%20+1&y=\[2\]#top' -H 'X-A: ${{ 1 + 1 }}' -H 'X-B;' -H 'X-C: #: [é' -A '1e3' -e no -r 0-5
curl URL/text --data-raw $'@me $(touch ran) `touch ran` ${{ env.HOME }} $${{{ }}\r\n- a: &b \u2028\u0085 é😀 \t'
curl URL/lines --data-binary $'  a: 1\n\n# b\n' -H 'Content-Type: text/yaml' -XPUT
curl URL/json --json '{"a":"${{ 1 }}","${{ k }}":["010","1e3","no","null","~","",null,true,-5],"<<":{"1":"é"}}'
curl URL/numbers --json '{"a":1.10,"b":1e3,"a":"again"}'
curl URL/spaced --json '{"password": "p\"\\w", "b": "${{"}'
curl URL/compact --json '{"password":"p\"\\w"}'
curl URL/form -d a=1 -d 'b=%24%7B%7B' -d 'password=a%26b%2Fc%2541'
curl URL/encoded --data-urlencode 'a=b c&d/é' --data-urlencode '=x=y' -d 'password=a%26b%2Fc%2541'
curl -sSG 'URL/get?a=1' -d b=2 -d c=3
curl 'URL/query?token=a%26b%2Fc%2541'
curl -sI URL/x/../head/.
curl URL/who -u 'ada:open: sesame' -b 'a=1; b=${{ 2 }}' -X DELETE
curl URL/bearer -H 'Authorization: Bearer abcdefgh123' -e 'http://127.0.0.1/abcdefgh123' -d ''
curl URL/parts -F 'a=${{ 1 }}' -F 'b="x;y"' --form-string 'c=@d'
curl -L URL/moved
"""
VARIABLES = {
    "SCENARIO_PASSWORD": 'p"\\w',
    "SCENARIO_PASSWORD_2": "a&b/c%41",
    "SCENARIO_USER": "ada",
    "SCENARIO_PASSWORD_3": "open: sesame",
    "SCENARIO_COOKIE": "a=1; b=${{ 2 }}",
    "SCENARIO_AUTHORIZATION": "abcdefgh123",
}


async def moved_or_empty(seen, writer):
    status = b"302 Found\r\nLocation: /there" if seen.target == "/moved" else b"200 OK"
    return b"HTTP/1.1 %b\r\nContent-Length: 0\r\n\r\n" % status


def comparable(seen):
    headers, body = dict(seen.headers), seen.body
    if re.match("curl/|runner$", headers["user-agent"]):
        del headers["user-agent"]
    if boundary := headers.get("content-type", "").partition("boundary=")[2]:
        body = body.replace(boundary.encode(), b"B")
        del headers["content-type"], headers["content-length"]
    return seen.method, seen.target, {name.rstrip(":"): value for name, value in headers.items()}, body


@pytest.mark.slow
def test_the_scenario_sends_what_curl_sends(cli, serve):
    need("curl")
    server = serve(moved_or_empty)
    commands = COMMANDS.replace("URL", server.url)
    plain = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "CURL_HOME": str(cli.folder)}
    subprocess.run(["bash", "-ec", commands], cwd=cli.folder, env=plain, check=True, capture_output=True)
    expected = [comparable(seen) for seen in server.seen]
    server.seen.clear()
    with cli.write("pasted", commands).open() as pasted:
        said = cli.finish(cli.start("init", "--from-curl", "-", stdin=pasted), code=0).stdout
    assert set(re.findall(r"SCENARIO_\w+", said)) == set(VARIABLES)
    assert not server.seen
    cli("run", "scenario.yaml", "--set", "passes=1", env=VARIABLES, code=0)
    assert [comparable(seen) for seen in server.seen] == expected
    assert len(expected) == 17
    assert not (cli.folder / "ran").exists()


@pytest.mark.slow
def test_one_request_is_a_load_that_can_fail_and_no_file_is_overwritten(cli, serve):
    server = serve(moved_or_empty)
    for name, code in (("here", 0), ("moved", 1)):
        cli("init", f"{name}.yaml", "--from-curl", f"curl {server.url}/{name} -b a=1", code=0)
        cli("run", f"{name}.yaml", "--set", "duration=1s", env={"SCENARIO_COOKIE": "a=1"}, code=code)
    assert len(server.seen) == 2
    assert "SCENARIO_COOKIE" in cli("run", "here.yaml", code=2).stderr
    before = (cli.folder / "here.yaml").read_text()
    assert "exists" in cli("init", "here.yaml", "--from-curl", f"curl {server.url}", code=2).stderr
    assert (cli.folder / "here.yaml").read_text() == before
    assert "only one" in cli("init", "--from-curl", "curl", "--from-har", "a.har", code=2).stderr
