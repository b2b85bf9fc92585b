"""A tag tells apart problems of one shape, wherever problems are named."""

from doubling import SHAPE, write_template


def test_a_tag_is_part_of_the_problem(warptune, tmp_path):
    template, tag = write_template(tmp_path), ("--tag", "road <map>")
    assert warptune.json("tune", template, *SHAPE, *tag, "--budget", 1)["tag"] == "road <map>"
    assert warptune.json("lookup", template, *SHAPE, *tag)["match"] == "exact"
    assert warptune.json("lookup", template, "--shape", "N=65", *tag)["match"] == "nearest"
    untagged = warptune.json("explain", template, *SHAPE)
    assert (untagged["match"], untagged["tag"]) == ("default", None)
    assert "its tag is road <map>, not unset" in [one["reason"] for one in untagged["candidates"]]
    assert "f32 tag=road <map>" in warptune.run("results").stdout

    warptune.run("report", "--output", tmp_path / "report.html")
    assert "tag=road" in (tmp_path / "report.html").read_text()
    warptune.run("export", tmp_path / "trials.csv")
    assert "tag=road <map>" in (tmp_path / "trials.csv").read_text()
    warptune.run("export", tmp_path / "all")
    elsewhere = {"WARPTUNE_HOME": str(tmp_path / "elsewhere")}
    warptune.run("import", tmp_path / "all", env=elsewhere)
    assert warptune.json("lookup", template, *SHAPE, *tag, env=elsewhere)["match"] == "exact"
    assert "one line" in warptune.run("lookup", template, *SHAPE, "--tag", "a\nb", status=2).stderr


def test_sweeps_and_misses_keep_tags(warptune, tmp_path):
    template = write_template(tmp_path)
    (tmp_path / "shapes.csv").write_text("N,Tag\n64,web\n64,\n")
    flags = "--template", template, "--tag", "road", "--budget", 1
    assert warptune.json("sweep", tmp_path / "shapes.csv", *flags)["tuned"] == 2

    warptune.serve()
    warptune.run("lookup", template, *SHAPE, "--tag", "mesh")
    assert [miss["tag"] for miss in warptune.json("misses")["misses"]] == ["mesh"]
    warptune.run("sweep", "--misses", "--budget", 1)
    assert {one["tag"] for one in warptune.json("results")["results"]} == {"mesh", "road", "web"}
