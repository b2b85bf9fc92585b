"""`replay` on files of many problems, whose times come from a small model of a GPU."""

import math
import random

import pytest

UNITS = 24
HEADER = "shape.N,option.layout,TILE,WARPS,launch.blocks,launch.threads,launch.shared_bytes,time_ms"


def rows_of(size, layout, units=UNITS):
    """Large tiles are efficient, but each wave takes a whole tile's time."""
    for tile in (24, 32, 40, 48, 64, 80, 96, 128):
        for warps in (2, 4, 8):
            blocks = math.ceil(size / tile)
            liked = 4 if layout == "nn" else 8
            time = math.ceil(blocks / units) * (tile + 6) * (1 + abs(math.log2(warps / liked)) / 5)
            yield f"{size},{layout},{tile},{warps},{blocks},{32 * warps},{tile * 64},{time}"


def problems(seed, count, **more):
    draw = random.Random(seed)
    sizes = draw.sample(range(400, 6000), count)
    return [row for size in sizes for row in rows_of(size, draw.choice(["nn", "nt"]), **more)]


@pytest.fixture
def write(tmp_path):
    def write(rows, header=HEADER):
        path = tmp_path / f"{len(list(tmp_path.glob('*.csv')))}.csv"
        path.write_text("\n".join([header, *rows]) + "\n")
        return path

    return write


@pytest.fixture
def replay(warptune, write):
    def replay(test, train, *flags, header=HEADER):
        return warptune.json("replay", write(test, header), "--prior", write(train, header), *flags)

    return replay


TEST, TRAIN = problems(1, 60), problems(2, 40)
LOOKUP = ("--budget", 1, "--units", UNITS)


def test_a_model_that_knows_the_waves_beats_the_nearest_winner(replay):
    lookups = replay(TEST, TRAIN, *LOOKUP)
    assert (lookups["problems"], lookups["evaluated"]) == (60, 1)
    assert lookups["model"]["in_use"] and lookups["model"]["held_out"] == 40
    assert lookups["mean_fraction"] > 0.99 and lookups["p10_fraction"] > 0.97
    assert lookups["model"]["nearest_fraction"] < 0.97

    one, three = (replay(TEST, TRAIN, "--budget", n)["mean_fraction"] for n in (1, 3))
    assert one < 0.98 and three > one  # without the units, and so the waves


def test_a_search_that_is_sure_stops_early(replay):
    searches = replay(TEST, TRAIN, "--units", UNITS)
    assert searches["evaluated"] < 16 and searches["mean_fraction"] > 0.999
    assert replay(TEST, problems(2, 3), "--units", UNITS)["evaluated"] == 24


def test_the_order_of_the_rows_changes_nothing(replay):
    shuffled = random.Random(0).sample(TRAIN, len(TRAIN))
    assert replay(TEST[::-1], shuffled, *LOOKUP) == replay(TEST, TRAIN, *LOOKUP)


def test_no_problem_learns_from_another(replay):
    both = replay(TEST, TRAIN, *LOOKUP)["mean_fraction"]
    halves = [replay(half, TRAIN, *LOOKUP)["mean_fraction"] for half in (TEST[:720], TEST[720:])]
    assert both == pytest.approx(sum(halves) / 2)


def test_where_the_nearest_winner_cannot_be_beaten_it_is_served(replay):
    def rows(sizes):
        return [f"{n},{v},{1 + (v != n // 1000)}" for n in sizes for v in (1, 9)]

    train = rows([*range(1000, 1012), *range(9000, 9012)])
    result = replay(rows([1100, 9100]), train, "--budget", 1, header="shape.N,V,time_ms")
    assert result["model"]["nearest_fraction"] == 1 and not result["model"]["in_use"]
    assert result["mean_fraction"] == 1


def test_another_devices_problems_help(warptune, write):
    flags = "replay", write(TEST), *LOOKUP, "--prior", write(problems(5, 10))
    other = "--prior", write(problems(3, 80, units=17)), "--prior-units", UNITS, "--prior-units", 17
    assert warptune.json(*flags, *other)["mean_fraction"] > warptune.json(*flags)["mean_fraction"]


def test_a_sweep_spends_its_total_and_serves_the_rest_by_lookups(warptune, write):
    def sweep(total, rows=TEST):
        return warptune.json("replay", write(rows), "--sweep", total, "--units", UNITS)

    short, long = sweep(60), sweep(240)
    assert (short["evaluated"], long["evaluated"]) == (60, 240)
    assert long["model"]["problems"] == long["tuned"]
    assert short["tuned"] < long["tuned"] < 60
    assert short["mean_fraction"] < long["mean_fraction"] > 0.97
    assert sweep(100_000, TEST[:120])["mean_fraction"] == 1


def test_a_cold_search_passes_over_what_cannot_fit(warptune, write):
    rows = [
        f"{a},{b},{UNITS},128,{a * b},{1 + 1 / (a * b) if a * b <= 30 else ''}"
        for a in range(1, 21)
        for b in range(1, 21)
    ]
    space = write(rows, "A,B,launch.blocks,launch.threads,launch.shared_bytes,time_ms")
    flags = "replay", space, "--budget", 1, "--seeds", 20, "--units", UNITS
    assert warptune.json(*flags, "--shared-bytes", 30)["p10_fraction"] > 0.5
    assert warptune.json(*flags)["p10_fraction"] == 0


@pytest.mark.parametrize(
    ("header", "row", "complaint"),
    [
        ("shape.N,V,time_ms", "0,1,1", "shape.N: expected a whole number from 1 up, got '0'"),
        ("shape.N,V,time_ms", "2.5,1,1", "shape.N: expected a whole number"),
        ("V,launch.blocks,time_ms", "1,-4,1", "launch.blocks: expected a whole number from 0 up"),
        ("V,launch.grid,time_ms", "1,4,1", "a launch has only blocks, threads and shared_bytes"),
        ("option.layout,V,time_ms", ",1,1", "option.layout: the option has no value"),
        ("V,time_ms,shape.N", "1,1", "the row has 2 cells"),
    ],
)
def test_bad_columns_are_named(warptune, write, header, row, complaint):
    assert complaint in warptune.run("replay", write([row], header), status=2).stderr


def test_files_that_do_not_go_together_say_so(warptune, write):
    prior = "--prior", write(TRAIN), *LOOKUP
    renamed = write(TEST, HEADER.replace("shape.N", "shape.M"))
    assert "has the dimensions N, and" in warptune.run("replay", renamed, *prior, status=2).stderr
    bare = write(["1,nn,24,2,5"], "shape.N,option.layout,TILE,WARPS,time_ms")
    assert "lacks launch.blocks in 1 of 1 rows" in warptune.run("replay", bare, *prior).stderr


def test_a_problem_with_no_time_is_left_out_with_a_note(warptune, write):
    result = warptune.run("replay", write(["1,1,", "2.0,1,3"], "shape.N,V,time_ms"))
    assert "left out N=1" in result.stderr and "1 configurations" in result.stdout
