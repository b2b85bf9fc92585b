import itertools


def write_bowl(path, centre, scale=1):
    lines = ["x,y,z,time_ms,status"]
    for point in itertools.product(range(1, 11), repeat=3):
        time = scale * (20 + sum((a - b) ** 2 for a, b in zip(point, centre, strict=True)))
        outcome = ",compile_error" if point[0] * point[1] > 70 else f"{time},ok"
        lines.append(",".join(map(str, point)) + "," + outcome)
    path.write_text("\n".join(lines) + "\n")
    return path


def test_scores_cold_warm_and_random_searches(warptune, tmp_path):
    space = write_bowl(tmp_path / "a.csv", (3, 7, 6))
    prior = write_bowl(tmp_path / "b.csv", (3, 7, 5), scale=9)

    def fraction(budget, *more):
        args = ("replay", space, "--budget", budget, "--seeds", 4, *more)
        return warptune.json(*args)["mean_fraction"]

    assert fraction(1000, "--strategy", "random") == 1
    assert fraction(40) == fraction(40) > 0.99 > fraction(40, "--strategy", "random")
    assert fraction(1, "--prior", prior) == 20 / 21
    assert fraction(1, "--prior", prior, "--prior-budget", 2) < 0.8
    assert fraction(6, "--prior", prior, "--prior-budget", 40) > 0.97 > fraction(6)


def test_without_a_budget_it_stops_by_itself(warptune, tmp_path):
    result = warptune.json("replay", write_bowl(tmp_path / "a.csv", (3, 7, 6)))
    assert result["mean_fraction"] == 1
    assert 60 < result["evaluated"] < 150


def test_refuses_a_prior_of_another_kernel(warptune, tmp_path):
    (tmp_path / "b.csv").write_text("tile,time_ms\n1,2\n")
    args = ("replay", write_bowl(tmp_path / "a.csv", (1, 1, 1)), "--prior", tmp_path / "b.csv")
    assert "no configuration in" in warptune.run(*args, status=2).stderr
