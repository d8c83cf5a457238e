"""Flame graphs, and the stacks that they are drawn from."""

from xml.etree import ElementTree

import pytest

from runner.process.profilers.perf import Perf
from runner.report.plots.flames import flame_graph
from runner.results.stacks import Stacks, folded, read_folded


def boxes(stacks):
    groups = ElementTree.fromstring(flame_graph("<a> & b", Stacks(stacks))).findall("{*}g")
    return {g[0].text.rpartition(": ")[0]: [float(g[1].get(key)) for key in ("x", "y", "width")] for g in groups}


def test_a_box_is_as_wide_as_its_share_and_stands_on_its_caller():
    found = boxes({("main", "a"): 1, ("main", "b", "c"): 2, ("main",): 1})
    x, y, width = found["main"]
    assert found["a"] == pytest.approx([x, y - 17, width / 4])
    assert found["b"] == pytest.approx([x + width / 4, y - 17, width / 2])
    assert found["c"] == pytest.approx([x + width / 4, y - 34, width / 2])


def test_names_stay_text():
    name = '</title><script>alert("&")</script>'
    assert boxes({(name, "a\x01"): 1}).keys() == {"all", name, r"a\x01"}


def test_a_stack_deeper_than_pythons():
    assert len(boxes({tuple(map(str, range(1500))): 1})) == 1501


def test_no_name_can_add_a_frame_or_a_sample(tmp_path):
    text = folded(Stacks({("a;b", "c 9\nd", "pw"): 2}), lambda name: name.replace("pw", "***"))
    (tmp_path / "f").write_text(text)
    assert read_folded(tmp_path / "f") == {("a:b", "c 9 d", "***"): 2}


def test_what_perf_prints(tmp_path):
    sample = "my pool 1    42 \n\t  1af f(int (*)(int)) (/bin/a (deleted))\n\t  2b [unknown] (/lib/libc.so.6)\n\n"
    (tmp_path / "f").write_text(sample * 2 + "sh 7 \n\n")
    stacks = {42: {("my pool 1", "[libc.so.6]", "f(int (*)(int))"): 2}, 7: {("sh",): 1}}
    assert Perf().read(tmp_path / "f", 1) == stacks
