"""Adding a lesson or undoing one, and learning from what is then in force."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from kinhash.collection.catalogue import transaction
from kinhash.collection.knowledge import Knowledge, all_in_force
from kinhash.collection.lessons import Mark
from kinhash.collection.results import Lesson, Progress, Quality, TeachReport
from kinhash.collection.settings import DEFAULT_METHOD, Settings
from kinhash.collection.writer import Writer
from kinhash.errors import CollectionError

_NEWEST = 2**62  # stands for the number of a lesson that is not stored yet


class Teaching:
    """Used under `write_lock`. A lesson is stored only once its model is ready to be published."""

    def __init__(self, store: Path, settings: Settings, progress: Progress) -> None:
        self.writer = Writer(store, settings, progress)
        self.lessons = self.writer.lessons
        self.lessons.close()
        self.state, self.marks = self.lessons.state(), self.lessons.marks()

    def add(self, source: str, marks: Sequence[Mark]) -> TeachReport:
        """Teaching what is known already adds no lesson, so a second try is harmless."""
        if (method := self.writer.settings.method) != DEFAULT_METHOD:
            raise CollectionError(
                f"This collection's method, {method}, is not taught. "
                f"Run `kinhash index --method {DEFAULT_METHOD}` first."
            )
        wanted = [*self.marks, *(mark._replace(lesson=_NEWEST) for mark in marks)]
        if _gist(wanted) == _gist(self.marks):
            return self._learn(self.marks, None)
        number = None

        def store() -> None:
            nonlocal number
            number = self.lessons.add(source, marks)

        report = self._learn(wanted, store)
        return replace(report, lesson=self._lesson(number))

    def undo(self, number: int | None) -> TeachReport:
        lesson = self._lesson(number)
        rest = [mark for mark in self.marks if mark.lesson != lesson.number]
        return replace(self._learn(rest, lambda: self.lessons.undo(lesson.number)), lesson=lesson)

    def _lesson(self, number: int | None) -> Lesson:
        found = [lesson for lesson in self.lessons.listed() if number in (None, lesson.number)]
        if not found:
            raise CollectionError(
                f"There is no lesson {'' if number is None else f'{number} '}to undo."
            )
        return found[-1]

    def _learn(self, marks: list[Mark], store: Callable[[], None] | None) -> TeachReport:
        writer, settings = self.writer, self.writer.settings
        with transaction(writer.store) as catalogue:
            knowledge = Knowledge.of(marks, catalogue)
        quality = self._quality(knowledge)

        def stored() -> str:
            is_all_learnt = self.lessons.state() == self.state  # marks may have come meanwhile
            if store:
                store()
            self.lessons.keep_spare()
            return self.lessons.state() if is_all_learnt else "behind"

        if store or settings.teaching != self.state or settings.n_taught != len(knowledge):
            writer.refit(self.state, knowledge, stored)
        weights = dict(zip(settings.features, settings.view_weights, strict=False))
        counts = len(knowledge.labels), len(knowledge.pairs)
        return TeachReport(None, *counts, settings.is_taught, quality, weights)

    def _quality(self, knowledge: Knowledge) -> list[Quality]:
        from kinhash.collection.quality import held_out_quality

        if not len(knowledge) or self.writer.settings.method != DEFAULT_METHOD:
            return []
        self.writer.progress("Testing", 0, None)
        return held_out_quality(
            self.writer.settings, *self.writer.rows_to_fit(knowledge), knowledge
        )


def _gist(marks: list[Mark]) -> set[object]:
    return {
        (mark.kind, mark.label, frozenset(end[:2] for end in (mark.a, mark.b) if end))
        for mark in all_in_force(marks)
    }
