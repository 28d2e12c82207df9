"""Files that are made once in a run, whichever worker asks first."""

import fcntl
import hashlib


def made_once(folder, name, key, make):
    """Return the path of a file called `name` that `make(path)` wrote for this `key`."""
    home = folder / hashlib.sha256(repr(key).encode()).hexdigest()[:12]
    home.mkdir(exist_ok=True)
    with open(home / ".lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (home / ".made").exists():
            make(home / name)
            (home / ".made").touch()
    return home / name
