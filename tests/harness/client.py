"""A D-Bus client that shares no code with the product, and takes its signatures from the interface files.

Members keep their bus names: `executor.Pause()`, `task.State`, `executor.CorePoolSize = 2`. An a{sv} is a
plain dict, both ways. Lower-case methods are test helpers.
"""
import collections
import contextlib
import os
import re
import socket
import time
from xml.etree import ElementTree

import pytest
from jeepney import DBusAddress, HeaderFields, MessageType, new_method_call
from jeepney.io.blocking import open_dbus_connection

from .sandbox import SOURCE
from .waiting import TIMEOUT, wait_for

SERVICE = "org.executord"
PROPERTIES = "org.freedesktop.DBus.Properties"
SECOND = 1000000
HOUR = 3600 * SECOND
FOREVER = 2**64 - 1

INTERFACES = {path.stem: ElementTree.parse(path).find("interface")
              for path in (SOURCE / "ipc/contract").glob("*.xml")}

OPTION_TYPES = {
    "Argv": "aay", "Environment": "as", "WorkingDirectory": "s", "UMask": "u", "Input": "ay", "Label": "s",
    "Priority": "i", "TimeoutUSec": "t", "DelayUSec": "t", "After": "at", "Retries": "u", "UniqueKey": "s",
    "BlockUSec": "t", "SeparateStderr": "b", "Stdin": "h", "Stdout": "h", "Stderr": "h",
    "InheritedEnvironment": "as", "ProcessAttributes": "as", "CallerContext": "as", "ExitType": "s",
    "InputMode": "s", "OutputLimit": "t", "HaltGroup": "t", "Descriptors": "a{uh}",
    "Held": "b", "AfterAny": "at", "AfterFailure": "at", "AfterLabel": "s",
}
FILTER_TYPES = {
    "States": "as", "Label": "s", "Ids": "at", "Retried": "b", "AfterId": "t", "BeforeId": "t", "Limit": "u",
    "Reverse": "b", "FinishedAfter": "t", "WithOutput": "b", "Executor": "s",
}
SETTING_TYPES = {p.get("name"): p.get("type") for p in INTERFACES[f"{SERVICE}.Executor1"].iter("property")
                 if p.get("access") == "readwrite"}
KEY_TYPES = {**OPTION_TYPES, **FILTER_TYPES, **SETTING_TYPES}

Typed = collections.namedtuple("Typed", "signature value")
Typed.__doc__ = "An a{sv} value with an explicit signature, in place of the one in KEY_TYPES."

Signal = collections.namedtuple("Signal", "path member body")


class BusError(Exception):
    """`name` is the last part of `full_name`, such as Rejected."""

    def __init__(self, full_name, message):
        super().__init__(f"{full_name}: {message}")
        self.full_name, self.name, self.message = full_name, full_name.rpartition(".")[2], message


@contextlib.contextmanager
def expect_error(name, *fragments):
    """Asserts that the block raises the BusError `name`, with all `fragments` in its message."""
    __tracebackhide__ = True
    with pytest.raises(BusError) as raised:
        yield
    error = raised.value
    assert error.name == name, str(error)
    assert error.message and all(str(item) in error.message for item in fragments), str(error)


def _make_variant(key, value):
    return tuple(value) if isinstance(value, Typed) else (KEY_TYPES[key], value)


def _pack_value(signature, value):
    return {key: _make_variant(key, item) for key, item in value.items()} if signature == "a{sv}" else value


def _unpack_value(signature, value):
    if signature == "aa{sv}":
        return [_unpack_value("a{sv}", item) for item in value]
    if signature == "a{sv}":
        return {key: item[1] for key, item in value.items()}
    return value[1] if signature == "v" else value


class PendingCall:
    """A method call that has been sent; the interface follows concurrent.futures.Future."""

    def __init__(self, client, serial):
        self._client, self.serial = client, serial

    def done(self):
        """Whether the reply has arrived after one Ping round trip."""
        self._client.ping()
        return self.serial in self._client.replies

    def result(self, timeout=TIMEOUT):
        """Returns None, the single return value or a tuple of values. Raises BusError."""
        __tracebackhide__ = True
        self._client.receive_until(lambda: self.serial in self._client.replies, timeout)
        reply = self._client.replies.pop(self.serial)
        if reply.header.message_type is MessageType.error:
            raise BusError(reply.header.fields[HeaderFields.error_name], "".join(reply.body[:1]))
        if len(reply.body) == 1:
            return _unpack_value(reply.header.fields[HeaderFields.signature], reply.body[0])
        return reply.body or None


class Client:
    def __init__(self, address):
        self._connection = open_dbus_connection(address, enable_fds=True, auth_timeout=TIMEOUT)
        self.name = self._connection.unique_name
        self.replies = {}
        self.signals = []
        self.incoming_calls = []  # member names of received method calls
        self.manager = Proxy(self, "/org/executord", "Manager1")

    def close(self):
        self._connection.close()

    def call_async(self, path, interface, member, signature=None, *body, destination=SERVICE):
        message = new_method_call(DBusAddress(path, destination, interface), member, signature, body)
        serial = next(self._connection.outgoing_serial)
        self._connection.send(message, serial=serial)
        return PendingCall(self, serial)

    def send_bytes(self, data, fds=()):
        if fds:
            socket.send_fds(self._connection.sock, [data], fds)
        else:
            self._connection.sock.sendall(data)

    def call(self, *arguments, **options):
        __tracebackhide__ = True
        return self.call_async(*arguments, **options).result()

    def call_broker(self, member, signature=None, *body):
        name = "org.freedesktop.DBus"
        return self.call("/org/freedesktop/DBus", name, member, signature, *body, destination=name)

    def ping(self):
        """Barrier: on return, every earlier message from the daemon to this client has been received."""
        self.call("/", "org.freedesktop.DBus.Peer", "Ping")

    def receive_until(self, condition, timeout=TIMEOUT):
        deadline = time.monotonic() + timeout
        while not (result := condition()):
            message = self._connection.receive(timeout=deadline - time.monotonic())
            fields = message.header.fields
            if message.header.message_type is MessageType.signal:
                path, member = fields[HeaderFields.path], fields[HeaderFields.member]
                self.signals.append(Signal(path, member, message.body))
            elif message.header.message_type is MessageType.method_call:
                self.incoming_calls.append(fields[HeaderFields.member])
            else:
                self.replies[fields.get(HeaderFields.reply_serial)] = message
        return result

    def watch_broadcasts(self):
        self.call_broker("AddMatch", "s", "type='signal',path_namespace='/org/executord'")

    def get_signals(self, member):
        """Returns the bodies of the received `member` signals that take_signal() has not removed."""
        return [signal.body for signal in self.signals if signal.member == member]

    def take_signal(self, member):
        """Waits for the next `member` signal, removes it from `signals` and returns its body."""
        signal = self.receive_until(lambda: next((s for s in self.signals if s.member == member), None))
        self.signals.remove(signal)
        return signal.body

    def get_executor(self, name):
        label = re.sub(r"^\d|[^A-Za-z0-9]", lambda match: f"_{ord(match[0]):02x}", name)
        return Executor(self, f"/org/executord/executor/{label}", "Executor1")

    def create_executor(self, name, **settings):
        return Executor(self, self.manager.CreateExecutor(name, settings), "Executor1")

    def list_executor_names(self):
        return [name for name, _ in self.manager.ListExecutors()]

    def get_task(self, id):
        return Task(self, id)


class Proxy:
    def __init__(self, client, path, interface):
        vars(self).update(client=client, path=path, interface=f"{SERVICE}.{interface}")

    def __repr__(self):
        return f"<{self.path}>"

    def _find_member(self, name):
        member = INTERFACES[self.interface].find(f"*[@name='{name}']")
        if member is None:
            raise AttributeError(name)
        return member

    def __getattr__(self, name):
        if self._find_member(name).tag == "method":
            return lambda *arguments: self.call_async(name, *arguments).result()
        return self.client.call(self.path, PROPERTIES, "Get", "ss", self.interface, name)

    def __setattr__(self, name, value):
        variant = tuple(value) if isinstance(value, Typed) else (self._find_member(name).get("type"), value)
        self.client.call(self.path, PROPERTIES, "Set", "ssv", self.interface, name, variant)

    def call_async(self, method, *arguments):
        """Sends a call without waiting for its reply."""
        types = [arg.get("type") for arg in self._find_member(method) if arg.get("direction") == "in"]
        assert len(types) == len(arguments)
        return self.client.call_async(self.path, self.interface, method, "".join(types) or None,
                                      *map(_pack_value, types, arguments))

    def get_properties(self):
        return self.client.call(self.path, PROPERTIES, "GetAll", "s", self.interface)

    def get(self, *names):
        """Returns the properties `names` from one atomic GetAll call."""
        properties = self.get_properties()
        return tuple(properties[name] for name in names)

    def wait_for(self, **expected):
        """Waits until one GetAll call returns all the `expected` property values."""
        __tracebackhide__ = True
        wait_for(lambda: dict(zip(expected, self.get(*expected))), expected)


class Executor(Proxy):
    def submit(self, *argv, **options):
        return self.client.get_task(self.Submit([str(item) for item in argv], options))

    def submit_many(self, argvs, **options):
        """Asserts that every command is accepted, and returns the task ids."""
        ids, error_name = self.SubmitMany([[os.fsencode(item) for item in argv] for argv in argvs], options)
        assert (len(ids), error_name) == (len(argvs), "")
        return ids

    def check_output(self, *argv, **options):
        """Submits `argv`, asserts that the task succeeds and returns its output."""
        task = self.submit(*argv, **options)
        assert task.wait() == ("succeeded", 0), (task.Error, task.read_output())
        return task.read_output()

    def list_ids(self, **filter):
        return [task["Id"] for task in self.ListTasks(filter)]

    def drain(self, seconds=TIMEOUT):
        assert self.call_async("AwaitIdle", int(seconds * SECOND)).result(seconds + TIMEOUT)


class Task(Proxy):
    def __init__(self, client, id):
        super().__init__(client, f"/org/executord/task/{id}", "Task1")
        vars(self).update(id=id)

    def wait(self):
        """Waits for the task to finish and returns (state, code)."""
        return self.Wait(FOREVER)

    def read_output(self, method="OpenOutput"):
        with self.call_async(method).result().to_file("rb") as file:
            return file.read()

    def read_error_output(self):
        return self.read_output("OpenErrorOutput")
