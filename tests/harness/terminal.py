"""A tmux terminal whose screen tests can read."""
import shlex

from .waiting import wait_until


class Terminal:
    """Runs `argv` in a private tmux server."""

    def __init__(self, sandbox, *argv, columns=80, rows=24):
        self.sandbox = sandbox
        self._socket = sandbox.make_unique_path("tmux")
        self.run_tmux("new-session", "-d", "-x", columns, "-y", rows, shlex.join(map(str, argv)))

    def run_tmux(self, *arguments):
        return self.sandbox.run("tmux", "-u", "-f", "/dev/null", "-S", self._socket, *arguments).stdout

    def send_keys(self, *keys):
        self.run_tmux("send-keys", *keys)

    def read_screen(self):
        return self.run_tmux("capture-pane", "-p")

    def wait_for_text(self, text):
        """Waits until the screen contains `text`, and returns the screen."""
        __tracebackhide__ = True
        try:
            return wait_until(lambda: screen if text in (screen := self.read_screen()) else None, repr(text))
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.read_screen()}") from None
