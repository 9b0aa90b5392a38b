import io
from html.parser import HTMLParser

import numpy as np
import pytest

import driftfit
from driftfit import examples

pytest.importorskip("demesdraw")


class Page(HTMLParser):
    def __init__(self, text):
        super().__init__()
        self.tags, self.sources, self.text = set(), [], ""
        self.feed(text)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.sources += [value for name, value in attrs if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def drawn(figure):
    figure.savefig(io.BytesIO(), dpi=30)
    return figure


def test_the_report_is_self_contained_and_keeps_text_as_text(noiseless, tmp_path):
    words = "<script>alert(1)</script> & $\\x$"
    graph = driftfit.Model(examples.TRUTH).as_document() | {"description": words}
    params = {"parameters": [{"name": words, "values": [{"migrations": {0: "rate"}}]}]}
    data = noiseless(examples.TRUTH, {"North": 3, "South": 1}).fold()
    fit = driftfit.fit(driftfit.Model(graph, params), data, starts=2)
    driftfit.write_report(fit, tmp_path / "a.html")
    page = Page((tmp_path / "a.html").read_text())
    assert "script" not in page.tags
    assert page.text.count(words) >= 2
    assert [source[:14] for source in page.sources] == ["data:image/png"] * 3
    axes = drawn(driftfit.plot.surface(fit, driftfit.surface(fit, words, points=3))).axes[0]
    assert words in axes.get_xlabel()


def test_figures_show_the_numbers_they_are_given(split_fit):
    goodness = driftfit.goodness_of_fit(split_fit)
    (image,) = (image for axes in driftfit.plot.residuals(goodness).axes for image in axes.images)
    np.testing.assert_array_equal(image.get_array().filled(np.nan), goodness.marginals[2].residuals)
    points = drawn(driftfit.plot.statistics(goodness)).axes[0].collections[0].get_offsets()
    assert sorted(points[:, 0]) == sorted(statistic.z for statistic in goodness.statistics)
    grid = driftfit.surface(split_fit, "N_North", "N_South", points=3)
    (marker,) = drawn(driftfit.plot.surface(split_fit, grid)).axes[0].lines
    assert marker.get_xydata().tolist() == [[split_fit.params[name] for name in grid.names]]


def test_a_runaway_size_is_drawn_capped_and_said_to_be():
    graph = driftfit.Model(examples.TRUTH).graph({"N_North": 1e9})
    assert "drawn at that width" in driftfit.plot.model(graph).axes[0].get_title()
