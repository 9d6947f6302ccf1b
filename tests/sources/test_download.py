import base64
import gzip
import hashlib
import logging
import random
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime

import pytest

from kgx.core.errors import KgxError
from kgx.sources.download import download, download_all
from kgx.sources.web import without_password
from tests.sources.servers import Files, waits  # noqa: F401

DATA = gzip.compress(random.Random(0).randbytes(5000))


@pytest.fixture
def site():
    with Files({"/a.nt.gz": DATA}).running() as running:
        running.address = f"{running.url}/a.nt.gz"
        yield running


def test_a_file_keeps_its_name_and_is_fetched_again_only_when_it_changes(site):
    path = download(site.address)
    assert (path.name, path.read_bytes()) == ("a.nt.gz", DATA)
    written = path.stat().st_mtime_ns
    assert download(site.address).stat().st_mtime_ns == written
    site.files["/a.nt.gz"] = b"newer"
    assert download(site.address).read_bytes() == b"newer"


def test_a_pinned_file_needs_no_server_the_second_time(site):
    download(site.address, pinned=True)
    assert download_all([site.address], pinned=True)[0].read_bytes() == DATA
    assert len(site.requests) == 1


def test_a_cached_file_that_was_cut_is_fetched_again(site):
    download(site.address, pinned=True).write_bytes(DATA[:10])
    assert download(site.address, pinned=True).read_bytes() == DATA


def test_dropped_connections_resume_for_as_long_as_they_gain(site):
    site.faults = [400] * 10
    assert download(site.address).read_bytes() == DATA
    assert [request.headers["Range"] for request in site.requests[:3]] == [None, "bytes=400-", "bytes=800-"]


@pytest.mark.parametrize("later", [DATA, DATA[::-1]], ids=["same", "changed"])
def test_a_later_run_resumes_only_the_same_version(site, later):
    site.faults = [1000, *[(503, {})] * 6]
    with pytest.raises(KgxError, match=r"503 .* 6 times in a row"):
        download(site.address)
    site.files["/a.nt.gz"] = later
    assert download(site.address).read_bytes() == later
    assert site.requests[-1].headers["Range"] == "bytes=1000-"


def test_a_server_without_validators_is_asked_for_the_whole_file_again(site):
    site.etags, site.faults = False, [1000]
    assert download(site.address).read_bytes() == DATA
    assert site.requests[-1].headers["Range"] is None


def test_retry_after_is_heeded_as_seconds_or_a_date(site, waits):  # noqa: F811
    soon = format_datetime(datetime.now(UTC) + timedelta(seconds=100), usegmt=True)
    site.faults = [(429, {"Retry-After": 30}), (503, {"Retry-After": soon})]
    assert download(site.address).read_bytes() == DATA
    assert waits == pytest.approx([30, 100], abs=10)


def test_a_wait_of_hours_is_left_to_the_user(site):
    site.faults = [(429, {"Retry-After": 7200})]
    with pytest.raises(KgxError, match="wait of 7,200 s"):
        download(site.address)


def test_a_web_page_under_an_archive_s_name_is_refused_and_not_cached(site):
    site.files["/a.nt.gz"] = b"<!-- check -->\n<!DOCTYPE html><title>Are you human?</title>"
    with pytest.raises(KgxError, match="web page"):
        download(site.address, pinned=True)
    site.files["/a.nt.gz"] = DATA
    assert download(site.address, pinned=True).read_bytes() == DATA


def test_a_wrong_md5_sum_discards_the_download(site):
    site.files["/a.nt.gz.md5"] = b"0" * 32
    with pytest.raises(KgxError, match="MD5"):
        download(site.address, pinned=True, md5=True)
    site.files["/a.nt.gz.md5"] = f"{hashlib.md5(DATA).hexdigest()}  a.nt.gz\n".encode()
    assert download(site.address, pinned=True, md5=True).read_bytes() == DATA


def test_the_size_is_said_first(site, capsys):
    download_all([site.address])
    download_all([site.address])
    first, second = capsys.readouterr().err.splitlines()
    assert first.startswith("Download: 5.0 kB")
    assert second.startswith("Download: none")


def test_the_media_type_and_packing_name_a_file_whose_address_does_not():
    with Files(
        {"/data": DATA}, {"Content-Type": "text/turtle", "Content-Encoding": "gzip"}
    ).running() as site:
        assert download(f"{site.url}/data").name == "data.ttl.gz"


def test_two_downloads_at_once_give_one_whole_file(site):
    with ThreadPoolExecutor() as pool:
        assert [path.read_bytes() for path in pool.map(download, [site.address] * 2)] == [DATA] * 2


def test_a_password_reaches_the_server_and_nothing_else(site, tmp_path, capsys, caplog):
    caplog.set_level(logging.DEBUG)
    base = site.url.replace("//", "//ada:s3cret@")
    site.faults = [(503, {})]
    download_all([f"{base}/a.nt.gz"])
    assert site.requests[-1].headers["Authorization"] == f"Basic {base64.b64encode(b'ada:s3cret').decode()}"
    with pytest.raises(KgxError, match="404") as missing:
        download(f"{base}/missing.nt")
    stored = [f"{path} {path.read_bytes()}" for path in tmp_path.rglob("*") if path.is_file()]
    assert "s3cret" not in f"{missing.value} {capsys.readouterr()} {caplog.text} {stored}"


@pytest.mark.parametrize(
    ("url", "shown"),
    [
        ("https://ada:p@ss@example.org/a", "https://example.org/a"),
        ("https://ada:pa/ss#@example.org/a", "https://example.org/a"),
        ("https://example.org:8080/@ada/a.ttl", "https://example.org:8080/@ada/a.ttl"),
        ("https://example.org/a?X-Amz-Signature=1f&v=2", "https://example.org/a?X-Amz-Signature=***&v=2"),
    ],
)
def test_only_secrets_are_taken_out_of_an_address(url, shown):
    assert without_password(url) == shown


def test_an_unreachable_server_fails_at_once(waits):  # noqa: F811
    with Files({}).running() as site:
        pass
    with pytest.raises(KgxError, match="Cannot reach"):
        download(f"{site.url}/a.nt")
    assert waits == []
