"""A private authority, and a certificate from it for loopback."""

import ipaddress
import ssl
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec


def write_certificates(folder, expired=False):
    """Writes ca.pem, cert.pem and key.pem, and gives a server's context for them."""
    keys = {name: ec.generate_private_key(ec.SECP256R1()) for name in ("ca", "cert")}
    names = {name: x509.Name.from_rfc4514_string(f"CN={name}") for name in keys}
    now, pem = datetime.now(UTC), serialization.Encoding.PEM
    for name, key in keys.items():
        builder = x509.CertificateBuilder(
            names["ca"],
            names[name],
            key.public_key(),
            x509.random_serial_number(),
            now - timedelta(2),
            now + timedelta(-1 if expired else 1),
        ).add_extension(x509.BasicConstraints(name == "ca", None), critical=True)
        loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
        certificate = builder.add_extension(loopback, critical=False).sign(keys["ca"], hashes.SHA256())
        (folder / f"{name}.pem").write_bytes(certificate.public_bytes(pem))
    plain = keys["cert"].private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (folder / "key.pem").write_bytes(plain)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "cert.pem", folder / "key.pem")
    return context
