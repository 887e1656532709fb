from underway.core import Pace


def test_the_interval_grows_with_the_items_between_its_bounds():
    pace = Pace(shortest_s=0.25, longest_s=1.0, items_per_s=400)
    assert [pace.interval_s(items) for items in (0, 100, 200, 400, 2000)] == [0.25, 0.25, 0.5, 1.0, 1.0]
