"""The `tls` key: one record that gives an SSL context or gRPC credentials."""

import ssl
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

from runner.expr import ExprError, to_text
from runner.spec.nodes import folder_of

if TYPE_CHECKING:
    import grpc


@dataclass(frozen=True)
class Tls:
    """It holds the PEM texts, not their paths, so that it can travel to another machine: `Tls(**asdict(tls))`."""

    ca: str | None = None  # None trusts the system's authorities
    cert: str | None = None
    key: str | None = field(default=None, repr=False)
    server_name: str | None = None  # None expects the host that was dialled
    verify: bool = True

    @classmethod
    def read(cls, value: object, folder: Path) -> "Tls | None":
        """The settings for an evaluated `tls` value, or None if it is absent or false. Raises ExprError."""
        if not isinstance(value, Mapping):
            return cls() if value else None
        pems = {name: _pem(name, value[name], folder) for name in ("ca", "cert", "key") if value.get(name)}
        if "key" in pems and "cert" not in pems:
            raise ExprError("`tls` has a `key` but no `cert`: give the client's certificate too")
        tls = cls(
            ca=pems.get("ca"),
            cert=pems.get("cert"),
            key=pems.get("key", pems.get("cert")),
            server_name=to_text(value["server_name"]) if value.get("server_name") else None,
            verify=value.get("verify", True),
        )
        tls.context()  # finds unusable files here, not in a generator
        return tls

    def context(self, alpn: Sequence[str] = ()) -> ssl.SSLContext:
        """A client context. Connect with `server_hostname=tls.server_name or host`."""
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        if not self.verify:
            context.check_hostname = False
            context.verify_mode = ssl.CERT_NONE
        elif self.ca is None:
            context.load_default_certs()
        else:
            try:
                context.load_verify_locations(cadata=self.ca)
            except ssl.SSLError:
                raise ExprError("`tls.ca` holds no certificate: give the authority's certificate, as PEM") from None
        if self.cert:
            self._identify(context)
        if alpn:
            context.set_alpn_protocols(list(alpn))
        return context

    def credentials(self) -> "grpc.ChannelCredentials":
        """They always verify: clients.channels deals with `verify` and `server_name`."""
        import grpc

        ca = self.ca or "".join(map(ssl.DER_cert_to_PEM_cert, self.context().get_ca_certs(binary_form=True)))
        return grpc.ssl_channel_credentials(*(pem.encode() if pem else None for pem in (ca, self.key, self.cert)))

    def _identify(self, context: ssl.SSLContext) -> None:
        with tempfile.TemporaryDirectory() as folder:  # the ssl module takes a client's identity only from files
            cert, key = Path(folder, "cert"), Path(folder, "key")
            cert.write_text(self.cert or "", encoding="ascii")
            key.write_text(self.key or "", encoding="ascii")
            try:
                context.load_cert_chain(cert, key, password="")  # without a password OpenSSL would prompt for one
            except ssl.SSLError:
                raise ExprError(
                    "`tls.cert` and `tls.key` are not a certificate and its key: give both as PEM, with no passphrase"
                ) from None


def _pem(name: str, written: object, folder: Path) -> str:
    path = folder_of(written, folder) / to_text(written)
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError as error:
        raise ExprError(f"cannot read `tls.{name}` at {path}: {error.strerror}").at(written) from None
    if "-----BEGIN " not in text:
        raise ExprError(f"`tls.{name}` at {path} is not PEM: convert it with `openssl … -inform der`").at(written)
    return text.encode("ascii", "ignore").decode()  # bundles name their authorities in comments, in any script
