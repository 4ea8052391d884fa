"""Package registries on loopback, and the packages that they serve."""

import base64
import hashlib
import io
import json
import ssl
import subprocess
import tarfile
import threading
import zipfile
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class Registry(ThreadingHTTPServer):
    """Serves `pages`: bytes, a str to redirect to, or a function from the headers to bytes.

    With `authorization`, any request without that header gets a 401.
    """

    def __init__(self, authorization=None, certificate=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.authorization = authorization
        self.pages = {"/": b"hello"}
        self.headers = {"Content-Type": "text/html"}
        self.requests = []  # Each is a method, a path and the Authorization header.
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"{'https' if certificate else 'http'}://{self.address}"
        if certificate:
            tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            tls.load_cert_chain(certificate, certificate.with_suffix(".txt"))
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def close(self):
        self.shutdown()
        self.server_close()

    def add_wheel(self, name, source):
        file = f"{name}-1.0-py3-none-any.whl"
        info = f"{name}-1.0.dist-info"
        wheel = io.BytesIO()
        with zipfile.ZipFile(wheel, "w") as archive:
            archive.writestr(f"{name}.py", source)
            archive.writestr(
                f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n"
            )
            archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            archive.writestr(f"{info}/RECORD", "")
        self.pages[f"/simple/{name}/"] = f'<!DOCTYPE html><a href="/{file}">{file}</a>'.encode()
        self.pages[f"/{file}"] = wheel.getvalue()

    def add_npm_package(self, name, files, **manifest):
        manifest = {"name": name, "version": "1.0.0", **manifest}
        packed = io.BytesIO()
        with tarfile.open(fileobj=packed, mode="w:gz") as archive:
            for path, text in {**files, "package.json": json.dumps(manifest)}.items():
                member = tarfile.TarInfo(f"package/{path}")
                member.size = len(text)
                archive.addfile(member, io.BytesIO(text.encode()))
        digest = base64.b64encode(hashlib.sha512(packed.getvalue()).digest()).decode()
        dist = {"tarball": f"{self.url}/{name}.tgz", "integrity": f"sha512-{digest}"}
        listing = {"name": name, "dist-tags": {"latest": "1.0.0"}}
        listing["versions"] = {"1.0.0": {**manifest, "dist": dist}}
        self.pages[f"/{name}"] = json.dumps(listing).encode()
        self.pages[f"/{name}.tgz"] = packed.getvalue()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def handle(self):
        with suppress(ConnectionError, ssl.SSLError):
            super().handle()

    def do_GET(self):
        offered = self.headers["Authorization"]
        self.server.requests.append((self.command, self.path, offered))
        page = self.server.pages.get(self.path)
        if self.server.authorization not in (None, offered):
            self._answer(401)
        elif isinstance(page, str):
            self._answer(302, Location=page)
        elif page is None:
            self._answer(404)
        else:
            self._answer(200, page(self.headers) if callable(page) else page)

    def do_PUT(self):
        self.do_GET()

    def _answer(self, status, body=b"", **headers):
        self.send_response(status)
        for name, value in {**self.server.headers, "Content-Length": len(body), **headers}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def make_certificate(folder):
    """For loopback, and its own authority. Its key lies beside it."""
    certificate = folder / "registry.crt"
    command = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -subj /CN=test"
    files = ["-out", certificate, "-keyout", certificate.with_suffix(".txt")]
    names = ["-addext", "subjectAltName=IP:127.0.0.1,DNS:localhost"]
    subprocess.run([*command.split(), *names, *files], check=True, capture_output=True)
    return certificate
