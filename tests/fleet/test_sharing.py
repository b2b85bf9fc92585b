"""Daemons that share through hubs."""

import re
import signal

import pytest
from doubling import SHAPE, write_compiler, write_template
from facts import Origin, context, read_export, stored, write_export
from program import ROOT, wait_until
from storm import weather

SCALE = (ROOT / "examples/scale", "--shape", "N=4096", "--device", "cpu")


def test_what_one_node_tunes_another_serves_without_a_search(fleet):
    a, b, hub = fleet.hosts("a b hub")
    hub.up()
    for node in a, b:
        node.up("--upstream", hub.address)
    assert b.json("lookup", *SCALE)["match"] == "default"
    tuned = a.json("tune", *SCALE, "--budget", 3)
    wait_until(lambda: b.json("lookup", *SCALE)["match"] == "exact")
    assert b.json("lookup", *SCALE)["config"] == tuned["config"]
    own = "SELECT count(*) FROM facts JOIN node USING (origin) WHERE kind IN (1, 2, 4)"
    assert b.sql(own) == [(0,)]

    (name,) = [node["node"] for node in a.json("nodes")["nodes"] if node["own"]]
    assert hub.json("revoke", name[:8].upper())["node"] == name
    for node in a, b:
        wait_until(lambda node=node: node.json("lookup", *SCALE)["match"] == "default")


def test_a_lookup_does_not_wait_for_a_silent_hub_nor_does_a_stop(fleet):
    node, hub = fleet.hosts("node hub")
    link = fleet.link("link", hub.up().home / "warptune.sock")
    link.stall()
    node.up("--upstream", f"unix:{link.path}")
    wait_until(lambda: link.sockets)
    assert node.json("lookup", *SCALE)["match"] == "default"
    node.daemon.send_signal(signal.SIGTERM)
    assert node.daemon.wait(timeout=15) == 0


def test_a_miss_reaches_a_spare_node_through_two_hubs(fleet):
    busy, spare, near, far = fleet.hosts("busy spare near far")
    near.up("--upstream", far.up().address, "--upstream-everything")
    busy.up("--upstream", near.address)
    for _ in range(3):
        busy.run("lookup", "gemm", "--shape", "M=8,N=8,K=8", "--device", "cpu")
    wait_until(lambda: far.sql("SELECT count FROM misses") == [(3,)])
    spare.run("sync", "--upstream", far.address)
    (miss,) = spare.json("misses")["misses"]
    assert (miss["template"], miss["count"]) == ("gemm", 3)


def test_sync_pulls_what_suits_and_says_when_it_cannot(fleet, tmp_path):
    shard, laptop, hub = fleet.hosts("shard laptop hub")
    shard.run(
        "import", write_export(tmp_path / "f", (context(device="hip/gfx1/1u"), Origin(1).race()))
    )
    assert "--upstream" in shard.run("sync", status=2).stderr
    assert "the hub at" in shard.run("sync", "--upstream", f"unix:{tmp_path}/no", status=1).stderr
    upstream = ("--upstream", hub.up().address)
    assert [shard.json("sync", *upstream)["pushed"] for _ in range(2)] == [1, 0]
    assert laptop.json("sync", *upstream)["pulled"] == 0
    assert laptop.json("sync", *upstream, "--everything")["pulled"] == 1


def test_each_role_shares_what_it_may(fleet, tmp_path):
    node, hub = fleet.hosts("node hub")
    flags = []
    for role in "read", "tune", "admin":
        (tmp_path / role).write_text(f"{role}-0123456789abcdef0123456789abcdef\n")
        flags += [f"--access-{role}-tokens", tmp_path / role]
    hub.run("import", write_export(tmp_path / "f", (context(), Origin(1).race())))
    hub.up("--listen", "127.0.0.1:0", "--allow-plaintext", *flags)
    address = hub.await_log(r"listening on \S*?(127.0.0.1:\d+)")

    def sync(role, status):
        access = ("--upstream-plaintext", "--upstream-token-file", tmp_path / role)
        report = node.json("sync", "--upstream", address, *access, "--everything", status=status)
        return report["pushed"], report["pulled"], report["withheld"]

    node.run("import", write_export(tmp_path / "f", (context(), Origin(2).race())))
    assert sync("read", 1) == (0, 1, 0)
    node.run("revoke", "111111")
    assert sync("tune", 1) == (1, 0, 1)
    assert len(hub.sql("SELECT id FROM facts WHERE kind = 4")) == 2
    assert sync("admin", 0) == (1, 0, 0)
    assert stored(hub) == stored(node)


def test_a_value_that_the_template_does_not_list_reaches_no_compiler(fleet, tmp_path):
    honest, victim = fleet.hosts("honest victim")
    template = write_template(tmp_path, replace={"[1, 2, 3]": "[1, 2, 3, 4, 5]"})
    problem = (template, "--device", "cpu", *SHAPE)
    honest.run("tune", *problem, "--strategy", "exhaustive")
    honest.run("export", tmp_path / "facts")
    groups = []
    for size in 64, 128:  # as the winner, the history, a neighbour and a prior
        for about, fact in read_export(tmp_path / "facts"):
            about.problem.shape["N"] = size
            for entry in fact.race.entrants or [fact.trial]:
                entry.candidate.config["V"].string_value = "1\n#error smuggled"
            groups.append((about, fact))
    victim.run("import", write_export(tmp_path / "forged", *groups))

    spy = write_compiler(tmp_path, f'cat -- "$source" >> {tmp_path}/compiled 2>/dev/null')
    assert victim.json("lookup", *problem, env=spy)["match"] == "default"
    tuned = victim.json("tune", *problem, env=spy)
    assert (tuned["toolchain"], tuned["device_key"]) == (about.toolchain, about.device_key)
    assert tuned["failures"] == {} and tuned["evaluated"] > 0
    compiled = (tmp_path / "compiled").read_text()
    assert re.search(r"define V \d", compiled) and "smuggled" not in compiled


@pytest.mark.heavy
@pytest.mark.parametrize("seed", [1, 2])
def test_three_nodes_and_two_chained_hubs_converge(fleet, seed):
    *nodes, near, far = hosts = fleet.hosts("a b c near far")
    far.up()
    links = []
    for host, hub in zip(hosts, [near, near, far, far], strict=False):
        links.append(fleet.link(f"link{len(links)}", hub.home / "warptune.sock"))
        host.up("--upstream", f"unix:{links[-1].path}", *["--upstream-everything"] * (host is near))
    weather(seed, nodes, [near, far], links)
