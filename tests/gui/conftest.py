import pytest


def use_folder(monkeypatch, folder):
    monkeypatch.setenv("CORRFLOW_PLUGINS", str(folder))
    monkeypatch.setenv("XDG_DATA_HOME", str(folder / ".data"))


@pytest.fixture(scope="session")
def plugins(tmp_path_factory):
    return tmp_path_factory.mktemp("plugins")


@pytest.fixture(scope="session")
def library(qapp, plugins):
    """The editor's two processes, which take too long to start for each test."""
    from corrflow.gui.engine.child import Child
    from corrflow.gui.library import Library

    with pytest.MonkeyPatch.context() as monkeypatch:
        use_folder(monkeypatch, plugins)
        library = Library(Child("checker"), Child("worker"), plugins)
    yield library
    library.close()


@pytest.fixture
def user(library, plugins, qtbot, monkeypatch, tmp_path):
    from editor_user import User

    from corrflow.gui.window import Window

    use_folder(monkeypatch, plugins)
    monkeypatch.chdir(tmp_path)
    library.out, library.seed = tmp_path / "out", 0
    window = Window(library, tmp_path / "state")
    window.resize(1500, 940)
    window.show()
    user = User(window, qtbot, monkeypatch)
    user.until(lambda: library.loaded)
    yield user
    user.answers("Discard")
    assert window.close()
    window.deleteLater()


@pytest.fixture
def chain(user, graph_file):
    """The file of a small flowgraph, which is open."""
    path = graph_file("""
        variables:
          level: 2  # how loud
        blocks:
          tone: {type: sine_source, frequency: 5, rate: 1000, length: 2000}
          # Louder.
          amp:  # the amplifier
            type: gain
            gain: level
          # The picture.
          plot: {type: time_plot}
        connections:
          - tone -> amp -> plot  # the main path
        layout: {tone: [0, 0], amp: [300, 0], plot: [600, 0]}
    """)
    user.open(path)
    return path
