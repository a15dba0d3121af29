"""What notebooks show, in a real kernel and as markup."""

import base64
import re
from pathlib import Path
from xml.etree import ElementTree

import nbclient
import nbformat

from corrflow import blocks
from corrflow.runtime import Flowgraph

SLOW_CALL = """
import time
from corrflow.runtime import Block, In, Out, Real

class Slow(Block):
    def work(self, x: In[Real], y: Out[Real]) -> None:
        self.context.progress(0.25)
        time.sleep(2)
        y[:] = x

Slow()([1.0]);
"""


def test_the_tour_and_a_slow_call(tmp_path):
    notebook = nbformat.read(Path(__file__).parents[2] / "docs/tour.ipynb", 4)
    notebook.cells.append(nbformat.v4.new_code_cell(SLOW_CALL))
    client = nbclient.NotebookClient(notebook, resources={"metadata": {"path": tmp_path}})
    displayed, pass_on = [], client.process_message

    def record(message, *place):
        displayed.append(message["content"].get("data", {}).get("text/html", ""))
        return pass_on(message, *place)

    client.process_message = record
    client.execute()
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", ())]
    block, _, events, graph, result = (o.data for o in outputs if o.output_type == "execute_result")
    assert "1860 s" in block["text/html"]
    assert re.findall(r"2024-\S+ \S+", events["text/plain"]) == ["2024-03-04 09:00:00"]
    assert "detect" in ElementTree.fromstring(graph["image/svg+xml"]).itertext()
    assert ">sensitivity<" in result["text/html"]
    assert base64.b64decode(re.search('base64,(.*?)"', result["text/html"])[1])[1:4] == b"PNG"
    assert '<progress value="0.250"></progress> Slow' in displayed
    assert notebook.cells[-1].outputs[0].data == {"text/html": ""}  # the bar has gone


def test_the_text_of_a_user_stays_text(tmp_path):
    hostile = "<b>&\x1b"
    graph = Flowgraph()
    plot = blocks.TimePlot(title=hostile, path=tmp_path / "<i>.png")
    graph.connect(graph.add(blocks.ConstantSource(length=3)), graph.add(plot))
    assert "title: <b>& " in ElementTree.fromstring(graph._repr_svg_()).itertext()
    assert "&lt;b&gt;&amp;" in plot._repr_html_()
    assert "&lt;i&gt;.png" in graph.run(out=tmp_path)._repr_html_()
