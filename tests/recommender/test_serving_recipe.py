"""The nightly job and the web handler of docs/recommending.md, on loopback."""

import http.client
import json
import os
import shlex
import shutil
import threading

import simcore
from simcore.cli.main import run
from tests.processes import ROOT
from tests.store.pages import code_blocks, run_python


def test_the_handler_serves_each_night_s_file(tmp_path, monkeypatch, caplog):
    shutil.copytree(ROOT / "data", tmp_path / "data")
    monkeypatch.chdir(tmp_path)
    (job,) = (shlex.split(code)[1:] for code in code_blocks("recommending.md", "A nightly job", "sh"))
    assert run(job) == 0

    def ask(path):
        connection = http.client.HTTPConnection(*server.server_address, timeout=60)
        connection.request("GET", path)
        response = connection.getresponse()
        body = response.read()
        connection.close()
        return json.loads(body) if response.status == 200 else response.status

    with run_python("recommending.md", "A web handler")["Server"]("similar.h5", 0) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        try:
            answer = ask("/recommend?has=socket&has=kotlin")
            expected = simcore.recommend("similar.h5", history="socket", length=10)
            assert [row["object"] for row in answer["recommendations"]] == [row["object"] for row in expected]
            assert answer["unknown"] == ["kotlin"]
            assert [row["filled"] for row in ask("/recommend")["recommendations"]] == [True] * 10

            with open("data/imports.csv", "a") as links:
                links.write("new.py,kotlin,1\nnew.py,zlib,1\n")
            assert run(job) == 0
            assert ask("/other") == 404  # the server looks for a new file after each request
            answer = ask("/recommend?has=kotlin")
            assert (answer["recommendations"][0]["object"], answer["unknown"]) == ("zlib", [])

            (tmp_path / "cut").write_bytes((tmp_path / "similar.h5").read_bytes()[:-100])
            os.replace("cut", "similar.h5")
            assert ask("/other") == 404
            assert ask("/recommend?has=kotlin") == answer
            assert "Still serving" in caplog.text
        finally:
            server.shutdown()
