"""Reads the thresholds of a CSV table, in any orientation.

Each threshold takes its ear and its frequency either from its column's heading or from a key column
of its row. That one rule covers a row per frequency, per ear, per threshold and per listener.
"""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from ...errors import InputError
from ...hearing_aid.prescription import AVERAGED_HZ
from .cells import EARS, NO_RESPONSE, Entry, is_in_kilohertz, normalise_cell, parse_frequency
from .headings import (
    KEY_WORDS,
    Heading,
    Role,
    check_units,
    find_ear,
    is_summary_label,
    is_threshold_label,
    parse_heading,
)

SEPARATORS = (";", "\t", ",", "|", " ")
MAX_VALUE_LENGTH = 9  # characters: a longer cell with a digit is a date or a footnote
SPACE_BEFORE_UNIT = re.compile(r" (?=[(\[]|(?:db|hl|k?hz)\b)", re.IGNORECASE)
OTHER_SEPARATOR = re.compile(r"[;|]-?\d+[;|]|\d[;|]-?\d")
COMMENT = re.compile(r"#(?![A-Z/0]+[!?]|N/A)")  # but not a spreadsheet's error, such as #REF!
MEASURE_ROLES = (Role.THRESHOLD, Role.OTHER_MEASURE)


class Row(NamedTuple):
    number: int  # from 1, as an editor or a spreadsheet counts
    cells: list[str]


class Header(NamedTuple):
    """The columns of a table, by index."""

    width: int
    thresholds: dict[int, Heading]
    other_measures: list[str]
    unknown: dict[int, str]  # headings, which are reported if their columns hold numbers
    keys: dict[Role, int]


def parse_table(text: str) -> tuple[list[Entry], list[str]]:
    """Return the entries, and a note on each measure that is not a threshold and was left out."""
    header, rows = _find_header(text)
    entries: list[Entry] = []
    omitted = list(header.other_measures)
    for row in rows:
        try:
            if not _is_data(header, row):
                check_units(_get_cell(row, index) for index in header.thresholds)
            elif label := _find_other_measure(header, row):
                omitted.append(label)
            else:
                entries += _parse_row(header, row)
                cells = {name: _get_cell(row, index) for index, name in header.unknown.items()}
                omitted += [name for name, cell in cells.items() if _resembles_value(cell)]
        except InputError as error:
            raise InputError(f"row {row.number}: {error}") from error
    labels = ", ".join(map(repr, dict.fromkeys(omitted)))
    if omitted and len({entry.ear for entry in entries}) < len(EARS):
        raise InputError(
            f"it holds {labels}, but not the air-conduction thresholds of both ears in dB HL"
        )
    return entries, [f"not air-conduction thresholds, so left out: {labels}"] if omitted else []


def _find_header(text: str) -> tuple[Header, list[Row]]:
    """Return the first row that can be a header, and the rows below it, split as it is."""
    for separator in SEPARATORS:
        rows = list(_split_rows(text, separator))
        for index, row in enumerate(rows):
            if header := _parse_header(row):
                return header, rows[index + 1 :]
    raise InputError(
        "no row names the columns: use frequency, left and right; or frequency, ear and level; "
        "or ear, followed by the frequencies"
    )


def _split_rows(text: str, separator: str) -> Iterator[Row]:
    lines = text.splitlines()
    if separator == " ":  # a unit would otherwise be a column of its own
        lines = [SPACE_BEFORE_UNIT.sub("\xa0", " ".join(line.split())) for line in lines]
    reader = csv.reader((f"{line}\n" for line in lines), delimiter=separator, skipinitialspace=True)
    for cells in reader:
        if any(cells := [" ".join(cell.split()) for cell in cells]):
            yield Row(reader.line_num, cells)


def _parse_header(row: Row) -> Header | None:
    headings = list(map(parse_heading, row.cells))
    keys = {heading.role: index for index, heading in reversed(list(enumerate(headings)))}
    measures = {i: heading for i, heading in enumerate(headings) if heading.role in MEASURE_ROLES}
    by_frequency = {i: heading for i, heading in measures.items() if heading.frequency}
    by_ear = {i: heading for i, heading in measures.items() if heading.ear}
    if _has_frequency_columns(headings):
        measures = by_frequency
        keys.pop(Role.FREQUENCY, None)  # only a label for the headings to its right
        if any(column.role is Role.THRESHOLD and not column.ear for column in measures.values()):
            index = keys.get(Role.EAR, max(min(measures) - 1, 0))  # whatever its heading is
            keys = {role: i for role, i in keys.items() if i != index} | {Role.EAR: index}
    elif Role.FREQUENCY in keys and len({heading.ear for heading in by_ear.values()}) == 2:
        measures = by_ear
        keys.pop(Role.EAR, None)
    elif not (measures and {Role.FREQUENCY, Role.EAR} <= keys.keys()):
        return None
    return _create_header(row, measures, keys)


def _has_frequency_columns(headings: list[Heading]) -> bool:
    """The frequencies that every audiogram has tell a header from other rows of numbers."""
    cells = [heading.frequency for heading in headings if heading.frequency]
    frequencies, is_kilohertz = set(), is_in_kilohertz(cells)
    for cell in cells:
        with suppress(InputError):
            frequencies.add(parse_frequency(cell, is_kilohertz))
    return len(frequencies.intersection(AVERAGED_HZ)) >= 2


def _create_header(row: Row, measures: dict[int, Heading], keys: dict[Role, int]) -> Header:
    others = [heading for heading in measures.values() if heading.role is Role.OTHER_MEASURE]
    for heading in others:
        if heading.frequency and not heading.ear and not is_summary_label(heading.text):
            raise InputError(f"row {row.number}: {heading.text!r} is not a frequency")
    thresholds = {i: column for i, column in measures.items() if column.role is Role.THRESHOLD}
    identities = [(heading.ear, heading.frequency) for heading in thresholds.values()]
    for heading in thresholds.values():
        if identities.count((heading.ear, heading.frequency)) > 1:
            raise InputError(f"row {row.number} has two columns for {heading.text!r}; keep one")
    keys = {role: index for role, index in keys.items() if role in KEY_WORDS}
    check_units([_get_cell(row, keys.get(Role.EAR))])
    used = {0, *measures, *keys.values()}  # the first column may number the rows
    unknown = {i: cell or f"column {i + 1}" for i, cell in enumerate(row.cells) if i not in used}
    return Header(len(row.cells), thresholds, [heading.text for heading in others], unknown, keys)


def _get_cell(row: Row, index: int | None) -> str:
    return row.cells[index] if index is not None and index < len(row.cells) else ""


def _find_other_measure(header: Header, row: Row) -> str | None:
    """The label of a row that holds a summary, or a measure such as bone conduction."""
    frequency, ear, test_type = (
        _get_cell(row, header.keys.get(role)) for role in (Role.FREQUENCY, Role.EAR, Role.TEST_TYPE)
    )
    if is_summary_label(frequency or ear):
        return frequency or ear
    if find_ear(ear) and not is_threshold_label(ear):
        return ear
    return None if is_threshold_label(test_type) else test_type


def _is_data(header: Header, row: Row) -> bool:
    """False for a comment, a footnote or a row of units, in which no cell resembles a value."""
    indices = [*header.thresholds, header.keys.get(Role.FREQUENCY)]
    cells = [normalise_cell(_get_cell(row, index)) for index in indices]
    has_other_separator = any(OTHER_SEPARATOR.search(cell) for cell in row.cells)
    is_comment = COMMENT.match(row.cells[0]) is not None
    return not is_comment and (has_other_separator or any(map(_resembles_value, cells)))


def _resembles_value(cell: str) -> bool:
    has_digit = re.search(r"\d", cell[:MAX_VALUE_LENGTH]) is not None
    is_number = has_digit and (len(cell) <= MAX_VALUE_LENGTH or cell[0].isdigit())
    return is_number or NO_RESPONSE.fullmatch(cell) is not None


def _parse_row(header: Header, row: Row) -> Iterator[Entry]:
    if len(row.cells) <= max(header.thresholds, default=0) or any(row.cells[header.width :]):
        raise InputError(f"it has {len(row.cells)} cells, and the header has {header.width}")
    keys = {role: _get_cell(row, header.keys.get(role)) for role in Role}
    for index, heading in header.thresholds.items():
        if not (ear := heading.ear or find_ear(keys[Role.EAR])):
            raise InputError(f"the ear must be left or right, not {keys[Role.EAR]!r}")
        column = f", column {heading.text!r}" if heading.frequency else ""
        yield Entry(
            location=f"row {row.number}{column}",
            ear=ear,
            frequency=heading.frequency or keys[Role.FREQUENCY],
            threshold=row.cells[index],
            listener_id=keys[Role.LISTENER],
            test_date=re.sub(r"[ T]\d\d?:\d\d.*", "", keys[Role.DATE]),  # the day, without a time
        )
