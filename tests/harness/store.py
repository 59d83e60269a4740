"""Direct access to the daemon's SQLite store."""
import contextlib
import re
import sqlite3

from .sandbox import SOURCE


@contextlib.contextmanager
def open_store(path):
    """Yields a connection to the database at `path`, then commits and closes it."""
    with contextlib.closing(sqlite3.connect(path)) as connection, connection:
        yield connection


def query_store(path, sql, *parameters):
    """Executes the statement `sql` and returns its rows."""
    with open_store(path) as connection:
        return connection.execute(sql, parameters).fetchall()


def execute_script(path, script):
    with open_store(path) as connection:
        connection.executescript(script)


def repair_store(sandbox, path):
    """Runs the commands of the REPAIRING section of executord(8), and asserts that they succeed."""
    manual = (SOURCE / "docs/executord.8.scd").read_text()
    commands = re.search(r"# REPAIRING.*?```\n(.*?)```", manual, re.S)[1].replace("\\\\", "\\")
    assert sandbox.run("sh", "-c", commands, cwd=path.parent).stdout == "ok\n"
