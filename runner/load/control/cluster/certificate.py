"""The certificate that one run's scheduler, workers and client show to each other, and which alone they trust."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509.oid import NameOID

# Dask's Security.temporary() is valid from this second on, so a worker whose clock is behind would refuse it.
BACKDATED = timedelta(days=7)
VALID = timedelta(days=365)


@dataclass(frozen=True)
class Certificate:
    """Self-signed, so it is its own authority. Both parts are PEM."""

    cert: str
    key: str = field(repr=False)

    @staticmethod
    def make() -> "Certificate":
        key = ec.generate_private_key(ec.SECP256R1())
        name = x509.Name([x509.NameAttribute(NameOID.COMMON_NAME, "runner")])
        now = datetime.now(UTC)
        cert = x509.CertificateBuilder(
            issuer_name=name,
            subject_name=name,
            public_key=key.public_key(),
            serial_number=x509.random_serial_number(),
            not_valid_before=now - BACKDATED,
            not_valid_after=now + VALID,
        ).sign(key, hashes.SHA256())
        pem = serialization.Encoding.PEM
        private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
        return Certificate(cert.public_bytes(pem).decode(), private.decode())

    @property
    def files(self) -> dict[str, str]:
        return {"tls.crt": self.cert, "tls.key": self.key}

    def write(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).touch(mode=0o600)
            (folder / name).write_text(text)
