"""httpbin, with stand-ins for a pizza service and a blog, which notes every request.

Usage: target.py FOLDER JSLIB. It writes `ports`, `authority.pem` and `received` in FOLDER.
The second port is a proxy that serves JSLIB as https://jslib.k6.io, and the lodash that is
installed beside eslint as that of cdnjs. It refuses all else.
"""

import hashlib
import io
import json
import os
import re
import shutil
import socket
import ssl
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from flask import make_response, request
from gunicorn.app.base import BaseApplication
from httpbin import app

FOLDER, JSLIB = map(Path, sys.argv[1:])
PAGE = """<html><head><link rel="stylesheet" href="{site}style.css">
<script src="{site}app.js"></script></head><body><img src="{site}logo.png">
<ul class="products"><li class="product"><a href="{site}product/hat/">Hat</a>
<a class="add_to_cart_button" data-product_id="7" data-product_sku="hat"
 href="?add-to-cart=7">Add</a></li></ul>
<span class="display-name">ann</span>{form}</body></html>"""
FORM = """<form class="woocommerce-form-login" method="post">
<input name="username"><input name="password">
<input name="log"><input name="pwd"><input type="hidden" name="redirect_to" value="{site}wp-admin/">
<input type="hidden" name="testcookie" value="1">
<button name="login" value="Log in">Log in</button></form>"""


@app.post("/api/<path:path>")
def pizza_service(path):
    pizza = {"id": 3, "name": "Plain", "ingredients": [{"name": "cheese"}] * 4}
    response = make_response({"pizza": pizza, "token": "abc"}, 201 if path == "ratings" else 200)
    response.set_cookie("csrf_token", "def")
    return response


@app.route("/<path:path>", methods=["GET", "POST"])
def blog(path):
    site = request.host_url
    if path == "wp-sitemap.xml":
        return f"<sitemapindex><sitemap><loc>{site}posts.xml</loc></sitemap></sitemapindex>"
    if path == "posts.xml":
        urls = "".join(f"<url><loc>{site}{post}/</loc></url>" for post in ("first", "second"))
        return f"<urlset>{urls}</urlset>"
    asks = request.method == "GET" and path in ("wp-login.php", "my-account", "my-account/")
    return PAGE.format(site=site, form=FORM.format(site=site) if asks else "")


def noting(environ, start_response):
    body = environ["wsgi.input"].read()
    environ["wsgi.input"] = io.BytesIO(body)
    headers = {
        key: value for key, value in environ.items() if key.startswith(("HTTP_", "CONTENT_"))
    }
    # A boundary, a nonce and the time differ from run to run.
    # So do the order of fields and the output of compressors.
    if boundary := re.search("boundary=(.*)", headers.get("CONTENT_TYPE", "")):
        body = b"".join(sorted(body.split(boundary[1].encode())))
        headers["CONTENT_TYPE"] = "multipart"
    if "HTTP_CONTENT_ENCODING" in headers:
        body, headers["CONTENT_LENGTH"] = b"", ""
    if headers.get("HTTP_AUTHORIZATION", "").startswith("Digest"):
        headers["HTTP_AUTHORIZATION"] = "Digest"
    elif environ["RAW_URI"].startswith("/digest-auth/"):
        # k6 sends the password in the clear before it is challenged, and testrig does not.
        headers.pop("HTTP_AUTHORIZATION", None)
    if "HTTP_COOKIE" in headers:
        headers["HTTP_COOKIE"] = sorted(headers["HTTP_COOKIE"].split("; "))
    body = re.sub(rb"\b1[78]\d{11}\b", b"NOW", body)
    shown = body.decode("latin-1") if len(body) < 500 else hashlib.sha256(body).hexdigest()
    line = json.dumps(
        [environ["REQUEST_METHOD"], environ["RAW_URI"], headers, shown], sort_keys=True
    )
    with open(FOLDER / "received", "a") as file:
        file.write(line + "\n")
    return app(environ, start_response)


class Proxy(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    is_tunnel = False

    def do_CONNECT(self):
        if self.path not in ("jslib.k6.io:443", "cdnjs.cloudflare.com:443"):
            return self.send_error(403)
        self.send_response(200)
        self.end_headers()
        self.request = TLS.wrap_socket(self.request, server_side=True)
        self.is_tunnel, self.close_connection = True, False
        self.setup()

    def do_GET(self):
        file = JSLIB / self.path.split("?")[0].lstrip("/")
        if file.name == "lodash.min.js":
            file = Path(shutil.which("eslint")).parents[1] / "lodash" / file.name
        if not self.is_tunnel or not file.is_file():
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(file.stat().st_size))
        self.end_headers()
        self.wfile.write(file.read_bytes())


class Server(BaseApplication):
    def load_config(self):
        settings = {
            "bind": f"fd://{listener.fileno()}",
            "threads": 16,
            "graceful_timeout": 0,
            "loglevel": "error",
        }
        for key, value in settings.items():
            self.cfg.set(key, value)

    def load(self):
        return noting


def certify(name, *more):
    key = [
        "-newkey",
        "ec",
        "-pkeyopt",
        "ec_paramgen_curve:P-256",
        "-nodes",
        "-keyout",
        f"{name}.key",
    ]
    command = [
        "openssl",
        "req",
        "-x509",
        *key,
        "-subj",
        f"/CN={name}",
        "-out",
        f"{name}.pem",
        *more,
    ]
    subprocess.run(command, cwd=FOLDER, check=True, capture_output=True)


certify("authority")
certify(
    "jslib",
    *["-CA", "authority.pem", "-CAkey", "authority.key"],
    *[
        "-addext",
        "subjectAltName=DNS:jslib.k6.io,DNS:cdnjs.cloudflare.com",
        "-addext",
        "basicConstraints=CA:FALSE",
    ],
)
TLS = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
TLS.load_cert_chain(FOLDER / "jslib.pem", FOLDER / "jslib.key")
proxy, listener = (
    ThreadingHTTPServer(("127.0.0.1", 0), Proxy),
    socket.create_server(("127.0.0.1", 0)),
)
threading.Thread(target=proxy.serve_forever, daemon=True).start()
(FOLDER / "received").touch()
(FOLDER / "ports.new").write_text(f"{listener.getsockname()[1]} {proxy.server_port}")
os.rename(FOLDER / "ports.new", FOLDER / "ports")
Server().run()
