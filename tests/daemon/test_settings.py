"""The file, the environment and the flags."""

import re

from program import ROOT


def check(warptune, *flags, env=None):
    settings = warptune.json("serve", "--check", *flags, env=env)["settings"]
    return {key: (given["value"], given["from"]) for key, given in settings.items()}


def test_flags_override_the_environment_and_that_the_file(warptune, tmp_path):
    file = tmp_path / "chosen.toml"
    file.write_text("[limits]\njobs = 1\nstreams = 1\nmessage_mb = 1\n")
    env = {"WARPTUNE_LIMITS_JOBS": "2", "WARPTUNE_LIMITS_STREAMS": "2", "WARPTUNE_MISSES": ""}
    assert check(warptune, "--config", file, "--limits-jobs=3", env=env) == {
        "limits.jobs": ("3", "--limits-jobs"),
        "limits.streams": ("2", "WARPTUNE_LIMITS_STREAMS"),
        "limits.message_mb": ("1", f"{file}:4: limits.message_mb"),
    }

    warptune.home.mkdir()
    (warptune.home / "warptune.toml").write_text("listen = 0\nallow_plaintext = true\n")
    assert "--access-anonymous" in warptune.run("serve", status=2).stderr
    assert "needs --tls-cert" in warptune.run("serve", "--allow-plaintext=false", status=2).stderr
    assert check(warptune, "--listen", "")["listen"] == ("", "--listen")
    assert "listen" not in check(warptune, env={"WARPTUNE_CONFIG": str(file)})


def test_a_file_as_people_save_it(warptune, secrets, tmp_path):
    text = """listen = 0
        Metrics = "[::1]:9433"
        idle-after = "2 min"
        tls = { cert = "secrets/hub.pem", key = "secrets/hub.key", client_ca = "secrets/ca.pem" }
        access.tune_names = ["node-*", "ci"]
        [log]
        format = "JSON"
    """
    for encoding in ("utf-8-sig", "utf-16"):
        (tmp_path / "saved.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
        settings = check(warptune, "--config", tmp_path / "saved.toml")
        assert settings["access.tune_names"][0] == "node-*,ci"
        assert settings["metrics.address"][0] == "[::1]:9433"
        assert settings["idle_after"][0] == "2 min"


def test_the_shipped_file_passes(warptune):
    assert check(warptune, "--config", ROOT / "deploy/warptune.toml")["shared.role"][0] == "read"


def test_empty_files_are_no_mistake(warptune, tmp_path):
    empty = tmp_path / "empty"
    empty.touch()
    assert "access.read_tokens" in check(warptune, "--config", empty, "--access-read-tokens", empty)


def test_mistakes_name_their_place(warptune, tmp_path):
    file = tmp_path / "bad.toml"
    for text, message in [
        ("\nlsiten = 1", "bad.toml:2: lsiten: unknown key 'lsiten'; did you mean 'listen'?"),
        ("[limit]\njobs = 1", "did you mean 'limits.jobs'?"),
        ("[log]\nmisses = 'off'", "'misses' belongs above the first [section]"),
        ("misses = 'idel'", "bad.toml:1: misses: unknown value 'idel'; did you mean 'idle'?"),
        ("limits.jobs = 1.5", "expected a whole number from 0 to 1000, got '1.5'"),
        ("limits.threads = 100", "no thread is left for lookups"),
        ("listen = ['a:1', 'b:2']", "expected one value, not a list"),
        ("listen = 70000", "expected HOST:PORT"),
        ("listen = '::1:7433'", "expected HOST:PORT"),
        ("idle_after = 'soon'", "expected a duration"),
        ("exit_when_idle = 0", "must be longer than 0"),
        ("allow_plaintext = 'maybe'", "expected true or false"),
        ("templates = 'missing'", f"{tmp_path}/missing is not a folder"),
        ("upstream = 'https://hub'", "an upstream is HOST:PORT"),
        ("listen = ", "bad.toml:1:"),
    ]:
        file.write_text(text)
        assert message in warptune.run("serve", "--check", "--config", file, status=2).stderr
    assert "missing.toml" in warptune.run("serve", "--config", "missing.toml", status=2).stderr
    error = warptune.run("serve", env={"WARPTUNE_LOG_LEVEL": "loud"}, status=2).stderr
    assert "WARPTUNE_LOG_LEVEL: unknown value 'loud'" in error


def test_a_password_in_the_upstream_is_never_printed(warptune):
    for address in [
        "postgresql://ada:hunter2@127.0.0.1/facts",
        "postgresql://127.0.0.1/facts?password=hunter2",
        "postgresql://127.0.0.1/facts?password=x@hunter2",
        "ada:hunter2@127.0.0.1:7433",
        "host=127.0.0.1 password=hunter2",
    ]:
        process = warptune.start("serve", "--check", env={"WARPTUNE_UPSTREAM": address})
        output = "".join(process.communicate())
        assert output and "hunter2" not in output


def test_every_setting_is_documented(warptune):
    flags = set(re.findall(r"^ {2,10}--([a-z-]+)", warptune.run("serve", "--help").stdout, re.M))
    table = (ROOT / "docs/settings.md").read_text()
    keys = re.findall(r"^\| `([a-z_.]+)` \|", table, re.M)
    documented = {re.sub(r"[._]", "-", key.removesuffix(".address")) for key in keys}
    assert documented == flags - {"config", "check", "json", "on-demand", "started-by", "state"}
