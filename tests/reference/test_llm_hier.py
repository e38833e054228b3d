"""llm-hier against a mock chat server and a mock hub, both on loopback."""

import hashlib
import json
import os
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import h5py
import numpy as np
import pytest
import yaml
from pretrained import save_random

KEY = "sk-test/0123456789"
COMMIT = "1234567890" * 4
GIZMO = {"mid": "gadget", "top": "electronics", "rests": "furniture", "size": [0.1, 0.2, 0.3]}
NOW = {"retry-after-ms": "1"}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        length = int(self.headers.get("Content-Length", 0))
        request = {
            "path": self.path,
            "headers": self.headers,
            "body": json.loads(self.rfile.read(length) or "0"),
        }
        self.server.requests.append(request)
        status, body, headers = self.server.answer(request)
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST

    def log_message(self, *_):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as mock:
        mock.requests, mock.url = [], f"http://127.0.0.1:{mock.server_port}"
        threading.Thread(target=mock.serve_forever, args=[0.005]).start()
        yield mock
        mock.shutdown()


def environment(**settings):
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("HF_", "LLM_", "OPENAI_"))}
    return inherited | {"no_proxy": "127.0.0.1"} | {name: str(value) for name, value in settings.items()}


def says(content, finish="stop", **message):
    content = content if isinstance(content, str | None) else json.dumps(content)
    return 200, {"choices": [{"message": {"content": content, **message}, "finish_reason": finish}]}, {}


def fails(status, message, headers=NOW, **error):
    return status, {"error": {"message": message, **error}}, headers


def asked(request):
    return json.loads(request["body"]["messages"][1]["content"])["classes"]


def describes(request):
    return says(dict.fromkeys(asked(request), GIZMO))


@pytest.fixture
def ask(run, server, tmp_path):
    """The server gives the replies in turn, and repeats the last. Gives the saved classes, or the error."""

    def call(*replies, vocab="[chair, gizmo]", options=(), url=None, **settings):
        def answer(request):
            reply = replies[min(len(server.requests), len(replies)) - 1]
            return reply(request) if callable(reply) else reply

        server.answer = answer
        (tmp_path / "vocab.yaml").write_text(vocab)
        arguments = ["vocab.yaml", "-o", "out.h5", "--save", "out.yaml", "--encoder", "none", *options]
        env = environment(**{"LLM_API_KEY": KEY} | settings)
        llm = ["--url", url or server.url + "/v1/", "--model", "m"]
        done = run("llm-hier", *arguments, *llm, cwd=tmp_path, env=env, check=False)
        assert KEY not in done.stderr and all(KEY.encode() not in f.read_bytes() for f in tmp_path.iterdir())
        if done.returncode:
            assert [path.name for path in tmp_path.iterdir()] == ["vocab.yaml"]
            return done.stderr.splitlines()[-1]
        return {
            entry.pop("name"): entry for entry in yaml.safe_load((tmp_path / "out.yaml").read_text())["novel"]
        }

    return call


def test_one_minimal_request_for_what_is_lacking(ask, server, tmp_path):
    saved = ask(describes, vocab="[chair, gizmo, {name: widget, mid: mine, size: [1, 1, 1], truth: [w]}]")
    [request] = server.requests
    assert (
        request["path"] == "/v1/chat/completions" and request["headers"]["Authorization"] == f"Bearer {KEY}"
    )
    assert request["body"].keys() == {"model", "messages", "response_format"}
    schema = request["body"]["response_format"]["json_schema"]["schema"]
    assert asked(request) == schema["required"] == list(schema["properties"]) == ["gizmo", "widget"]
    assert saved["gizmo"] == GIZMO and saved["chair"]["mid"] == "seating"
    assert saved["widget"] == GIZMO | {"mid": "mine", "size": [1, 1, 1], "truth": ["w"]}
    assert ask(describes, vocab=(tmp_path / "out.yaml").read_text()) == saved and len(server.requests) == 1


def test_regenerate_skips_the_table(ask):
    assert ask(describes, options=["--regenerate"]) == {"chair": GIZMO, "gizmo": GIZMO}


def test_names_stay_text(ask, server):
    names = ['say "hi", <b>$(x)', "=1+1", "null", "椅子"]
    assert (
        list(ask(describes, vocab=json.dumps(names, ensure_ascii=False)))
        == names
        == asked(server.requests[0])
    )


@pytest.mark.parametrize(
    "content",
    [
        "<think>{hm}</think>\n```json\n" + json.dumps({"Gizmo": GIZMO}) + "\n```",
        {"classes": [{"name": "gizmo", **GIZMO}]},
        {"classes": {"gizmo": GIZMO, "extra": GIZMO}},
        [{"label": "gizmo", **GIZMO}],
    ],
)
def test_answers_of_servers_that_ignore_the_schema(ask, server, content):
    assert ask(says(content))["gizmo"] == GIZMO and len(server.requests) == 1


@pytest.mark.parametrize("size", [[50, 40, 90], [10, 15, 20], [1, -1, 1], "big", None, [0, 0, 0]])
def test_implausible_sizes_are_left_out(ask, size):
    assert ask(says({"gizmo": GIZMO | {"size": size}}))["gizmo"]["size"] == "varies"


@pytest.mark.parametrize(
    "content, fault",
    [
        ({"other": GIZMO}, "'gizmo' is missing"),
        ([{"name": "gizmo", **GIZMO}] * 2, "twice"),
        ({"gizmo": GIZMO | {"top": " "}}, "blank"),
        ({"gizmo": GIZMO | {"top": "}}  #"}}, "expected words"),
        ({"gizmo": GIZMO | {"top": 3}}, "strings"),
        ("Sure!", "expected JSON"),
        (None, "expected JSON"),
    ],
)
def test_invalid_answers_are_sent_back_and_then_refused(ask, server, content, fault):
    assert fault in ask(says(content)) and len(server.requests) == 3
    assert fault in server.requests[1]["body"]["messages"][-1]["content"]
    server.requests.clear()
    assert ask(says(content), describes)["gizmo"] == GIZMO


def test_a_cut_off_answer_is_never_used(ask, server):
    def short_of_breath(request):
        return describes(request) if len(asked(request)) <= 2 else says({}, finish="length")

    assert "cut off" in ask(says({"gizmo": GIZMO}, finish="length"))
    server.requests.clear()
    assert ask(short_of_breath, vocab="[a, b, c, d]") == dict.fromkeys("abcd", GIZMO)
    assert list(map(asked, server.requests)) == [list("abcd"), list("ab"), list("cd")]


@pytest.mark.parametrize(
    "reply, tries, message",
    [
        *[(fails(status, "busy"), 3, "busy") for status in [408, 409, 429, 500, 503]],
        (fails(404, "odd", NOW | {"x-should-retry": "true"}), 3, "odd"),
        (fails(500, "broken", {"x-should-retry": "false"}), 1, "broken"),
        (fails(400, "API key not valid"), 3, "API key not valid"),
        (fails(429, "pay", code="insufficient_quota"), 1, "pay"),
        (fails(429, "later", {"Retry-After": "121"}), 1, "later"),
        (fails(429, "later", {"Retry-After": formatdate(time.time() + 86400, usegmt=True)}), 1, "later"),
        (fails(401, f"wrong key\n{KEY}"), 1, "wrong key [key]"),
        ((401, json.dumps({"detail": KEY}).replace("/", "\\/").encode(), {}), 1, "[key]"),
        ((404, [{"error": {"code": 404, "message": "no such model"}}], {}), 1, "no such model"),
        ((200, b"<html>", {}), 1, "<html>"),
        ((307, b"", {"Location": "/elsewhere"}), 1, "307"),
        (says(None, refusal="I cannot"), 1, "I cannot"),
    ],
)
def test_failures_and_retries(ask, server, reply, tries, message):
    assert message in ask(reply) and len(server.requests) == tries


def test_retries_wait_and_succeed(ask):
    start = time.monotonic()
    assert ask(fails(429, "wait", {"Retry-After": "0.2"}), fails(503, "busy"), describes)["gizmo"] == GIZMO
    assert time.monotonic() - start >= 0.2


@pytest.mark.parametrize(
    "refusal",
    [
        fails(422, "Unknown field response_format"),
        (400, [{"error": {"code": 400, "message": "Request contains an invalid argument."}}], {}),
        fails(500, "Failed to parse grammar", {"x-should-retry": "false"}),
    ],
)
def test_a_refused_response_format_is_dropped(ask, server, refusal):
    assert ask(refusal, refusal, describes)["gizmo"] == GIZMO
    formats = [request["body"].get("response_format", {}).get("type") for request in server.requests]
    assert formats == ["json_schema", "json_object", None]


def test_schemas_stay_within_openais_limits(ask, server):
    names = [f"gizmo {i}" for i in range(250)]
    assert list(ask(describes, vocab=json.dumps(names))) == names
    for request in server.requests:
        records = request["body"]["response_format"]["json_schema"]["schema"]["properties"].values()
        assert sum(len(field.get("enum", [])) for r in records for field in r["properties"].values()) <= 500


def test_keys_go_nowhere_else(ask, server):
    assert "LLM_API_KEY" in ask(describes, url=f"{server.url}/v1?key={KEY}")
    assert "LLM_API_KEY" in ask(describes, url=server.url.replace("//", f"//me:{KEY[:7]}@"))
    assert not server.requests
    assert ask(says({"gizmo": GIZMO | {"mid": KEY}}))["gizmo"]["mid"] == "[key]"
    ask(describes, LLM_API_KEY="", OPENAI_API_KEY=KEY)
    assert "Authorization" not in server.requests[-1]["headers"]


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_random(tmp_path_factory.mktemp("model"), "owlvit")


@pytest.fixture
def fetch(run, server, model, tmp_path):
    """The hub redirects to its files, as the real one does; `spoil` changes what is sent of them.

    `first` may answer a request in the hub's place."""

    def call(
        name="some/model",
        spoil=lambda data: data,
        out="out.h5",
        first=None,
        ranges=True,
        files="",
        **settings,
    ):
        def answer(request):
            file = request["path"].split("/")[-1]
            data = (model / file).read_bytes()
            if first and (reply := first(request)):
                return reply
            if not request["path"].startswith("/files/"):
                tag = f'"{hashlib.sha256(data).hexdigest()}"'
                headers = {"X-Repo-Commit": COMMIT, "X-Linked-ETag": tag, "RateLimit": '"resolvers";r=9;t=99'}
                return 302, b"moved", {"Location": f"{files}/files/{file}"} | headers
            if not ranges or "Range" not in request["headers"]:
                return 200, spoil(data), {"Content-Length": len(data)}
            start = int(request["headers"]["Range"].removeprefix("bytes=").removesuffix("-"))
            if start >= len(data):
                return 416, b"no such range", {}
            span = f"bytes {start}-{len(data) - 1}/{len(data)}"
            return 206, spoil(data[start:]), {"Content-Length": len(data) - start, "Content-Range": span}

        server.answer = answer
        env = environment(**{"HF_HOME": tmp_path / "home", "HF_ENDPOINT": server.url} | settings)
        arguments = ["-", "--encoder", name, "-o", tmp_path / out]
        return run("llm-hier", *arguments, input="chair\n", env=env, check=False, cwd=tmp_path)

    return call


def weights_in(cache):
    [path] = cache.glob("*/snapshots/*/model.safetensors")
    assert not list(cache.glob("*/.*.incomplete"))
    return path.read_bytes()


def ranges_asked(server):
    return [r["headers"]["Range"] for r in server.requests if r["path"] == "/files/model.safetensors"]


def test_weights_are_fetched_once_into_the_hubs_own_cache(fetch, server, model, tmp_path):
    from huggingface_hub import try_to_load_from_cache

    assert "HF_HUB_OFFLINE" in fetch(HF_HUB_OFFLINE=1).stderr and not server.requests
    with ThreadPoolExecutor() as pool:
        assert [done.returncode for done in pool.map(lambda i: fetch(out=f"{i}.h5"), range(3))] == [0] * 3
    paths = [request["path"] for request in server.requests]
    assert paths.count(f"/some/model/resolve/{COMMIT}/model.safetensors") == 1
    assert fetch().returncode == fetch(HF_HUB_OFFLINE=1).returncode == 0 and len(server.requests) == len(
        paths
    )
    with open(
        try_to_load_from_cache("some/model", "model.safetensors", tmp_path / "home/hub"), "rb"
    ) as cached:
        assert cached.read() == (model / "model.safetensors").read_bytes()


@pytest.mark.parametrize("name", ["some/model@refs/pr/15", "google/owlvit-base-patch32"])
def test_wrong_bytes_are_not_kept(fetch, server, tmp_path, name):
    done = fetch(name, spoil=(lambda data: data[::-1]) if "@" in name else (lambda data: data))
    assert done.returncode == 1 and "wrong checksum" in done.stderr
    assert ("/refs%2Fpr%2F15/" if "@" in name else "/cbc355fb") in server.requests[0]["path"]
    assert not [path for path in tmp_path.glob("home/hub/*/snapshots/*/*")]


@pytest.mark.parametrize("ranges", [True, False])
def test_a_broken_download_resumes_for_as_long_as_it_gets_on(fetch, server, model, tmp_path, ranges):
    def spoil(data):
        broken = server.requests[-1]["path"].endswith("safetensors") and len(ranges_asked(server)) <= 3
        return data[: 1000 * len(ranges_asked(server))] if broken else data

    assert fetch(spoil=spoil, ranges=ranges).returncode == 0
    starts = [1000, 3000, 6000] if ranges else [1000, 2000, 3000]
    assert ranges_asked(server) == [None, *(f"bytes={start}-" for start in starts)]
    assert weights_in(tmp_path / "home/hub") == (model / "model.safetensors").read_bytes()


@pytest.mark.parametrize("left", ["whole", "damaged", "too long"])
def test_the_next_run_resumes(fetch, server, model, tmp_path, left):
    def forbids_the_rest(request):
        return "Range" in request["headers"] and fails(403, "expired")

    def spoil(data):
        return data[:1000] if server.requests[-1]["path"].endswith("safetensors") else data

    weights = (model / "model.safetensors").read_bytes()
    assert "status 403" in fetch(spoil=spoil, first=forbids_the_rest).stderr
    [partial] = tmp_path.glob("home/hub/*/.*.incomplete")
    assert partial.read_bytes() == weights[:1000]
    partial.write_bytes({"whole": weights[:1000], "damaged": bytes(1000), "too long": weights + b"x"}[left])
    size = partial.stat().st_size
    server.requests.clear()
    assert fetch().returncode == 0 and weights_in(tmp_path / "home/hub") == weights
    assert ranges_asked(server) == [f"bytes={size}-"] + [None] * (left != "whole")


@pytest.mark.parametrize(
    "headers, refusals, least_s",
    [({"RateLimit": '"resolvers";r=0;t=0'}, 1, 1), ({"Retry-After": "0.01"}, 5, 0.05)],
)
def test_a_rate_limit_is_waited_for(fetch, headers, refusals, least_s):
    times = []

    def limit(request):
        if request["path"] == "/files/model.safetensors":
            times.append(time.monotonic())
            return len(times) <= refusals and fails(429, "slow down", headers)

    assert fetch(first=limit).returncode == 0 and times[-1] - times[0] >= least_s


def test_a_long_rate_limit_is_named(fetch, server):
    done = fetch(first=lambda _: fails(429, "slow down", {"RateLimit": '"resolvers";r=0;t=3600'}))
    assert "too many requests" in done.stderr and len(server.requests) == 1


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_the_token_goes_to_the_hub_alone(fetch, server, tmp_path, host):
    done = fetch(first=lambda _: fails(403, KEY, {"X-Error-Message": KEY}), HF_TOKEN=KEY)
    assert "HF_TOKEN" in done.stderr and KEY not in done.stderr
    assert KEY not in fetch(HF_TOKEN=f"{KEY}\r\nX: y").stderr and len(server.requests) == 1
    done = fetch(files=server.url.replace("127.0.0.1", host), HF_TOKEN=f"{KEY}\n", no_proxy="*")
    assert done.returncode == 0 and KEY not in done.stderr
    sent = {(r["path"].startswith("/files/"), r["headers"]["Authorization"]) for r in server.requests}
    assert sent == {(False, f"Bearer {KEY}"), (True, None)}
    assert not any(KEY.encode() in path.read_bytes() for path in tmp_path.rglob("*") if path.is_file())


def test_the_token_never_crosses_a_network_in_plain_text(fetch, server):
    """The mock is the proxy, so nothing else is contacted."""
    fetch(
        first=lambda _: fails(404, "no"),
        HF_ENDPOINT="http://mirror.invalid",
        http_proxy=server.url,
        HF_TOKEN=KEY,
    )
    assert [request["headers"]["Authorization"] for request in server.requests] == [None]


def test_an_expired_token_does_not_bar_a_public_model(fetch):
    assert (
        fetch(first=lambda r: "Authorization" in r["headers"] and fails(401, "no"), HF_TOKEN=KEY).returncode
        == 0
    )


@pytest.mark.parametrize(
    "settings, cache",
    [
        ({"HF_HOME": "~/hf"}, "me/hf/hub"),
        ({"HF_HUB_CACHE": "${HOME}/$USER/~$UNSET_NAME", "USER": "u"}, "me/u/~$UNSET_NAME"),
        ({"HF_HOME": "", "XDG_CACHE_HOME": "~/c"}, "me/c/huggingface/hub"),
    ],
)
def test_the_caches_path_is_expanded(fetch, tmp_path, settings, cache):
    assert fetch(HOME=tmp_path / "me", **settings).returncode == 0 and weights_in(tmp_path / cache)


def test_unknown_classes_take_the_parents_of_the_nearest_known_one(run, model, tmp_path):
    (tmp_path / "vocab.yaml").write_text("[{name: zzz, prompt: toilet, rests: any}, qqq]")
    data = Path(__file__).parents[2] / "data"
    table = tmp_path / "table.yaml"
    table.write_text(
        "".join((data / f"indoor-{part}.yaml").read_text() for part in ["classes", "background"])
    )
    for vocab, out in [(table, "table.h5"), (tmp_path / "vocab.yaml", "out.h5")]:
        run("llm-hier", vocab, "--encoder", model, "-o", tmp_path / out)
    with h5py.File(tmp_path / "table.h5") as known, h5py.File(tmp_path / "out.h5") as new:
        nearest = (new["vectors"][:] @ known["vectors"][:-1].T).argmax(1)
        for level in ["mid", "top"]:
            parents = [file[f"{level}/names"][:][file[f"{level}/of_class"][:]] for file in [known, new]]
            assert np.array_equal(parents[0][nearest], parents[1])


def test_without_an_encoder_a_vector_depends_on_the_name_alone(run, tmp_path):
    vectors = []
    for names in ["chair\ngizmo\n", "sofa\nGizmo\n"]:
        run("llm-hier", "-", "--encoder", "none", "-o", tmp_path / "out.h5", input=names)
        with h5py.File(tmp_path / "out.h5") as file:
            assert file.attrs["encoder"] == "none"
            vectors.append(file["vectors"][:])
    assert np.allclose(vectors[0] @ vectors[1].T, [[0, 0], [0, 1]], atol=0.15)


def test_classes_written_with_h5py_serve_as_a_vocabulary(run, tmp_path):
    with h5py.File(tmp_path / "mine.h5", "w") as file:
        file["classes"], file["vectors"] = ["a", "b"], np.float16([[3, 4, 0], [0, 0, 2]])
    saved = run(
        "llm-hier", tmp_path / "mine.h5", "--encoder", "none", "--save", "-", "-o", tmp_path / "out.h5"
    )
    assert yaml.safe_load(saved.stdout) == {"novel": [{"name": n, "mid": n, "top": n} for n in "ab"]}
    with h5py.File(tmp_path / "mine.h5", "a") as file:
        file["vectors"][1] = 0
    assert "length 0" in run("llm-hier", tmp_path / "mine.h5", "-o", tmp_path / "out.h5", check=False).stderr
