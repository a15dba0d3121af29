import subprocess
import sys


def test_blocks_are_compiled_before_they_are_run(user, graph_file, tmp_path, monkeypatch):
    from corrflow.gui.engine.child import Child
    from corrflow.gui.engine.clients import Compiler

    monkeypatch.setenv("CORRFLOW_CACHE", str(tmp_path / "cache"))
    compiler = Compiler(Child("compiler"))
    monkeypatch.setattr(user.window.library, "compiler", compiler)
    graph = graph_file("""
        blocks:
          source: {type: array_source, values: [1, 2, 3], dtype: float32}
          gain: {type: gain, gain: 7}
          speaker: {type: sound_card_sink}
        connections: [source -> gain]
    """)
    try:
        user.open(graph)
        assert compiler.pending == {("array_source", "d"), ("gain", "f")}
        user.qtbot.waitUntil(lambda: not compiler.pending, timeout=300_000)
    finally:
        compiler.close()
    kernels = set((tmp_path / "cache/kernels").iterdir())
    call = "import numpy, corrflow.blocks as b; b.Gain(gain=3)(numpy.ones(9, 'f'))"
    subprocess.run([sys.executable, "-c", call], check=True)
    assert set((tmp_path / "cache/kernels").iterdir()) == kernels


def test_common_blocks_wait_until_nothing_runs(user, graph_file):
    from corrflow.gui.app import COMMON_BLOCKS
    from corrflow.gui.engine.child import Child
    from corrflow.gui.engine.clients import Compiler

    assert set(COMMON_BLOCKS) <= user.window.library.catalogue.blocks.keys()
    user.open(
        graph_file("""
            blocks:
              tone: {type: sine_source, rate: 1000}
              plot: {type: time_plot}
            connections: [tone -> plot]
        """)
    )
    user.press("F5")
    compiler, sent = Compiler(Child("compiler")), []
    user.monkeypatch.setattr(compiler, "send", sent.append)
    try:
        compiler.ask_while_idle([("gain", "d"), ("add", "d")], user.window.library.runner)
        user.qtbot.wait(1200)
        assert user.tab.running and not sent
        user.press("F7")
        user.until(lambda: sent)
        compiler.ask([("delay", "d")])  # a block is placed
        compiler.received(("gain", "d"))
        user.qtbot.wait(1200)
        assert sent == [("gain", "d"), ("delay", "d")]
        compiler.received(("delay", "d"))
        user.until(lambda: ("add", "d") in sent)
    finally:
        compiler.close()
