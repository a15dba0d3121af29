"""Any edits, and as many undos, give back the file to the byte; the canvas always follows."""

import random

import pytest
from editor_user import QApplication, QPointF

from corrflow.flowgraphs import examples
from corrflow.gui import edits
from corrflow.gui.canvas import editing
from corrflow.gui.canvas.block_item import BlockItem
from corrflow.gui.canvas.gestures import Move, Wiring
from corrflow.gui.canvas.items import NoteItem, WireItem
from corrflow.runtime.graph.file import graph_text, parse_graph

UNTIDY = """\
# As a person writes it.
corrflow:   1
title: "Odd: but valid"
variables:
    level:  2.50   # how loud
    rate: 1e3
blocks:
    tone: {type: sine_source, frequency: 5, rate: rate, length: 0x100}

    # Louder.
    amp:
        type: gain
        gain: 'level'
    odd: {type: from_elsewhere, taps: [1,2]}
    plot: {type: time_plot}   # last
connections:
- tone->amp -> plot  # the main path
- amp -> odd.left
- odd.wet -> plot.second
sweep: {vary: {amp.gain: [1, 2]}}
notes: [{text: Mind the gain, at: [3, -77]}]
layout: {tone: [0, 0], amp: [301.5, 7]}"""
FILES = [
    UNTIDY.encode(),
    ("\ufeff" + UNTIDY.replace("\n", "\r\n")).encode(),
    b"corrflow: 1\n",
    *(path.read_bytes() for path in examples().values()),
]
KINDS = "gain add delay gaussian_noise time_plot file_sink threshold running_median".split()  # noqa: SIM905
NAMES = ["a", "b", "gain", "level", "true", "null", "no", "größe", "x-1", "type", "1st", "a b", ""]
TEXTS = [
    *("", "0", "1", "1.0", "true", "-2.5e-7", ".inf", "1j", "007", "level / 2", "$level", "auto"),
    *(
        "[1, 2.5]",
        "[]",
        "[a, [b]]",
        "a: b",
        "# c",
        "it's",
        '"',
        "{",
        "*x",
        "~",
        "null",
        " é ",
        "1..2",
    ),
]


class Hand:
    """Makes the edits that the mouse, the keys and the forms can, at random."""

    def __init__(self, user, seed):
        self.user, self.scene, self.random = user, user.scene, random.Random(seed)
        self.choice = self.random.choice

    def point(self):
        return QPointF(self.random.uniform(-200, 1200), self.random.uniform(-200, 600))

    def select(self, most=3):
        names = list(self.scene.blocks)
        self.scene.select(self.random.sample(names, min(self.random.randint(1, most), len(names))))
        for item in [*self.scene.wires.values(), *self.scene.notes.values()] * (most > 1):
            item.setSelected(self.random.random() < 0.15)
        return self.scene.selected_blocks()

    def socket(self):
        return self.choice(
            [s for item in self.scene.blocks.values() for s in item.sockets] or [None]
        )

    def write(self, line, text=None):
        line.setText(self.choice(TEXTS) if text is None else text)
        line.textEdited.emit(line.text())

    def drag(self, gesture, end):
        self.user.canvas.gesture = gesture
        gesture.move(end)
        gesture.finish(end)
        self.user.canvas._end_gesture()

    def do_add(self):
        near = self.choice(
            [{}, {"socket": self.socket()}, {"wire": self.choice([*self.scene.wires, None])}]
        )
        editing.add_block(self.scene, self.choice(KINDS), self.point(), **near)

    def do_delete(self):
        self.select(2)
        editing.delete(self.scene)

    def do_wire(self):
        if start := self.socket():
            end = self.choice([self.point(), *[self.scene.anchor(self.socket())] * 3])
            self.drag(Wiring(self.scene, start, lambda *_: None), end)

    def do_move(self):
        self.select()
        onto = [wire.path().pointAtPercent(0.5) for wire in self.scene.wires.values()]
        self.drag(Move(self.scene, self.point()), self.choice([self.point(), *onto[:2]]))

    def do_rename(self):
        if self.select(1):
            self.user.form.name.setText(self.choice([*NAMES, *list(self.scene.blocks)[:1]]))
            self.user.form.name.editingFinished.emit()

    def do_set(self):
        if self.select(1):
            form = self.user.form
            self.write(
                self.choice([form.note, form.condition, *(f.line for f in form.fields.values())])
            )

    def do_paste(self):
        self.select()
        if self.random.random() < 0.5:
            editing.duplicate(self.scene)
        else:
            editing.paste(self.scene, editing.copy(self.scene) or UNTIDY, self.point())

    def do_group(self):
        if self.select():
            self.user.picks(self.user.document.home / f"part{self.random.randrange(10**9)}.yaml")
            self.user.window.commands.actions["Group into a subgraph"].trigger()

    def do_switch(self):
        self.select()
        editing.toggle(self.scene, self.choice(["enabled", "bypass"]))

    def do_variable(self):
        self.scene.select([])
        variables = self.user.form.variables
        if not variables.lines or self.random.random() < 0.4:
            variables.new.setText(f"{self.choice(NAMES)} = {self.choice(TEXTS)}")
            variables.new.returnPressed.emit()
        elif self.random.random() < 0.7:
            self.write(self.choice(list(variables.lines.values())))
        else:
            variables._remove(self.choice(list(variables.lines)))

    def do_describe(self):
        self.scene.select([])
        self.write(self.user.form.title)
        self.user.form.description.setPlainText("\n".join(self.random.sample(TEXTS, 2)))

    def do_note(self):
        editing.add_note(self.scene, self.point())
        note = self.scene.notes[max(self.scene.notes)]
        note.setPlainText(self.choice(TEXTS))
        note.written(note)
        note.clearFocus()

    def do_arrange(self):
        editing.rearrange(self.scene)

    def do_undo(self):
        self.user.document.history.undo()

    def do_save(self):
        assert self.user.window.save(self.user.tab), self.user.told

    def do_wait(self):
        self.user.settle()

    def edit(self):
        name = self.choice([name for name in vars(Hand) if name.startswith("do_")])
        getattr(self, name)()
        return name


def assert_canvas_shows(scene, graph):
    drawn = {
        kind: [i for i in scene.items() if isinstance(i, kind)]
        for kind in (BlockItem, WireItem, NoteItem)
    }
    assert sorted(item.name for item in drawn[BlockItem]) == sorted(graph.blocks)
    for item in drawn[BlockItem]:
        assert (item.x(), item.y()) == tuple(graph.layout.get(item.name, (item.x(), item.y())))
        assert item.face.off or graph.blocks[item.name].enabled is not False
    assert sorted(item.connection for item in drawn[WireItem]) == sorted(graph.connections)
    for wire in drawn[WireItem]:
        source, target = (scene.blocks[pin.block] for pin in wire.connection)
        start, end = (wire.pos() + wire.path().pointAtPercent(part) for part in (0, 1))
        assert wire.isVisible()
        assert start.x() == pytest.approx(source.x() + source.body().width())
        assert end.x() == pytest.approx(target.x())
        assert (
            0 < start.y() - source.y() < source.height and 0 < end.y() - target.y() < target.height
        )
    notes = sorted((item.toPlainText(), item.x(), item.y()) for item in drawn[NoteItem])
    assert notes == sorted(edits.notes_of(graph).values())


def meaning(graph):
    """As text, which tells 1 from true."""
    blocks = {
        name: {**vars(entry), "parameters": sorted(entry.parameters.items())}
        for name, entry in graph.blocks.items()
    }
    parts = (
        graph.variables,
        blocks,
        {n: tuple(at) for n, at in graph.layout.items()},
        graph.sections,
    )
    sections = [repr(sorted(part.items())) for part in parts]
    return graph.title, graph.description, sorted(graph.connections), sections


def check_edits_and_undos(user, path, original, seed, count):
    path.write_bytes(original)
    user.window.open(path)
    hand, history = Hand(user, seed), user.document.history

    def saved():
        hand.do_save()
        return path.read_bytes()

    for _ in range(count):
        done = hand.edit()
        assert_canvas_shows(user.scene, user.graph)
        read_back, unread = parse_graph(graph_text(user.graph))
        assert not unread and meaning(read_back) == meaning(user.graph), done
    edited, steps = saved(), history.index()
    for step, expected in (history.undo, original), (history.redo, edited):
        for _ in range(steps):
            step()
            assert_canvas_shows(user.scene, user.graph)
        assert saved() == expected
    user.press("Ctrl+W")
    QApplication.processEvents()


@pytest.mark.parametrize("seed", range(4))
def test_undos_restore_the_file_and_redos_the_edits(user, tmp_path, seed):
    check_edits_and_undos(user, tmp_path / "graph.yaml", FILES[seed], seed, 20)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4, 124))
def test_many_more_edits(user, tmp_path, seed):
    original = FILES[seed % 3 if seed % 2 else seed // 2 % len(FILES)]
    check_edits_and_undos(user, tmp_path / "graph.yaml", original, seed, 40)
