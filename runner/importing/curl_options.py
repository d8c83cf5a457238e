"""curl's command line: which options there are, and which of them take a value."""

import re
from collections.abc import Iterator

from runner.spec.problems import BadInput


def _names(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SHORT = {
    "A": "user-agent", "b": "cookie", "c": "cookie-jar", "C": "continue-at", "d": "data", "D": "dump-header",
    "e": "referer", "E": "cert", "f": "fail", "F": "form", "g": "globoff", "G": "get", "H": "header", "i": "include",
    "I": "head", "j": "junk-session-cookies", "J": "remote-header-name", "k": "insecure", "K": "config",
    "L": "location", "m": "max-time", "n": "netrc", "N": "no-buffer", "o": "output", "O": "remote-name",
    "p": "proxytunnel", "q": "disable", "r": "range", "s": "silent", "S": "show-error", "T": "upload-file",
    "u": "user", "U": "proxy-user", "v": "verbose", "w": "write-out", "x": "proxy", "X": "request",
    "y": "speed-time", "Y": "speed-limit", "z": "time-cond", "Z": "parallel", "0": "http1.0", "4": "ipv4",
    "6": "ipv6", "#": "progress-bar",
}  # fmt: skip
DATA = _names("data data-ascii data-binary data-raw data-urlencode json")
_CARRIED_WITH_VALUE = DATA | _names(
    "cookie form form-string header oauth2-bearer range referer request url url-query user user-agent"
)
_CARRIED_FLAGS = _names("compressed get head insecure location globoff path-as-is http2 http2-prior-knowledge")
# These change what curl prints, or ask for what the runner does anyway.
_IDLE_WITH_VALUE = _names("dump-header output output-dir stderr trace trace-ascii write-out")
_IDLE_FLAGS = _names(
    "basic disable fail fail-with-body http1.1 include no-buffer no-progress-meter progress-bar remote-header-name "
    "remote-name show-error show-headers silent verbose"
)
_LOST_WITH_VALUE = _names(
    "abstract-unix-socket aws-sigv4 cacert capath cert cert-type ciphers connect-timeout connect-to continue-at "
    "cookie-jar dns-servers doh-url expect100-timeout interface keepalive-time key key-type limit-rate local-port "
    "max-filesize max-redirs max-time netrc-file noproxy pass pinnedpubkey proto proto-redir proxy proxy-header "
    "proxy-user request-target resolve retry retry-delay retry-max-time socks4 socks5 socks5-hostname speed-limit "
    "speed-time time-cond tls-max unix-socket"
)
_LOST_FLAGS = _names(
    "anyauth digest http1.0 http3 http3-only ipv4 ipv6 junk-session-cookies location-trusted negotiate netrc "
    "no-keepalive ntlm parallel post301 post302 post303 proxy-insecure proxytunnel raw retry-all-errors "
    "retry-connrefused ssl-no-revoke tcp-nodelay tlsv1 tlsv1.0 tlsv1.1 tlsv1.2 tlsv1.3 tr-encoding"
)
LOST = _LOST_WITH_VALUE | _LOST_FLAGS
_WITH_VALUE = _CARRIED_WITH_VALUE | _IDLE_WITH_VALUE | _LOST_WITH_VALUE
_FLAGS = _CARRIED_FLAGS | _IDLE_FLAGS | _LOST_FLAGS


def options_in(arguments: list[str]) -> Iterator[tuple[str, str]]:
    """Each by its long name, with its value. A URL is the option `url`. Raises BadInput."""
    rest = iter(arguments)
    for word in rest:
        if word == "--":
            yield from (("url", each) for each in rest)
        elif word.startswith("--"):
            yield _option(word[2:], word, "", rest)
        elif word.startswith("-") and len(word) > 1:
            for n, letter in enumerate(word[1:], 2):
                name = _SHORT.get(letter, "")
                yield _option(name, f"-{letter}", word[n:], rest)
                if name in _WITH_VALUE:
                    break
        else:
            yield "url", word


def reads_a_file(option: str) -> BadInput:
    return BadInput(
        f"curl's --{option} would read a file, and an import reads none: put the text in the command, or leave it "
        "out and give the scenario `body_file` or `multipart`"
    )


def _option(name: str, written: str, joined: str, rest: Iterator[str]) -> tuple[str, str]:
    if name in ("config", "upload-file"):
        raise reads_a_file(name)
    if name in _FLAGS:
        return name, ""
    if name not in _WITH_VALUE:  # nor is it known whether the next word is its value or a URL
        shown = re.split(r"[^\w.-]", written)[0]
        hint = "put a space in place of =" if name.partition("=")[0] in _WITH_VALUE else "leave it out"
        raise BadInput(f"curl's option {shown} cannot be carried over: {hint}")
    if (value := joined or next(rest, None)) is None:
        raise BadInput(f"curl's option {written} lacks its value")
    return name, value
