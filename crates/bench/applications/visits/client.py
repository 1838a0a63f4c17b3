"""A client that keeps cookies, and prints what it sees.

The transcript masks what differs between two visits to an unchanged application. It shows,
without testrig, that a regression changes something and that nothing else does.
"""

from __future__ import annotations

import gzip
import re
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPMessage
from http.cookies import SimpleCookie
from urllib.parse import urljoin, urlsplit

# The seeds' times are in 2024, and stay in the transcript.
RECENT_YEAR = r"20(?:2[5-9]|[3-9]\d)"
VOLATILE = {
    "address": r"127\.0\.0\.1:\d+",
    "http-time": r"\w{3}, \d\d \w{3} \d{4} [\d:]{8} GMT",
    "iso-time": RECENT_YEAR + r"-\d\d-\d\d(?:T[\d:.]{12}Z)?",
    "django-time": rf"[A-Z][a-z]+\.? \d+, {RECENT_YEAR}, (?:[\d:]+ [ap]\.m\.|noon|midnight)",
    "uuid": r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}",
    "jwt": r"eyJ[\w-]+\.[\w-]+\.[\w-]+",
    "csrf": r'(?<=name="csrfmiddlewaretoken" value=")\w{64}',
    "cookie": r"(?:(?<=csrftoken=)|(?<=sessionid=)|(?<=messages=))[\w.:-]+",
    "digest": r"(?:(?<=^etag: )|(?<=^content-length: )).*",
}


@dataclass
class Answer:
    url: str
    status: int
    headers: HTTPMessage
    text: str

    def find(self, pattern: str) -> str:
        """The first group of a pattern that the visit cannot go on without."""
        found = re.search(pattern, self.text)
        if not found:
            raise LookupError(f"{self.url} has no {pattern}")
        return found[1]


class Client:
    def __init__(self, origin: str, headers: dict[str, str]) -> None:
        self.origin = origin
        self.headers = {"Accept-Encoding": "gzip", **headers}
        self.cookies: dict[str, str] = {}
        self.connection = HTTPConnection(urlsplit(origin).netloc, timeout=60)

    def get(self, url: str) -> Answer:
        return self.send("GET", url)

    def send(
        self, method: str, url: str, body: str | None = None, headers: dict[str, str] | None = None
    ) -> Answer:
        """Sends a request, and follows redirects."""
        answer = self.exchange(method, urljoin(self.origin, url), body, headers or {})
        if answer.status in (301, 302, 303):
            return self.get(urljoin(answer.url, answer.headers["Location"]))
        return answer

    def exchange(self, method: str, url: str, body: str | None, headers: dict[str, str]) -> Answer:
        if not url.startswith(f"{self.origin}/"):
            raise ValueError(f"{url} leads away from {self.origin}")
        path = url[len(self.origin) :]
        headers = {**self.headers, **headers}
        if self.cookies:
            headers["Cookie"] = "; ".join(f"{name}={value}" for name, value in self.cookies.items())
        self.connection.request(method, path, body and body.encode(), headers)
        response = self.connection.getresponse()
        content = response.read()
        if response.status >= 500:
            raise RuntimeError(f"{method} {path}: the server is broken, with {response.status}")
        if response.headers["Content-Encoding"] == "gzip":
            content = gzip.decompress(content)
        self.keep_cookies(response.headers)
        text = content.decode(response.headers.get_content_charset("utf-8"))
        answer = Answer(url, response.status, response.headers, text)
        print(transcript(f"{method} {path}", answer))
        return answer

    def keep_cookies(self, headers: HTTPMessage) -> None:
        for header in headers.get_all("Set-Cookie", []):
            for name, cookie in SimpleCookie(header).items():
                if cookie.value:
                    self.cookies[name] = cookie.coded_value
                else:
                    self.cookies.pop(name, None)


def transcript(request: str, answer: Answer) -> str:
    headers = [f"{name.lower()}: {value}" for name, value in answer.headers.items()]
    text = "\n".join([f">>> {request}", str(answer.status), *headers, "", answer.text])
    for name, pattern in VOLATILE.items():
        text = re.sub(pattern, f"<{name}>", text, flags=re.MULTILINE)
    return text
