"""Scenes on a web server, and the secrets in their URLs."""

import logging
import re
import threading
import traceback
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import numpy as np
import pytest

import hullspot
from hullspot.core.urls import without_secrets
from hullspot.runtime.sources.images import open_image
from hullspot.runtime.tiling import Window
from tests.detecting import detect
from tests.scene_files import write_scene
from tests.scenes.checks import PORT
from tests.support import assert_refused, json_lines


@pytest.fixture
def server(tmp_path):
    """Serves ranges of the files in tmp_path, on loopback, to those who give its token."""

    class Ranges(BaseHTTPRequestHandler):
        def do_GET(self):
            file = tmp_path / self.path[1:].partition("?")[0]
            if not (file.is_file() and self.path.endswith("sig=s3cret") and "Authorization" in self.headers):
                return self.send_error(403)
            content, wanted = file.read_bytes(), re.findall(r"\d+", self.headers.get("Range", ""))
            part = content[int(wanted[0]) : int(wanted[1]) + 1] if wanted else content
            self.send_response(206 if wanted else 200)
            if wanted:
                self.send_header("Content-Range", f"bytes {wanted[0]}-{int(wanted[0]) + len(part) - 1}/{len(content)}")
            self.send_header("Content-Length", len(part))
            self.end_headers()
            if self.command == "GET":
                listener.sent += self.wfile.write(part)
            return None

        do_HEAD = do_GET

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Ranges) as listener, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "127.0.0.1")
        listener.sent, listener.url = 0, f"http://ann:s3cret@127.0.0.1:{listener.server_port}/{{}}?sig=s3cret".format
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        yield listener
        listener.shutdown()


def test_a_cog_is_read_over_http_by_its_windows(server, tmp_path):
    path = write_scene(tmp_path / "a.tif", np.tile(PORT.pixels, (3, 3, 1)), driver="COG", overviews="NONE")
    assert (open_image(server.url("a.tif")).raster.read(Window(0, 0, 99, 99), 99, 99) == PORT.pixels[:99, :99]).all()
    assert 0 < server.sent < path.stat().st_size / 5


def test_urls_that_differ_only_in_a_hidden_value_get_a_picture_each(model, server, tmp_path):
    write_scene(tmp_path / "a.tif", PORT.pixels, driver="COG")
    result = detect(model, server.url("a.tif?id=1&x"), server.url("a.tif?id=2&x"), "-o", tmp_path / "out")
    assert result.returncode == 0, result.stderr
    assert len(list((tmp_path / "out").glob("*.jpg"))) == 2


def test_credentials_reach_no_log_or_output(model, detector, server, tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    whole = write_scene(tmp_path / "a.tif", PORT.pixels, driver="COG").read_bytes()
    (tmp_path / "cut.tif").write_bytes(whole[: len(whole) // 2])
    outputs = [f"-o{tmp_path}/out/f{suffix}" for suffix in (".jsonl", ".csv", ".geojsonl", ".gpkg", "/")]
    result = detect(model, *map(server.url, ("a.tif", "cut.tif", "gone.tif")), "--resume", *outputs)
    assert result.stderr.count("error:") == 2
    assert json_lines((tmp_path / "out/f.jsonl").read_text())[0]["detections"]
    with pytest.raises(hullspot.HullspotError) as raised:
        detector(server.url("cut.tif"))
    files = [file for file in (tmp_path / "out").rglob("*") if file.is_file()]
    written = [f"{file} {file.read_bytes()}" for file in files]
    said = [result.stderr, caplog.text, *capfd.readouterr(), *traceback.format_exception(raised.value)]
    assert not [text[:300] for text in written + said if "s3cret" in text]


def test_a_url_in_place_of_a_file_keeps_its_secrets(model, tmp_path):
    url, scene = "http://ann:s3cret@127.0.0.1/a.tif?sig=s3cret", write_scene(tmp_path / "a.tif", PORT.pixels[:9, :9])
    for result in (detect(model, f"/vsicurl/{url}"), detect(model, scene, "--within", url)):
        assert_refused(result, "No such file")
        assert "s3cret" not in result.stderr


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("rtsp://ann:p@ss/w rd@cam:554/a?channel=1&key=x", "rtsp://cam:554/a?channel=1&key=***"),
        ("cannot open 'https://token@host/a@2x.tif?abc'.", "cannot open 'https://host/a@2x.tif?***'."),
        ("rtsp://cam/user=ann_password=x_y_channel=1", "rtsp://cam/user=ann_password=***_channel=1"),
        ("cannot read rtsp:/ann:s3cret@cam/a: gone", "cannot read rtsp://cam/a: gone"),
        ("ports/a@b.tif?", "ports/a@b.tif?"),
    ],
)
def test_secrets_are_taken_out_of_urls(text, expected):
    assert without_secrets(text) == expected
