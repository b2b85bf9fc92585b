"""`serve --http`, without a browser."""

import base64
import fcntl
import gzip
import http.client
import json
import socket
import ssl
import time
from contextlib import ExitStack, suppress
from urllib.parse import urlsplit

import pytest
from guarded import Secrets
from homes import Page, Story, add, page_url, write
from program import ROOT, wait_until


class Site:
    def __init__(self, program, *flags, ca=None):
        self.daemon = program.serve("--http", 0, *flags)
        self.url = urlsplit(page_url(self.daemon))
        self.tls = ca and ssl.create_default_context(cafile=ca)

    def connect(self):
        return socket.create_connection((self.url.hostname, self.url.port), timeout=60)

    def ask(self, path="/", method="GET", body=None, **headers):
        if self.tls:
            connection = http.client.HTTPSConnection(self.url.netloc, timeout=60, context=self.tls)
        else:
            connection = http.client.HTTPConnection(self.url.netloc, timeout=60)
        connection.request(method, path, body, {k.replace("_", "-"): v for k, v in headers.items()})
        response = connection.getresponse()
        response.body = response.read()
        return response

    def data(self, name):
        response = self.ask(f"/data/{name}")
        assert response.status == 200, response.body
        return json.loads(response.body)


def test_it_shows_what_the_file_does_and_follows_the_home(warptune):
    site, story = Site(warptune), Story(1)
    assert site.url.hostname == "127.0.0.1"
    response = site.ask()
    assert Page(response.body.decode()).data == {}
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert site.data("problems")["rows"] == []

    def assert_same_as_the_file():
        data = write(warptune).data
        assert data.pop("status")["position"] == site.data("status")["position"]
        assert data == {name: site.data(name) for name in data}
        return data["problems"]["about"]

    about, *facts = story.search()
    add(warptune, *story.sweep(20), (about, *facts[:4]))
    assert assert_same_as_the_file()["trials"] == 4
    add(warptune, (about, *facts[4:]))
    assert assert_same_as_the_file()["trials"] == 8
    assert [row["shape"] for row in site.data("problems?filter=N%3D2")["rows"]] == ["N=2"]
    warptune.run("revoke", story.name)
    assert assert_same_as_the_file()["stored"] == 0


def test_it_only_reads_and_only_for_its_own_name(warptune):
    site = Site(warptune)
    head = site.ask(method="HEAD")
    assert (head.status, head.body) == (200, b"")
    assert int(head.headers["Content-Length"]) == len(site.ask(Range="bytes=0-1,0-1").body)
    for method in ("POST", "PUT", "DELETE", "OPTIONS"):
        assert site.ask(method=method, body=b"x" * 100_000).status == 405
    for path in ("/warptune.db", "/data/problem/", "/data/problem/'%20OR%201%00"):
        assert site.ask(path).status == 404
    for host in ("localhost", "LOCALHOST:9000", "[::1]:80", "127.0.0.2"):
        assert site.ask("/data/status", Host=host).status == 200
    for host in ("site.example", "localhost.example:80", "127.0.0.1.example", "[::2]", ""):
        assert site.ask("/data/status", Host=host).status == 403


def test_requests_are_bounded(warptune):
    site = Site(warptune)
    assert site.ask(**{f"X{i}": "y" * 1000 for i in range(20)}).status == 431
    with site.connect() as drip:  # The limit is on all lines together, however they arrive.
        drip.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for line in [b"GET / HTTP/1.1", *[b"X: " + b"y" * 1000] * 20, b""]:
            drip.sendall(line + b"\r\n")
            time.sleep(0.002)
        assert drip.recv(12) == b"HTTP/1.1 431"
    assert site.ask(X="y" * 16_000).status == 200
    with site.connect() as nonsense:
        nonsense.sendall(b"\x00\xff nonsense\r\n\r\n")
        assert nonsense.recv(12) == b"HTTP/1.1 400"

    with ExitStack() as stack:
        slow = stack.enter_context(site.connect())
        slow.sendall(b"GET / HTTP/1.1\r\n")
        assert site.ask().status == 200
        crowd = [stack.enter_context(site.connect()) for _ in range(80)]
        assert crowd[-1].recv(1) == b""
        assert warptune.json("jobs") == {"jobs": []}
        slow.settimeout(0.2)

        def is_cut_off():
            with suppress(TimeoutError):
                try:
                    slow.sendall(b"X: y\r\n")
                    return slow.recv(1) == b""
                except ConnectionError:
                    return True

        wait_until(is_cut_off)
        stack.enter_context(site.connect())
        site.daemon.terminate()
        assert site.daemon.wait(60) == 0


def test_with_access_configured_it_needs_tls_and_a_token(warptune, tmp_path):
    secrets = Secrets(tmp_path / "secrets")
    site = Site(warptune, *secrets.tls_flags()[1:], *secrets.token_flags(), ca=secrets / "ca.pem")
    token = secrets.token("read")

    def basic(password):
        return "Basic " + base64.b64encode(f"anyone:{password}".encode()).decode()

    for path in ("/", "/data/status", "/data/problems"):
        refusal = site.ask(path)
        assert refusal.status == 401 and refusal.headers["WWW-Authenticate"].startswith("Basic ")
    for wrong in (basic(token[:-1]), basic(""), "Basic !", "Basic", f"Bearer {token}0", token):
        assert site.ask(Authorization=wrong).status == 401
    assert site.ask(Authorization=f"Bearer {secrets.token('admin')}").status == 200
    packed = site.ask(Authorization=basic(token), Accept_Encoding="br, gzip")
    assert gzip.decompress(packed.body) == site.ask(Authorization=basic(token)).body

    secrets.renew("127.0.0.1", "renewed.example")
    with site.tls.wrap_socket(site.connect(), server_hostname="renewed.example"):
        assert site.ask(method="POST", body=b"x" * 100_000).status == 405

    (secrets / "read.token").write_text("")
    wait_until(lambda: site.ask(Authorization=basic(token)).status == 401)
    site.daemon.terminate()
    assert token[:-1] not in site.daemon.stderr.read()


def test_off_loopback_it_starts_only_if_guarded(warptune, tmp_path):
    """--check opens no port."""
    secrets = Secrets(tmp_path / "secrets")
    tls, tokens = secrets.tls_flags()[1:], secrets.token_flags()

    def check(*flags, status=0):
        return warptune.run("serve", "--check", *flags, status=status)

    for address in ("0.0.0.0:8433", "[::]:8433", "127.example:8433"):
        assert "needs --tls-cert" in check("--http", address, *tokens, status=2).stderr
        assert "needs tokens" in check("--http", address, *tls, status=2).stderr
        check("--http", address, *tls, *tokens)
    check("--http=0.0.0.0:8433", "--allow-plaintext", "--access-anonymous=read")
    assert "holds no" in check("--http", tls[0], f"--tls-key={secrets / 'ca.pem'}", status=2).stderr
    assert (
        warptune.json("serve", "--check", "--http")["settings"]["http.address"]["value"] == "true"
    )
    check("--http", "", tls[0])  # It is off, so the certificate needs no key.
    assert "expected HOST:PORT" in check("--http", "page", status=2).stderr


def test_a_taken_port_is_an_error(warptune):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = warptune.run("serve", "--http", taken.getsockname()[1], status=1)
    assert "cannot serve the page" in done.stderr


@pytest.mark.heavy
def test_the_daemon_measures_ceilings_only_when_it_has_the_device(warptune, tmp_path):
    warptune.run("tune", ROOT / "examples/scale", "--shape", 4096, "--budget", 1)
    site = Site(warptune, "--misses", "always")
    problem = "problem/" + site.data("problems")["rows"][0]["key"]
    with open(tmp_path / "warptune-cpu.lease", "w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        assert "as soon as" in site.data(problem)["roof"]["absent"]
        wait_until((warptune.home / "ceilings").exists)  # It has tried.
        assert "as soon as" in site.data(problem)["roof"]["absent"]
    survey = wait_until(lambda: site.data(problem)["roof"].get("survey"), timeout_s=300)
    assert site.data("status")["devices"][0]["survey"] == survey
