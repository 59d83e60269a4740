"""Clients that use GLib's D-Bus binding."""
from harness import BUILD
from harness.client import INTERFACES


def test_every_byte_array_is_annotated_as_binary():
    arrays = [element for interface in INTERFACES.values() for element in interface.iter()
              if element.get("type") in ("ay", "aay")]
    assert arrays
    assert [element.get("name") for element in arrays
            if element.find("annotation[@name='org.gtk.GDBus.C.ForceGVariant']") is None] == []


def test_generated_client_receives_byte_arrays_and_descriptors(sandbox, client, executor):
    client.create_executor("echo", WorkerCommand=["cat"], WorkerProtocol="lines")
    executor.check_output("echo", "hello", WorkingDirectory="/tmp")
    result = sandbox.run(BUILD / "tests/programs/gdbus-client", text=False)
    assert result.stdout == b"a\0b\xff|echo|hello|/tmp|hello\n"
