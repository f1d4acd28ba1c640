import socket

import pytest

from gainsafe.web import oven

PATHS = ["/", "/static/page.js", "/pulse", "/part/begin", "/report", "/test.csv", "/do/try_oven", "/upload"]


def files(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def test_it_listens_on_loopback_only(page):
    assert page.server._socket.getsockname()[0] == "127.0.0.1"
    assert page.server.address.startswith(f"http://127.0.0.1:{page.server.port}/?token=")


def test_every_address_needs_the_token_its_own_host_and_its_own_origin(page):
    port = page.server.port
    refused = [{"token": token} for token in ("", "é", page.server.token[:-1])]
    refused += [{"headers": {"Host": host}} for host in (f"other.invalid:{port}", "127.0.0.1", "localhost:1")]
    refused += [
        {"headers": {"Origin": x}} for x in ("http://other.invalid", "null", f"http://127.0.0.1:{port + 1}")
    ]
    for path in PATHS:
        method = "POST" if path.startswith(("/do", "/upload")) else "GET"
        assert [page.send(method, path, **how).status for how in refused] == [403] * len(refused)
    assert files(page.folder) == []
    own = page.send("GET", "/", headers={"Host": f"localhost:{port}", "Origin": f"http://localhost:{port}"})
    assert own.status == 200
    assert "script-src 'self';" in own.headers["Content-Security-Policy"]


def test_only_listed_actions_run_and_only_by_post(page):
    assert page.send("GET", "/do/try_oven").status == 405
    assert [page.tried(name).status for name in ("look", "exported", "__class__")] == [404] * 3
    assert [page.send("GET", path).status for path in ("/static/shell.html", "/part/render")] == [404] * 2
    assert [page.send("POST", "/do/ask", body).status for body in ("[]", "{", '{"a": 1}')] == [400] * 3


def test_nothing_outside_the_folder_is_read_or_written(running, tmp_path):
    (outside := tmp_path / "gains.json").write_text('{"kp": 1, "ki": 2, "kd": 3}')
    (running.folder / "link.json").symlink_to(outside)
    (running.folder / "link.toml").symlink_to(tmp_path / "other.toml")
    (running.folder / "study.html").symlink_to(outside)
    for name in ("../gains.json", str(outside), "link.json"):
        assert "outside the study" in running.part("difference", file=name, trial=1)
        assert running.tried("export", file=name, trial=1).json["field"] == "file"
    for name in ("../other.toml", str(tmp_path / "other.toml"), "link.toml"):
        assert running.send("GET", "/part/begin", study=name).status == 400
    assert running.tried("save_report").status == running.send("GET", "/report").status == 400
    for key in (str(outside), "../../../gains.json", f"{'0' * 16}/../../../../gains.json"):
        assert "no longer here" in running.tried("tell", trial=2, upload=key).json["error"]
    assert running.upload(b"1,2\n", name="../../up.csv").endswith("/_.._up.csv")
    assert [name for name in files(tmp_path) if not name.startswith("bench")] == ["gains.json"]
    assert outside.read_text() == '{"kp": 1, "ki": 2, "kd": 3}'


@pytest.mark.parametrize(
    ("name", "size", "head"),
    [("a.csv", 501e6, b""), ("a.xlsx", 51e6, b""), ("a.txt", 51e6, b"H Product:Blackbox" * 9)],
)
def test_an_upload_past_its_readers_limit_is_refused_unread(page, name, size, head):
    answer = page.send("POST", "/upload", head, {"Content-Length": str(int(size))}, name=name)
    assert "and the limit for" in answer.json["error"]
    assert files(page.folder) == []


def test_an_upload_must_state_its_size_and_one_that_breaks_off_is_dropped(page):
    assert page.send("POST", "/upload", None, {"Transfer-Encoding": "chunked"}, name="a.csv").status == 411
    with socket.create_connection(("127.0.0.1", page.server.port)) as connection:
        head = f"POST /upload?name=a.csv&token={page.server.token} HTTP/1.1\r\n"
        head += f"Host: 127.0.0.1:{page.server.port}"
        connection.sendall(f"{head}\r\nContent-Length: 9999\r\n\r\n{'1,2' * 99}".encode())
    key = page.upload(oven.first_log())
    assert [name for name in files(page.folder) if "/tmp" not in name] == [f".study.page/logs/{key}"]


def test_the_command_refuses_a_busy_port_and_a_file_that_is_no_spec(page, cli):
    assert "Give another --port" in cli("ui", page.spec, "--port", page.server.port, "--no-browser").err
    assert "ends in .toml" in cli("ui", page.folder / "run.csv", "--no-browser").err
