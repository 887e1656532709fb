"""The plot must be true to what the clients met."""

from pathlib import Path
from xml.etree import ElementTree

import pytest

from underway.cli.drill import check_writable, drill
from underway.cli.drilling import Change, plot
from underway.cli.drilling.impl.plot import place
from underway.cli.drilling.impl.recorder import Recorder
from underway.cli.drilling.types import Interruption, Slot, Trace
from underway.cli.parser import parser
from underway.core import Refused

ORIGIN_S = 5000.0


class Bench:
    def __init__(self):
        self.now = ORIGIN_S
        self.recorder = Recorder(lambda: self.now)

    def write(self, seconds, clients=(0,), cut_off=False):
        for client in clients:
            self.recorder.attempt(client)
            if cut_off:
                self.recorder.lose_connection(client)
        self.now += seconds
        for client in clients:
            self.recorder.attempt(client)
            self.recorder.acknowledge(client)


def change(after_s, before_s, old="s1-e1"):
    return Change("Switchover", old, "s1-e2", ORIGIN_S + after_s, ORIGIN_S + before_s)


def trace_of(*interruptions):
    slots = [Slot(second, 0.4, 2) for second in range(60)]
    return Trace(ORIGIN_S, 60, 1, slots, [Interruption(*each) for each in interruptions])


def drawn(image, name):
    return [each for each in ElementTree.fromstring(image).iter() if name in each.get("class", "").split()]


def test_a_write_lasts_from_its_first_attempt_and_clients_share_an_interruption():
    bench = Bench()
    bench.write(1)
    bench.write(0.25, clients=range(4), cut_off=True)
    bench.write(2)
    trace = bench.recorder.trace()
    assert trace.slots == [Slot(0, 1000, 1000), Slot(1, 250, 250), Slot(1.25, 2000, 2000)]
    assert trace.interruptions == [Interruption(1, 1.25)]


def test_the_writes_before_the_start_are_left_out():
    bench = Bench()
    bench.write(1, cut_off=True)
    bench.recorder.forget()
    bench.write(0.25)
    trace = bench.recorder.trace()
    assert (trace.slots, trace.interruptions) == ([Slot(1, 250, 250)], [])


def test_a_write_that_is_never_answered_counts_until_the_drill_stops():
    bench = Bench()
    bench.recorder.attempt(0)
    bench.recorder.lose_connection(0)
    bench.now += 30
    bench.recorder.stop()
    bench.now += 60
    trace = bench.recorder.trace()
    assert (trace.length_s, trace.slots, trace.interruptions) == (30, [(0, 30_000, 30_000)], [(0, 30)])


def test_three_days_make_a_small_plot_that_keeps_the_worst_write():
    bench = Bench()
    bench.write(7, cut_off=True)
    for _ in range(3000):
        bench.now += 86
        bench.write(0.02, cut_off=True)
    trace = bench.recorder.trace()
    changes = [change(each.from_s, each.to_s) for each in trace.interruptions]
    image = plot("s1", trace, changes)
    assert len(trace.slots) <= 800
    assert len(image) < 300_000
    assert "1,000 switchovers in 71.7 h. The slowest write took 7 s." in image


@pytest.mark.parametrize(
    ("interruptions", "noticed", "marks"),
    [
        pytest.param([(10.31, 10.33)], [(10.2, 10.7)], [10.31], id="a switchover"),
        pytest.param([(10.31, 10.33)], [(11.7, 12.2)], [10.31], id="recorded late"),
        pytest.param([(10, 16)], [(15.5, 16)], [10], id="a failover begins with the fault"),
        pytest.param(
            [(9, 9.1), (10.3, 10.4), (12, 12.1)], [(10.2, 10.7)], [10.3], id="among routers' restarts"
        ),
        pytest.param([(10.3, 10.4), (10.5, 10.6)], [(10.2, 10.7)] * 2, [10.3, 10.5], id="two between looks"),
        pytest.param([(2, 2.1)], [(10.2, 10.7)], [None], id="one that no client met"),
        pytest.param([(2, 2.1)], [(1.9, 2.4), (30, 30.5)], [2, None], id="and it takes no other's"),
    ],
)
def test_a_mark_is_where_the_clients_met_the_change(interruptions, noticed, marks):
    placed = place([change(*each) for each in noticed], trace_of(*interruptions))
    assert [each.at_s if each.interruption else None for each in placed] == marks


@pytest.mark.parametrize(
    ("held", "noticed", "marks"),
    [
        pytest.param({10: 25}, [(10.2, 10.7)], [(10, 10.025)], id="a switchover"),
        pytest.param(
            {7: 90, 9: 8, 10: 25, 11: 90}, [(10.2, 10.7)], [(10, 10.025)], id="among other slow writes"
        ),
        pytest.param({4: 6000}, [(10.2, 10.7)], [(4, 10)], id="a failover begins with the fault"),
        pytest.param({2: 25, 10: 3}, [(10.2, 10.7)], [None], id="one that no client met"),
        pytest.param({10: 90, 12: 25}, [(10, 10.5), (12, 12.5)], [(10, 10.09), (12, 12.025)], id="two"),
        pytest.param({10: 25}, [(10.2, 10.7)] * 2, [(10, 10.025), None], id="a write counts once"),
    ],
)
def test_where_connections_stay_open_a_mark_is_at_the_write_that_was_held(held, noticed, marks):
    slots = [Slot(second, 0.4, held.get(second, 2)) for second in range(60)]
    changes, restarted_router = (
        [change(*each)._replace(closes=False) for each in noticed],
        Interruption(8, 8.4),
    )
    placed = place(changes, Trace(ORIGIN_S, 60, 1, slots, [restarted_router]))
    assert [each.interruption for each in placed] == marks


def test_a_guess_looks_like_one():
    image = plot("s1", trace_of((15, 15.013)), [change(14.9, 15.4), change(44.5, 45)])
    exact, guess = drawn(image, "mark")[:2]
    assert (exact.get("class"), exact.get("d").split()[0]) == ("mark", "M272.0")
    assert (guess.get("class"), guess.get("d").split()[0]) == ("mark guess", "M672.0")
    assert [each.text for each in drawn(image, "ink")[1:]] == ["Switchover, 13 ms", "Switchover, about here"]


def test_names_stay_text_and_an_empty_trace_is_drawn():
    hostile = "</text><script>alert(1)</script>&\x1b"
    image = plot(hostile, Trace(ORIGIN_S, 0, 0.01, [], []), [change(0, 1, old=hostile)])
    assert "<script" not in image
    assert drawn(image, "title")[0].text.startswith(hostile[:-1])


@pytest.mark.parametrize(("name", "why"), [("absent/plot.svg", "No such file"), (".", "Is a directory")])
async def test_an_unwritable_file_is_refused_before_anything_else(tmp_path, monkeypatch, name, why):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "none"))
    with pytest.raises(Refused, match=f"cannot write the plot to .*: {why}"):
        await drill("s1", plot=tmp_path / name)


async def test_a_name_that_promises_another_format_is_refused(tmp_path):
    with pytest.raises(Refused, match=r"is an SVG image; give --plot a name such as .*/plot\.svg"):
        await drill("s1", plot=tmp_path / "plot.png")


@pytest.mark.parametrize(
    ("line", "wanted"),
    [
        ("drill s1 -- helm --plot", False),
        ("drill s1 --plot", True),
        ("drill s1 --plot -n data -- helm", True),
        ("drill s1 --plot -- helm", True),
        ("drill s1 --plot a.svg -- helm", Path("a.svg")),
        ("drill --plot a.svg s1", Path("a.svg")),
        ("drill s1 --plot=a.svg", Path("a.svg")),
    ],
)
def test_the_file_may_be_left_out(line, wanted):
    bound = parser().parse_args(line.split(), exit_on_error=False, print_error=False)[1]
    assert (bound.args[0], bound.kwargs.get("plot", False)) == ("s1", wanted)


def test_the_check_leaves_files_as_they_are(tmp_path):
    (tmp_path / "old.svg").write_text("earlier")
    check_writable(tmp_path / "old.svg")
    check_writable(tmp_path / "new.svg")
    assert {each.name: each.read_text() for each in tmp_path.iterdir()} == {"old.svg": "earlier"}
