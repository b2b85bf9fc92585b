"""What each role may do, and what counts as a caller's own code."""

import stat

import grpc
import pytest
from doubling import SHAPE, write_compiler, write_template
from guarded import ROLES, Daemon
from program import Program, wait_until

QUERY = {"template_name": "double", "dimensions": [64], "device": "cpu"}

# For each method: the least role, a request, and its status for a caller who has that role.
METHODS = {
    "Lookup": ("read", {"query": QUERY}, "OK"),
    "LookupBatch": ("read", {"requests": [{"query": QUERY}]}, "OK"),
    "Explain": ("read", {"query": QUERY}, "OK"),
    "Watch": ("read", {}, "OK"),
    "Describe": ("read", {"query": QUERY}, "OK"),
    "GetBinary": ("read", {"build_key": "0" * 32}, "NOT_FOUND"),
    "ListJobs": ("read", {}, "OK"),
    "ListDevices": ("read", {}, "OK"),
    "ListTemplates": ("read", {}, "OK"),
    "ListResults": ("read", {}, "OK"),
    "ListMisses": ("read", {}, "OK"),
    "Pull": ("read", {}, "OK"),
    "Tune": ("tune", {"query": QUERY, "budget": 1}, "OK"),
    "CancelJob": ("tune", {"id": 999}, "NOT_FOUND"),
    "Tell": ("tune", {"ask": 1}, "NOT_FOUND"),
    "Push": ("tune", {}, "OK"),
    "GetStatus": ("read", {}, "OK"),
    "Diagnose": ("read", {}, "OK"),
}


@pytest.fixture
def installed(tmp_path):
    (tmp_path / "installed").mkdir()
    return write_template(tmp_path / "installed").parent


@pytest.fixture
def daemon(warptune, secrets, installed):
    flags = *secrets.tls_flags(), *secrets.token_flags(), "--templates", installed
    return Daemon(warptune, *flags, secrets=secrets)


@pytest.fixture
def laptop(tmp_path):
    (tmp_path / "laptop").mkdir()
    program = Program(tmp_path / "laptop")
    yield program
    program.close()


def test_each_method_against_each_role(daemon):
    assert set(daemon.methods) == {*METHODS, "Stop"}
    strangers = daemon.over_tls(), daemon.over_tls("f" * 64)
    callers = [daemon.with_role(role) for role in ROLES]
    for name, (least, request, allowed) in METHODS.items():
        below = ROLES.index(least)
        expected = ["UNAUTHENTICATED"] * 2 + ["PERMISSION_DENIED"] * below + [allowed] * (4 - below)
        clients = *strangers, *callers, daemon.owner
        assert [client.status(name, **request) for client in clients] == expected, name


def test_only_an_admin_stops_a_daemon(daemon, laptop):
    [status] = laptop.json("status", env=daemon.environment("read"))["daemons"]
    assert status["pid"] == daemon.process.pid
    refused = laptop.run("stop", env=daemon.environment("tune"), status=1)
    assert "Stop needs the admin role" in refused.stderr
    laptop.run("stop", env=daemon.environment("admin"))
    assert daemon.process.wait(timeout=30) == 0


def test_a_path_needs_admin_in_every_method_that_takes_a_query(
    warptune, secrets, installed, tmp_path, monkeypatch
):
    mine = write_template(tmp_path).rename(tmp_path / "mine")
    monkeypatch.chdir(tmp_path)  # where the daemon would find "mine"
    flags = *secrets.tls_flags(), *secrets.token_flags(), "--templates", installed
    daemon = Daemon(warptune, *flags, secrets=secrets)
    tuner, admin = daemon.with_role("tune"), daemon.with_role("admin")

    def takes_query(message, seen=()):
        inner = {field.message_type for field in message.fields} - {None, *seen}
        return message.name == "Query" or any(takes_query(one, (*seen, one)) for one in inner)

    def request(method, name):
        one = {"query": QUERY | {"template_name": str(name)}}
        return {"requests": [{"query": QUERY}, one]} if method == "LookupBatch" else one

    methods = [name for name, method in daemon.methods.items() if takes_query(method.input_type)]
    assert {"Lookup", "LookupBatch", "Describe", "Tune"} <= set(methods)
    paths = [mine, mine / "template.toml", "mine", "./mine", "../mine", "double/../../mine"]
    for method in methods:
        for name in [*paths, installed / "double", "double\0", ".", "..", ""]:
            assert tuner.status(method, **request(method, name)) == "PERMISSION_DENIED", name
    assert len(admin.call("ListMisses").misses) == 0  # so nothing can be tuned in the background
    for method in methods:
        assert admin.status(method, **request(method, mine)) == "OK"

    for name in map(str, paths):
        assert tuner.status("ListTemplates", template_path=name) == "PERMISSION_DENIED", name
    (listed,) = admin.call("ListTemplates", template_path=str(mine)).templates
    winner = admin.call("Lookup", **request("Lookup", mine)).candidate
    assert dict(listed.kernel_keys) == {"only": winner.kernel_key}

    assert tuner.status("Lookup", **request("Lookup", "duoble")) == "PERMISSION_DENIED"
    assert "did you mean 'double'?" in tuner.details


def test_a_stock_client_tunes_a_function_but_only_an_admin_names_a_capture(daemon):
    tuner, reader = daemon.with_role("tune"), daemon.with_role("read")
    values = [{"int_value": n} for n in (1, 2)]
    function = {"parameters": [{"name": "n", "values": values}]}
    query = {"template_name": "mine", "device": "cpu", "function": function}
    for job in tuner.call("Tune", query=query):
        if job.HasField("ask"):
            assert not any(listed.HasField("ask") for listed in reader.call("ListJobs").jobs)
            assert tuner.status("Tell", ask=job.ask.id, times_us=[-1]) == "INVALID_ARGUMENT"
            time_us = 1e6 / job.ask.config.values["n"].int_value
            tuner.call("Tell", ask=job.ask.id, times_us=[time_us])
    answer = reader.call("Lookup", query=query)
    assert answer.candidate.config["n"].int_value == 2 and not answer.HasField("plan")

    assert tuner.status("Describe", query=query) == "INVALID_ARGUMENT"
    for asked in (query, QUERY):
        assert tuner.status("Tune", query=asked, capture={"path": "x"}) == "PERMISSION_DENIED"


def test_a_shared_miss_cannot_name_a_path(warptune, secrets, installed, tmp_path, monkeypatch):
    mine = write_template(tmp_path, replace={'"double"': '"mine"'}).rename(tmp_path / "mine")
    monkeypatch.chdir(tmp_path)  # where the daemon would find "mine"
    flags = *secrets.tls_flags(), *secrets.token_flags(), "--templates", installed
    tuner = Daemon(warptune, *flags, "--misses=always", secrets=secrets).with_role("tune")
    context = tuner.call("Lookup", query=QUERY, uncounted=True).context
    ((origin,),) = warptune.sql("SELECT origin FROM node")  # which its facts show to any reader
    for name in (mine, "./mine", "mine"):
        context.template_name = str(name)
        tuner.call("Push", misses=[{"context": context, "origin": origin, "count": 1000}])

    tuner.call("Lookup", query=QUERY)  # The more frequent miss would be tuned first.
    jobs = wait_until(lambda: tuner.call("ListJobs").jobs)
    assert [job.context.template_name for job in jobs] == ["double"]


def test_waiting_for_a_winner_needs_the_tune_role(daemon):
    waiting = {"query": QUERY, "wait": True}
    reader = daemon.with_role("read")
    assert reader.status("Lookup", **waiting) == "PERMISSION_DENIED"
    assert reader.status("LookupBatch", requests=[{"query": QUERY}, waiting]) == "PERMISSION_DENIED"
    assert len(reader.call("ListJobs").jobs) == 0
    assert daemon.with_role("tune").call("Lookup", **waiting).verified


def test_an_option_cannot_carry_code_to_the_compiler(warptune, tmp_path):
    warptune.env |= write_compiler(tmp_path, f"[[ $source == *.cu ]] && touch {tmp_path}/compiled")
    client = Daemon(warptune).owner
    for option, text in [
        ("epilogue", 'acc; system("true")'),
        ("epilogue", 'acc\n#include "other.h"'),
        ("epilogue", "system(acc)"),
        ("bias", "true; int other"),
        ("-DOTHER", "1"),
    ]:
        query = {"template_name": "gemm", "dimensions": [8, 8, 8], "options": {option: text}}
        assert client.status("Tune", query=query) == "INVALID_ARGUMENT"
        assert option in client.details
    assert not (tmp_path / "compiled").exists()
    query["options"] = {"epilogue": "acc + 1"}
    client.call("GetBinary", build_key=client.call("Lookup", query=query).plan.build_key)
    assert (tmp_path / "compiled").exists()


def test_only_an_admin_revokes_or_prunes_on_a_hub(daemon, laptop, installed):
    tuner, admin = daemon.upstream_flags("tune"), daemon.upstream_flags("admin")
    laptop.run("tune", installed / "double", *SHAPE, "--budget=1")
    assert (
        "needs the tune role" in laptop.run("sync", *daemon.upstream_flags("read"), status=1).stderr
    )
    assert laptop.json("sync", *tuner)["pushed"] > 0

    laptop.run("prune", "--template=double", "--all")
    laptop.run("revoke", "1" * 32)
    assert laptop.json("sync", *tuner, status=1)["withheld"] == 2
    assert len(daemon.owner.call("ListResults").results) == 1
    assert laptop.json("sync", *admin)["pushed"] == 2
    assert len(daemon.owner.call("ListResults").results) == 0


def test_commands_address_a_remote_daemon(daemon, laptop):
    refused = laptop.run("tune", "double", *SHAPE, env=daemon.environment("read"), status=1)
    assert "Tune needs the tune role" in refused.stderr
    laptop.run("tune", "double", *SHAPE, "--budget=1", env=daemon.environment("tune"))

    env = daemon.environment("read") | {"WARPTUNE_ADDRESS": "", "WARPTUNE_TOKEN_FILE": ""}
    lookup = "lookup", "DOUBLE", *SHAPE, "--address", daemon.tcp
    assert "needs a token" in laptop.run(*lookup, env=env, status=1).stderr
    env["WARPTUNE_TOKEN"] = daemon.secrets.token("read")
    assert laptop.json(*lookup, env=env)["match"] == "exact"
    assert not laptop.home.exists()
    assert "HOST:PORT" in laptop.run("jobs", "--address", "nowhere", status=2).stderr


def test_the_shared_socket_has_its_own_role(warptune, laptop, installed, tmp_path_factory):
    socket = tmp_path_factory.mktemp("run") / "shared.sock"
    daemon = Daemon(warptune, "--shared-socket", socket, "--templates", installed)
    assert stat.S_IMODE(socket.stat().st_mode) == 0o666
    other = daemon.client(grpc.insecure_channel(f"unix:{socket}"))
    assert other.status("Lookup", query=QUERY) == "OK"
    assert other.status("Tune", query=QUERY) == "PERMISSION_DENIED"
    assert "already serving" in laptop.run("serve", "--shared-socket", socket, status=1).stderr
    assert laptop.json("jobs", "--address", socket) == {"jobs": []}
    daemon.stop()
    assert not socket.exists()


def test_installed_templates_come_and_go_by_name(warptune, installed):
    def names():
        return [one["name"] for one in warptune.json("templates")["templates"]]

    warptune.env["WARPTUNE_TEMPLATES"] = str(installed)
    assert names()[-1] == "double"
    (installed / "double").rename(installed / "misnamed")
    write_template(installed).rename(installed / "gemm")
    daemon = Daemon(warptune)
    daemon.await_log("gemm has a built-in template's name")
    daemon.await_log("misnamed holds the template 'double'; give the folder that name")
    assert names().count("gemm") == 1 and not {"double", "misnamed"} & set(names())

    write_template(installed)
    assert warptune.json("lookup", "double", *SHAPE)["match"] == "default"
    (installed / "double/template.toml").unlink()
    wait_until(lambda: daemon.owner.status("Lookup", query=QUERY) == "INVALID_ARGUMENT")
