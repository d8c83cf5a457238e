"""What is secret by its name or its place, and what only looks so."""

import pytest

from runner.masking.credentials import is_secret_name
from runner.masking.secrets import Secrets
from runner.results.secrets import Data, plain
from runner.spec.credentials import Credentials

SECRET = """API_KEY DB_PASSWORD GITHUB_TOKEN AWS_SECRET_ACCESS_KEY PGPASSWORD apiKey APIKEY db_password STRIPE_KEY KEY
SECRET_KEY_BASE API_KEYS KEYCLOAK_ADMIN_PASSWORD MYSQL_PWD DB_PASS TOKEN_2 NPMTOKEN STRIPE_KEY_LIVE clientSecret"""
PLAIN = """NUM_KEYS KEY_COUNT KEYCLOAK_HOST MAX_TOKENS TOKENIZER MONKEY KEYSPACE KEY_DISTRIBUTION SORT_KEY PWD OLDPWD
TOKEN_TTL PASSWORD_FILE INPUT_TOKENS SECRETARY FIRST_PASS numKeys API_KEY_COUNT USE_TOKEN"""


def test_whole_words_make_a_name_secret():
    assert [name for name in SECRET.split() if not is_secret_name(name)] == []
    assert [name for name in PLAIN.split() if is_secret_name(name)] == []


@pytest.mark.parametrize(
    "text",
    [
        "http://h/?password=<>&a=1",
        "/x?a=1&api_key=<>#top",
        "curl 'h/?accessToken=<>' failed",
        "http://h/?token=<>: cannot connect",
        "postgres://me@corp.example:<>@h:5432/db",
        "smtp://a.rather.long.user.name@corp:<>@h",
    ],
)
def test_a_urls_credential_is_masked_where_it_stands(text):
    assert Secrets().mask(text.replace("<>", "z@9")) == text.replace("<>", "***")


@pytest.mark.parametrize(
    "text",
    [
        "http://h/?key=a&row_key=b&max_tokens=5&pageToken=c&token=",
        "http://h/?token=${{ params.t }}",
        "http://me@h:8080/a@b",
        "nats://a@one:4222,b@two:4222",
    ],
)
def test_the_rest_of_a_url_stays(text):
    assert Secrets().mask(text) == text


def test_an_env_gives_its_credentials_but_not_what_is_public_anyway():
    env = {
        "DB_PASSWORD": "some-literal",
        "PIN_TOKEN": 918273645,
        "API_KEY": "${{ params.k }}",
        "KEY": "${{ matrix.key }}",
        "SHORT_SECRET": "demo",
        "POSTGRES_PASSWORD": "postgres",
        "ROOT_USER": "stand-in",
        "ROOT_PASSWORD": "stand-in",
    }
    found = Credentials.used_in({"steps": [{"run": {"env": env}}, {"shell": "A=1 PGPASSWORD='in-a-command' psql"}]})
    assert sorted(found.texts) == ["918273645", "in-a-command", "some-literal"]
    assert found.paths == {("params", "k")}
    masked = dict.fromkeys(["DB_PASSWORD", "PIN_TOKEN", "SHORT_SECRET"], "***")
    assert plain(Data({"env": env}), Secrets()) == {"env": env | masked}
