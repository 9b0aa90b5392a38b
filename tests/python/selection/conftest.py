import pytest

from driftfit.selection import Series


@pytest.fixture(scope="session")
def series_of():
    """Builds one locus from (generations ago, n, derived) rows."""

    def build(samples, **columns):
        times, n, derived = zip(*samples, strict=True)
        return Series.from_rows(generations_ago=times, n=n, derived=derived, **columns)

    return build


@pytest.fixture(scope="session")
def asip():
    """The horse ASIP counts of Ludwig et al. (2009), dated as in Malaspinas et al. (2012)."""
    return [(3893, 10, 0), (2516, 22, 1), (638, 20, 15), (448, 20, 12), (116, 36, 15), (0, 38, 18)]


@pytest.fixture(scope="session")
def rising():
    copies = [4, 5, 9, 8, 14, 17, 22, 25, 29, 33]
    return [(180 - 20 * i, 40, derived) for i, derived in enumerate(copies)]
