"""What another node says decides nothing that this node has found to be otherwise."""

import json
import shutil

import pytest
from doubling import LIBC, SHAPE, write_template
from facts import Origin, digest, read_export, write_export
from program import Program, wait_until

pytestmark = pytest.mark.heavy

OTHER = "b" * 32


def write(folder, values="1, 2, 3"):
    """The default is the first, and V=2 by far the fastest. It is wrong while a file says so."""
    body = 'usleep(V == 2 ? 200 : 6000); if (V == 2 && access("wrong", F_OK) == 0) return;'
    counted = {"[1, 2, 3]": f"[{values}]", "vouched = true": 'vouched = true\nflops = "N"'}
    return write_template(folder, body, top=LIBC, replace=counted)


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tuned")
    node = Program(folder)
    assert node.json("tune", write(folder), *SHAPE, "--device", "cpu")["config"] == {"V": 2}
    node.run("export", folder / "facts")
    return folder


class Node:
    """It has tuned the problem, and hears from a node that exists only in its facts."""

    def __init__(self, program, folder, tuned):
        shutil.copytree(tuned / "home", program.home)
        self.program, self.folder, self.other = program, folder, Origin("b")
        self.template = write(folder)
        self.about, self.race = read_export(tuned / "facts")[-1]

    def candidate(self, variant):
        candidate = type(self.race.race.entrants[0].candidate)()
        candidate.CopyFrom(self.race.race.entrants[0].candidate)
        candidate.config["V"].int_value = variant
        return candidate

    def timed(self, variant, time_us):
        return {"candidate": self.candidate(variant), "timing": {"median_us": time_us}}

    def hear(self, **body):
        fact = self.other.fact(**body)
        self.program.run("import", write_export(self.folder / "news", (self.about, fact)))

    def hear_that_3_won(self, time_us):
        entrants = [self.timed(3, time_us), self.timed(2, 2 * time_us)]
        self.hear(race={"entrants": entrants, "supersedes": [self.race.id]})

    def hear_that_2_is_wrong(self):
        self.hear(quarantine={"candidate": self.candidate(2), "failure": {"kind": "WRONG_RESULT"}})

    def ask(self, command, *flags):
        return self.program.json(command, self.template, *SHAPE, "--device", "cpu", *flags)

    def served(self):
        found = self.ask("lookup")
        return found["match"], found["config"]["V"]

    def verdicts(self):
        candidates = self.ask("explain")["candidates"]
        return {(one["verdict"], one["config"]["V"]): one["reason"] for one in candidates}

    def listed(self):
        results = self.program.json("results", self.template)["results"]
        return [(one["config"]["V"], one["stale"]) for one in results]

    def served_by_a_newcomer(self):
        self.program.run("export", self.folder / "all")
        newcomer = Program(self.folder / "newcomer")
        newcomer.run("import", self.folder / "all")
        return newcomer.json("lookup", self.template, *SHAPE, "--device", "cpu")["config"]["V"]


@pytest.fixture
def node(warptune, tmp_path, tuned, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Node(warptune, tmp_path, tuned)


def test_a_node_that_lists_fewer_values_displaces_nothing(node, tmp_path, tuned):
    (folder := tmp_path / "narrow").mkdir()
    narrow, problem = Program(folder), (write(folder, "3"), *SHAPE, "--device", "cpu")
    narrow.run("import", tuned / "facts")
    narrow.run("tune", *problem)
    narrow.run("export", folder / "facts")
    node.program.run("import", folder / "facts")
    assert node.served() == ("exact", 2) and node.listed() == [(2, False)]
    assert "left out the winner" in node.verdicts()["outranked", 3]
    assert narrow.json("lookup", *problem)["match"] == "exact"


@pytest.mark.parametrize(("time_us", "why"), [(1e-6, "ceilings"), (100, "on this node")])
def test_an_unbelievable_claim_is_set_aside_logged_and_answered(node, time_us, why):
    node.hear_that_3_won(time_us)
    assert node.served() == ("exact", 2) and node.listed() == [(2, False)]
    reason = node.verdicts()["set_aside", 3]
    assert OTHER in reason and why in reason

    daemon = node.program.serve("--misses", "always")
    assert node.served() == node.served() == ("exact", 2)
    wait_until(lambda: node.program.sql("SELECT id FROM facts WHERE kind = 16"))
    daemon.terminate()
    (line,) = [line for line in daemon.communicate()[1].splitlines() if "set aside" in line]
    assert OTHER in line
    assert node.served_by_a_newcomer() == 2


def test_tune_answers_a_claim_where_no_daemon_does(node):
    node.hear_that_3_won(100)
    assert node.served_by_a_newcomer() == 3
    assert node.ask("tune")["config"] == {"V": 2}
    assert node.served_by_a_newcomer() == 2


def test_a_false_time_is_corrected_even_if_its_configuration_wins(node):
    (node.program.home / "warptune.db").unlink()
    node.hear(race={"entrants": [node.timed(2, 1)]})
    node.program.serve("--misses", "always")
    assert wait_until(lambda: (found := node.ask("lookup"))["verified"] and found)["time_us"] > 200


def test_a_claim_is_held_to_the_ceilings_that_were_measured(node):
    node.hear_that_3_won(5900)
    assert node.served() == ("exact", 3)
    # At this rate, the problem's 64 FLOP take a second.
    ceiling = {"dtype": "f32", "method": "fma", "per_s": 64, "fault": ""}
    survey = {"ceilings": [ceiling], "toolchain": "", "measured_unix_ms": 0, "disturbed": False}
    fields = {"device": node.about.device_key, "toolchain": node.about.toolchain}
    key = digest("".join(f"{name}[{len(v)}]={v}\n" for name, v in fields.items()).encode())
    (node.program.home / "ceilings").mkdir()
    (node.program.home / f"ceilings/{key.decode()}.json").write_text(json.dumps(survey))
    assert node.served() == ("exact", 2)


def test_a_believable_winner_is_timed_against_the_local_one(node):
    node.hear_that_3_won(5900)
    assert node.served() == ("exact", 3)
    node.program.serve("--misses", "always")
    wait_until(lambda: node.served() == ("exact", 2))
    assert node.served_by_a_newcomer() == 2


def test_an_unbelievable_trial_steers_no_search(node):
    (node.program.home / "warptune.db").unlink()
    node.hear(trial=node.timed(3, 1e-6))
    tuned = node.ask("tune")
    assert (tuned["reused"], tuned["evaluated"], tuned["config"]) == (0, 3, {"V": 2})


@pytest.mark.parametrize("by", ["daemon", "tune"])
@pytest.mark.parametrize("wrong", [False, True])
def test_a_foreign_quarantine_is_checked_again(node, by, wrong):
    node.hear_that_2_is_wrong()
    assert node.served() == ("default", 1)
    assert f"by node {OTHER}" in node.verdicts()["failed", 2]
    if wrong:
        (node.folder / "wrong").touch()
    if by == "tune":
        node.ask("tune")
    else:
        node.program.serve("--misses", "always")
        node.served()
        wait_until(lambda: len(node.program.sql("SELECT id FROM facts WHERE kind IN (8, 16)")) == 2)
    if wrong:
        assert node.served()[1] != 2 and "this node" in node.verdicts()["failed", 2]
    else:
        assert node.served() == ("exact", 2)
    other = node.program.json("lookup", node.template, "--shape", 3000, "--device", "cpu")
    assert (other["config"] == {"V": 2}) == (not wrong)


def test_retune_tries_again_what_several_nodes_quarantined_and_nodes_names_them(node):
    for name in "bc":
        node.other = Origin(name)
        node.hear_that_2_is_wrong()
    named = {
        each["node"]: [(one["config"], one["shape"], one["failure"]) for one in each["quarantines"]]
        for each in node.program.json("nodes")["nodes"]
        if not each["own"]
    }
    assert named == {name * 32: [({"V": 2}, {"N": 64}, "wrong_result")] for name in "bc"}
    assert f"{OTHER}  only V=2" in node.program.run("nodes").stdout
    assert node.ask("tune")["config"] != {"V": 2}
    assert node.ask("tune", "--retune")["config"] == {"V": 2}
    assert node.served() == ("exact", 2)


def test_what_a_revoked_node_influenced_is_stale_and_is_searched_afresh(node):
    # Its trial keeps V=2 out of the search, on a node that has yet to tune.
    (node.program.home / "warptune.db").unlink()
    node.hear(trial={"candidate": node.candidate(2), "failure": {"kind": "COMPILE_ERROR"}})
    (misled,) = node.ask("tune")["config"].values()
    assert misled != 2 and node.listed() == [(misled, False)]

    node.program.run("revoke", OTHER)
    assert node.served() == ("sibling", misled) and node.listed() == [(misled, True)]
    assert OTHER in node.ask("explain")["candidates"][0]["changes"][0]
    assert len(node.program.json("misses")["misses"]) == 1
    assert node.program.json("retune", "--stale", node.template)["changed"] == 1
    assert node.served() == ("exact", 2) and node.listed() == [(2, False)]
