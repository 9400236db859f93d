"""The commands `serve` and `report`."""

import datetime
import ipaddress
import re
import ssl

import httpx
import psutil
import pytest
from click.testing import CliRunner
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from benchmarks.served import served
from ostend import Collection, OstendError
from ostend.cli import main
from ostend.web.server import listen, make_server
from tests.web.sites import MARKUP, key


def write_certificate(file):
    private, name = ec.generate_private_key(ec.SECP256R1()), x509.Name.from_rfc4514_string("CN=test")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    draft = x509.CertificateBuilder(name, name, private.public_key(), 1, now - day, now + day)
    loopback = x509.SubjectAlternativeName([x509.IPAddress(ipaddress.ip_address("127.0.0.1"))])
    certificate, pem = (
        draft.add_extension(loopback, False).sign(private, hashes.SHA256()),
        serialization.Encoding.PEM,
    )
    secret = private.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    file.write_bytes(certificate.public_bytes(pem) + secret)


def test_serve_listens_on_loopback_with_tls_and_a_prefix_and_ends_cleanly(collection, tmp_path):
    write_certificate(pem := tmp_path / "site.pem")
    with served(collection.path, f"--tls-cert={pem}", "--prefix=lab/") as server:
        assert re.fullmatch(r"https://127\.0\.0\.1:\d+/lab/", server.url)
        with httpx.Client(
            verify=ssl.create_default_context(cafile=pem), trust_env=False, timeout=60
        ) as client:
            assert "Secure" in client.get(server.url, params={"token": server.token}).headers["set-cookie"]
            answer = client.get(f"{server.url}api/search", params={"key": key("red", 0), "k": 20})
        assert len(answer.json()["hits"]) == 20
        sockets = psutil.Process(server.process.pid).net_connections()
        assert [one.laddr.ip for one in sockets if one.status == psutil.CONN_LISTEN] == ["127.0.0.1"]
    assert server.process.returncode == 0


def test_a_taken_port_and_a_bad_certificate_are_named(tmp_path):
    with listen("127.0.0.1", 0) as taken, pytest.raises(OstendError, match="in use"):
        listen("127.0.0.1", taken.getsockname()[1])
    (tmp_path / "bad.pem").write_text("no certificate")
    with pytest.raises(OstendError, match="PEM"):
        make_server(object(), tmp_path / "bad.pem")


def test_the_report_stands_alone_and_keeps_names_as_text(collection, tmp_path):
    collection.name_concept(collection.concepts()[0].id, MARKUP, by="ana")
    collection.record(MARKUP, key("red", 0), [key("red", 1)])
    collection.tag(MARKUP)
    result = CliRunner().invoke(main, ["report", str(collection.path), str(tmp_path / "report.html")])
    assert result.exit_code == 0, result.output
    page = (tmp_path / "report.html").read_text()
    assert (
        page.count("&lt;img src=x") == 3 and "photos/broken.jpg" in page and page.count('class="chart') == 2
    )
    assert not re.search(r"<(img|script|link|button)|href=|url\(", page)


def test_the_report_of_an_empty_collection(tmp_path):
    Collection.create(tmp_path / "empty", encoder="classic")
    arguments = ["report", str(tmp_path / "empty")]
    assert CliRunner().invoke(main, [*arguments, str(tmp_path / "report.html")]).exit_code == 0
    assert "No model yet" in (tmp_path / "report.html").read_text()
    assert ".html" in CliRunner().invoke(main, [*arguments, str(tmp_path / "labels.csv")]).output
    assert not (tmp_path / "labels.csv").exists()
