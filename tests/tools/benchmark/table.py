"""Tables that are printed and saved a row at a time, so that a crash loses only its own row."""

import json
from pathlib import Path
from typing import NamedTuple

from benchmark.timing import Failure, Missing


class Column(NamedTuple):
    """`shape` formats a number, as in "{:.2f}x". A column without one is text, set to the left."""

    title: str
    shape: str = ""
    width: int = 9

    def padded(self, text):
        return (text.rjust if self.shape else text.ljust)(max(self.width, len(self.title)))

    def text_of(self, value):
        if value is None or isinstance(value, Failure):
            return "-"
        return value if isinstance(value, str) else self.shape.format(value)


class Table:
    def __init__(self, columns, save):
        self.columns, self.rows, self._save = columns, [], save
        self._print(column.title for column in columns)

    def _print(self, texts):
        print("  ".join(map(Column.padded, self.columns, texts)).rstrip(), flush=True)

    def add(self, *values, **unprinted):
        """A value is a number, text, None, or a Failure, whose reason goes under the row."""
        row = {column.title: value for column, value in zip(self.columns, values, strict=True)}
        self._print(map(Column.text_of, self.columns, values))
        reasons = {}
        for title, value in row.items():
            if isinstance(value, Failure):
                reasons.setdefault(str(value), title)
        for reason, title in reasons.items():
            print(f"  {title}: {reason}", flush=True)
        self.rows.append({**row, **unprinted})
        self._save()


class Report:
    """Saved as {name: [{title: value}]}, which load() reads back."""

    def __init__(self, json_path=None):
        self._path, self._tables = json_path, {}

    def table(self, name, *columns):
        if self._tables:
            print()
        self._tables[name] = Table(columns, self._save)
        return self._tables[name]

    def _save(self):
        if self._path:
            rows = {name: table.rows for name, table in self._tables.items()}
            Path(self._path).write_text(json.dumps(rows, indent=1, default=_encode))


def _encode(failure):
    return {"missing" if isinstance(failure, Missing) else "failure": failure.args[0]}


def _decode(entry):
    kind = {("missing",): Missing, ("failure",): Failure}.get(tuple(entry))
    return kind(*entry.values()) if kind else entry


def load(json_path):
    return json.loads(Path(json_path).read_text(), object_hook=_decode)
