"""doc/protocol.md names every packet, object, option and monitor command."""

import re

import pytest

from harness import SOURCE


@pytest.mark.parametrize("sources", ["server/packets/*.c", "server/options.c"])
def test_each_table_row_is_documented(sources):
    quoted = " ".join(re.findall(r"`([^`\n]+)`", (SOURCE / "doc/protocol.md").read_text()))
    names = [name.rstrip("*:") for path in SOURCE.glob(sources)
             for name in re.findall(r'(?m)^\t\{ "([^"]+)",', path.read_text())]
    assert len(names) > 20
    assert [name for name in names
            if not re.search(rf"(?<![\w-]){re.escape(name)}(?![\w-])", quoted)] == []
