"""gRPC channels that show a server as it is: no long back-off, no proxy, no retry."""

import asyncio
import contextlib
import ssl
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from runner.clients.dial import dial
from runner.clients.tls import Tls
from runner.expr import ExprError
from runner.expr.values import brief

if TYPE_CHECKING:
    import grpc

MAX_METADATA_BYTES = 1 << 20
CONNECT_TIMEOUT_S = 10.0

_OPTIONS = {
    # The default back-off grows to two minutes, which would be read as the server's outage. 100 ms is the least
    # that grpcio takes. `min_reconnect_backoff_ms` stays as it is: despite its name it is the connect timeout.
    "grpc.initial_reconnect_backoff_ms": 100,
    "grpc.max_reconnect_backoff_ms": 100,
    "grpc.dns_min_time_between_resolutions_ms": 100,
    "grpc.use_local_subchannel_pool": 1,  # or channels to one address share a connection, and its back-off
    "grpc.enable_http_proxy": 0,
    "grpc.enable_retries": 0,
    "grpc.service_config_disable_resolution": 1,
    "grpc.max_send_message_length": -1,
    "grpc.max_receive_message_length": -1,
    "grpc.max_metadata_size": MAX_METADATA_BYTES,
    "grpc.absolute_max_metadata_size": MAX_METADATA_BYTES,
}


def is_unix(target: str) -> bool:
    return target.startswith(("unix:", "unix-abstract:"))


def host_and_port(target: str) -> tuple[str, int]:
    """The parts of `host:port` or `[::1]:port`. Raises ExprError."""
    host, _, port = target.rpartition(":")
    if "://" in target:
        raise ExprError(f"the gRPC target {brief(target)} must be host:port, with no scheme; for TLS add `tls: true`")
    if not (host and port.isdecimal() and 0 < int(port) < 65536):
        raise ExprError(f"the gRPC target {brief(target)} must be host:port, or unix:PATH")
    return host.strip("[]"), int(port)


async def open_channel(
    target: str, tls: Tls | None = None, *, max_reply_bytes: int = -1, move: bool = False, authority: str | None = None
) -> "grpc.aio.Channel":
    """A channel that connects at its first call. The caller closes it.

    With `verify: false` the server is contacted at once, and OSError says that it could not be reached or trusted.
    With `move`, a call that the server turns away unprocessed (GOAWAY, REFUSED_STREAM) is made once more.
    `authority` is what each call names as its server. It has no part in TLS.
    """
    import grpc

    options: dict[str, int | str] = {**_OPTIONS, "grpc.max_receive_message_length": max_reply_bytes}
    if move:  # with no retry policy, grpcio repeats nothing else
        options |= {"grpc.enable_retries": 1, "grpc.per_rpc_retry_buffer_size": 2**31 - 1}
    if authority:
        options["grpc.default_authority"] = authority
    address = target if is_unix(target) else f"dns:///{target}"  # or a host called `ipv4` would be a scheme
    if tls is None:
        return grpc.aio.insecure_channel(address, list(options.items()))
    if not tls.verify:
        tls = await _trusting(target, tls)
    if tls.server_name:
        options["grpc.ssl_target_name_override"] = tls.server_name
    elif authority:  # or grpcio would look for the authority in the certificate
        options["grpc.ssl_target_name_override"] = "localhost" if is_unix(target) else host_and_port(target)[0]
    return grpc.aio.secure_channel(address, tls.credentials(), list(options.items()))


def status_name(error: "grpc.RpcError") -> str:
    """The status, as in `UNAVAILABLE`."""
    return str(error.code().name)


def explain(error: "grpc.RpcError") -> str:
    """The status and its details, in one line."""
    return f"{status_name(error)}: {error.details()}" if error.details() else status_name(error)


async def _trusting(target: str, tls: Tls) -> Tls:
    """grpcio cannot skip verification, so trust the certificate that the server shows now, under a name in it."""
    from cryptography import x509

    host, port = host_and_port(target)
    async with asyncio.timeout(CONNECT_TIMEOUT_S):
        sock, _ = await dial(host, port)
        _, writer = await asyncio.open_connection(
            sock=sock, ssl=tls.context(["h2"]), server_hostname=tls.server_name or host
        )
    der = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
    writer.transport.abort()
    certificate = x509.load_der_x509_certificate(der)
    first, last = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not first <= datetime.now(UTC) <= last:
        when = f"expired on {last:%Y-%m-%d}" if first <= datetime.now(UTC) else f"is not valid until {first:%Y-%m-%d}"
        raise OSError(
            f"its certificate {when}, and grpcio checks the dates even with `verify: false`: renew it. Only a "
            "load of unary calls on the fast engine, with `proto` or `protoset`, does without grpcio"
        )
    names = [str(name.value) for name in certificate.subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)]
    with contextlib.suppress(x509.ExtensionNotFound):
        others = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
        names = [*others.get_values_for_type(x509.DNSName), *map(str, others.get_values_for_type(x509.IPAddress))]
    wanted = tls.server_name or host
    name = wanted if wanted in names or not names else names[0].replace("*", "any")
    return replace(tls, ca=ssl.DER_cert_to_PEM_cert(der), server_name=name, verify=True)
