"""`kinhash search`."""

import os
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from kinhash._util.boxes import parsed_box
from kinhash.cli.options import (
    ColumnsOption,
    FolderOption,
    ForceOption,
    HeaderOption,
    IdColumnOption,
    JsonOption,
    LabelColumnOption,
    ModelOption,
    SideBySideOption,
    StoreOption,
    locate,
    refuse_without_vectors,
)
from kinhash.cli.output import say, show, show_json
from kinhash.errors import NotFoundError

if TYPE_CHECKING:
    from kinhash.collection import Collection, Match

_MATCHES_AT_ONCE = 100_000


class Named(NamedTuple):
    """An example."""

    name: str  # what to call it
    query: Any  # what to search by


Answer = tuple[list[Named], list["Match"]]


def _filter(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Filters")


def search(
    images: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="IMAGE...", help="Pictures, videos, or ids of your vectors; each is a query."
        ),
    ] = None,
    text: Annotated[
        str | None,
        typer.Option(metavar="WORDS", help="What to find, in English; implies --together."),
    ] = None,
    part: Annotated[
        bool, typer.Option("--part", help="Find the pictures that contain IMAGE, and say where.")
    ] = False,
    box: Annotated[
        str | None,
        typer.Option(
            metavar="L,T,R,B",
            help="Take the part from this box of IMAGE, in fractions from 0 to 1.",
        ),
    ] = None,
    k: Annotated[int, typer.Option("-k", metavar="N", min=1, help="Results a query.")] = 10,
    together: Annotated[
        bool, typer.Option("--together", help="Take the images as examples of one query.")
    ] = False,
    unlike: Annotated[
        list[str] | None,
        typer.Option(metavar="IMAGE", help="Steer away from this; implies --together."),
    ] = None,
    unlike_text: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help="Steer away from these; implies --together."),
    ] = None,
    under: Annotated[Path | None, _filter("SUBFOLDER", "Search only this sub-folder.")] = None,
    after: Annotated[
        str | None, _filter("DATE", "From the start of this year, month or day, as in 2021-06.")
    ] = None,
    before: Annotated[str | None, _filter("DATE", "Until the start of this one.")] = None,
    name: Annotated[
        str | None, _filter("PATTERN", "Part of the path, or a pattern such as 'IMG_*.jpg'.")
    ] = None,
    kind: Annotated[str | None, _filter("K", "picture, video, animation or document.")] = None,
    camera: Annotated[str | None, _filter("NAME", "Part of the camera's name.")] = None,
    label: Annotated[str | None, _filter("NAME", "One of your labels.")] = None,
    min_score: Annotated[float | None, _filter("X", "Leave out what scores less.")] = None,
    sort: Annotated[
        str, typer.Option(metavar="ORDER", help="score, or date for the newest first.")
    ] = "score",
    sheet: Annotated[
        Path | None, typer.Option(metavar="OUT.png", help="Draw each query beside its results.")
    ] = None,
    force: ForceOption = False,
    vectors: Annotated[
        list[Path] | None,
        typer.Option(metavar="FILE", help="Among your own vectors: each row here is a query."),
    ] = None,
    id_column: IdColumnOption = None,
    label_column: LabelColumnOption = None,
    columns: ColumnsOption = None,
    header: HeaderOption = None,
    side_by_side: SideBySideOption = False,
    folder: FolderOption = None,
    store: StoreOption = None,
    model_dir: ModelOption = None,
    as_json: JsonOption = False,
) -> None:
    """Find the pictures and videos most like an example or words, or that pass some filters.

    Prints rank, score (higher is closer), Hamming distance, path and any time into a video. Then
    comes the box where a part lies, and "source" if the query was made from that picture.
    """
    refuse_without_vectors(
        vectors,
        id_column=id_column,
        label_column=label_column,
        column=columns,
        header=header,
        side_by_side=side_by_side or None,
    )
    images = images or []
    vectors = vectors or []
    options: dict[str, Any] = {
        "after": after,
        "before": before,
        "name": name,
        "kind": kind,
        "camera": camera,
        "label": label,
        "min_score": min_score,
        "sort": None if sort == "score" else sort,
    }
    filters = {option: value for option, value in options.items() if value is not None}
    files = [*map(Path, images), *vectors]
    if not files and text is None and not filters and under is None:
        raise ValueError(
            "Missing a query: name an IMAGE, an id, --text WORDS, --vectors FILE, or a filter."
        )
    edges = None if box is None else parsed_box(box)
    has_words = text is not None or bool(unlike_text)
    is_one_query = together or bool(unlike) or has_words or not files
    if sheet:
        from kinhash.cli.sheet import check_sheet, write_sheet

        inputs = map(Path, images + (unlike or []))
        check_sheet(sheet, 1 if is_one_query else len(images), k, inputs, force)

    collection = locate(folder, store, model_dir, near=files[0] if files else None)
    holds_vectors = collection.holds_vectors()
    if vectors and not holds_vectors:
        collection.info()  # there may be no collection at all
        raise ValueError(f"{collection.folder} holds pictures, so --vectors cannot search it.")
    if sheet and holds_vectors:
        raise ValueError(f"{collection.folder} holds vectors, so --sheet has nothing to draw.")
    if under and under.is_dir() and collection.relative_path(under):
        under = under.absolute()  # as the shell completed it

    def named(written: str) -> Named:
        return Named(written, written) if holds_vectors else _picture(collection, written)

    examples = list(map(named, images))
    tables: Iterable[tuple[list[str], Any]] = ()
    if vectors:
        from kinhash.collection.vector_files import read_vectors

        batches = read_vectors(
            *vectors,
            id_column=id_column,
            label_column=label_column,
            columns=columns or (),
            header=header,
            side_by_side=side_by_side,
        )
        widths = collection.view_widths()
        tables = ((batch.id_names(), batch.joined(widths)) for batch in batches)
    steer_from = [named(written).query for written in unlike or []]

    def answer(query: list[Named]) -> Answer:
        like = [example.query for example in query]
        terms: dict[str, Any] = {"text": text, "unlike_text": unlike_text or ()}
        terms |= {"part": part, "box": edges, "unlike": steer_from, "under": under}
        matches = collection.search(like, k, **terms, **filters)
        return query if text is None else [*query, Named(text, None)], matches

    answers: Iterable[Answer]
    if is_one_query:
        for names, rows in tables:
            examples += map(Named, names, rows)
        answers = [answer(examples)]
        if text is not None and not (files or unlike or unlike_text):
            _warn_of_poor_fit(text, answers[0][1])
    else:  # a bad query prints nothing, while a long file streams
        answers = [answer([example]) for example in examples]
        if vectors and filters:  # a batch takes none
            each_row = chain.from_iterable(map(Named, names, rows) for names, rows in tables)
            answers = chain(answers, (answer([row]) for row in each_row))
        elif vectors:
            answers = chain(answers, _answers_to_rows(collection, tables, k, under))
    if sheet:
        drawn = [(_on_sheet(query), found) for query, found in answers]
        write_sheet(sheet, collection, drawn, edges)
    if _show_answers(iter(answers), as_json):
        return
    if filters:
        say("Nothing passes the filters.")
    elif not collection.items(limit=1):
        say(f"{collection.folder} holds no {'vectors' if holds_vectors else 'pictures'} yet.")


def _warn_of_poor_fit(text: str, matches: list["Match"]) -> None:
    from kinhash.collection import WORDS_CUT_OFF

    if matches and max(match.score for match in matches) < WORDS_CUT_OFF:
        say(f"Nothing seems to show {text!r}. These are the nearest.")


def _on_sheet(query: list[Named]) -> Path | str:
    """The first picture, or else the words."""
    if not query:
        return ""
    return query[0].query or query[0].name


def show_matches(matches: list["Match"], heading: str | None, query_path: str = "") -> None:
    """The query's own file is not called its source."""
    if heading:
        show(f"Like {heading}:")
    for match in matches:
        distance = "-" if match.distance is None else match.distance
        numbers = f"{match.rank:>3}  {match.score:6.3f}  {distance:>4}"
        away = "  (away: its drive is not plugged in)" if match.away else ""
        box = "  box " + ",".join(f"{edge:.2f}" for edge in match.box) if match.box else ""
        source = "  (source)" if match.is_source and match.path != query_path else ""
        show(f"{numbers}  {match.path}{place_of(match)}{box}{source}{away}")


def place_of(match: "Match") -> str:
    """Where in its file a match is, to follow its path."""
    if match.page is not None:
        return f"  page {match.page}"
    if match.time is None:
        return ""
    minutes, tenths = divmod(round(10 * match.time), 600)
    return f"  at {minutes}:{tenths / 10:04.1f}"


def _show_answers(answers: Iterator[Answer], as_json: bool) -> bool:
    """Return whether the first query found anything."""
    first_two = list(islice(answers, 2))
    for query, matches in chain(first_two, answers):
        name = " + ".join(example.name for example in query)
        if as_json:
            for match in matches:
                record = dict(vars(match))
                del record["version"]
                show_json({"query": name, **record})
        else:
            show_matches(matches, heading=name if len(first_two) > 1 else None, query_path=name)
    _, first_matches = first_two[0]
    return bool(first_matches)


def _picture(collection: "Collection", written: str) -> Named:
    """Results are printed relative to the folder, so they work as queries from anywhere."""
    image = Path(written)
    if not os.path.lexists(image) and (collection.folder / image).exists():
        image = collection.folder / image
    looks_like_words = not image.suffix and len(image.parts) == 1
    if looks_like_words and not os.path.lexists(image):
        raise NotFoundError(f"{written} does not exist. For words, give --text {written!r}.")
    return Named(collection.relative_path(image) or str(image), image)


def _answers_to_rows(
    collection: "Collection", tables: Iterable[tuple[list[str], Any]], k: int, under: Path | None
) -> Iterator[Answer]:
    step = max(_MATCHES_AT_ONCE // k, 1)
    for names, rows in tables:
        for start in range(0, len(rows), step):
            run = slice(start, start + step)
            found = collection.search_many(rows[run], k, under=under)
            for name, row, matches in zip(names[run], rows[run], found, strict=True):
                yield [Named(name, row)], matches
