"""Tell a new user how to make each kind of client trust the proxy's CA."""

import base64
import hashlib
import json
import shlex
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat


def certificate_in(folder: str) -> Path:
    return Path(folder).expanduser().absolute() / "mitmproxy-ca-cert.pem"


def key_pin(certificate: Path) -> str:
    key = x509.load_pem_x509_certificate(certificate.read_bytes()).public_key()
    encoded = key.public_bytes(Encoding.DER, PublicFormat.SubjectPublicKeyInfo)
    return base64.b64encode(hashlib.sha256(encoded).digest()).decode()


def instructions(url: str, certificate: Path) -> str:
    flag = f"--ignore-certificate-errors-spki-list={key_pin(certificate)}"
    file, proxies = shlex.quote(str(certificate)), f"http_proxy={url} https_proxy={url}"
    return f"""\
browsesafe-guard is listening on {url}
Its CA certificate is {certificate}

Chromium    chromium --proxy-server={url} --user-data-dir=PROFILE {flag}
Playwright  chromium.launch(proxy={json.dumps({"server": url})}, args=["{flag}"])
curl        curl --proxy {url} --cacert {file} https://example.com
Python      export {proxies} SSL_CERT_FILE={file} REQUESTS_CA_BUNDLE={file}
Node        export {proxies} NODE_EXTRA_CA_CERTS={file} NODE_USE_ENV_PROXY=1
            An older Node, such as 20, ignores the proxy: give its HTTP client a proxy agent.
pip, npm    as for Python and Node
git         export {proxies} GIT_SSL_CAINFO={file}
"""
