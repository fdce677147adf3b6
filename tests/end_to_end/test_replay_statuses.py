import json

import pytest

from support.cli import fanbench, summary_of
from support.mock_server import mock_server

LENIENT = ["--set", "audit.lag=30s"]


def archive(folder, *entries):
    """Each entry is a URL and a status. The file has them from the last to the first."""
    timed = [
        {
            "startedDateTime": f"2026-03-01T10:00:00.{at:03}Z",
            "request": {"method": "GET", "url": url},
            "response": {"status": status},
        }
        for at, (url, status) in enumerate(entries)
    ]
    (path := folder / "session.har").write_text(json.dumps({"log": {"entries": timed[::-1]}}))
    return path


async def status_in_path(request):
    return f"HTTP/1.1 {request.target[-3:]} X\r\nContent-Length: 0\r\n\r\n".encode()


def test_differing_statuses_are_counted_by_route(tmp_path):
    rows = [("a/200", 200), ("b/404", 200), ("c/302", 200), ("b/404", 200), ("d/404", 404), ("e/200", None)]
    har = archive(tmp_path, *((f"https://shop.test/{path}", status) for path, status in rows))
    with mock_server(status_in_path) as mock:
        flags = ["--target", mock.url, "--processes", 2, *LENIENT, "--out", tmp_path / "run"]
        done = fanbench("replay", har, *flags, "--json", page=True)
    assert json.loads(done.stdout)["trials"][0]["recorded_statuses"] == {
        "compared": 5,
        "differing": 3,
        "changes": [
            {"recorded": 200, "got": 404, "count": 2, "routes": {"GET /b/{id}": 2}},
            {"recorded": 200, "got": 302, "count": 1, "routes": {"GET /c/{id}": 1}},
        ],
    }
    [page] = (tmp_path / "run").glob("*.html")
    for shown in (done.stderr, page.read_text()):
        assert "3 of 5 replies" in shown
        assert "2 recorded as 200 got 404: GET /b/{id} (2)." in shown


@pytest.mark.parametrize(("got", "recorded", "differing"), [(302, 200, 2), (304, 304, 0)])
def test_a_replay_with_no_2xx_says_so(tmp_path, got, recorded, differing):
    har = archive(tmp_path, *[(f"https://shop.test/{got}", recorded)] * 2)
    with mock_server(status_in_path) as mock:
        done = fanbench("replay", har, "--target", mock.url, *LENIENT, "--out", tmp_path / "run")
    assert done.stdout.startswith("No reply was a 2xx")
    assert f"{differing} of 2 replies" in done.stdout
    assert "--expect-status" not in done.stdout


def test_the_reading_is_shown_before_a_run_and_by_a_dry_run(tmp_path):
    har = archive(tmp_path, ("https://shop.test/200", 200), ("https://kim:s3cret@api.test/201?key=s3cret", 201))
    dry = summary_of("replay", har, "--dry-run")
    assert (dry["hosts"], dry["replayed_hosts"]) == ({"shop.test": 1, "api.test": 1}, ["shop.test"])
    shown = fanbench("replay", har, "--dry-run", "--host", "api.test").stdout
    for part in ("HAR: 1 request", "Hosts: api.test (1)", "Methods: GET (1)", "left out: shop.test", "1  GET /{id}"):
        assert part in shown
    (workload := tmp_path / "w.toml").write_text(
        'system = "http"\n[dataset]\nrecording = "session.har"\nhosts = ["api.test"]'
    )
    with mock_server(status_in_path) as mock:
        done = fanbench("run", workload, "--target", mock.url, "--repeats", 1, *LENIENT, "--out", tmp_path / "run")
    assert [request.target for request in mock.requests] == ["/201?key=s3cret"]
    assert done.stderr.startswith("Recording: 1 request over")
    assert "hosts left out: shop.test (1)" in done.stderr
    assert "s3cret" not in shown + done.stdout + done.stderr + (tmp_path / "run/summary.json").read_text()
