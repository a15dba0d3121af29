import os


def test_a_first_run_after_compiling_compiles_nothing(corrflow, graph_file, tmp_path):
    graph = graph_file("""
        blocks:
          source: {type: array_source, values: [1, 2, 3], dtype: float32}
          gain: {type: gain, gain: 7}
          save: {type: file_sink, path: y.npy}
        connections: [source -> gain -> save]
    """)
    environment = os.environ | {"CORRFLOW_CACHE": str(tmp_path / "cache")}
    assert corrflow("compile", "gain", "array_source", env=environment).returncode == 0
    kernels = set((tmp_path / "cache/kernels").iterdir())
    assert corrflow("run", graph, env=environment).returncode == 0
    assert set((tmp_path / "cache/kernels").iterdir()) == kernels


def test_an_unknown_name_is_refused(corrflow):
    done = corrflow("compile", "gian")
    assert (done.returncode, "Did you mean 'gain'" in done.stderr) == (2, True)
