"""Batches over the bus."""
import collections
import re

from .client import FOREVER, Proxy, Typed

AUTOMATIC = 2**32 - 1

KEY_TYPES = {
    "FirstIndex": "t", "InputComplete": "b", "PackedItems": "ay", "Outcome": "s", "Columns": "aay",
    "ItemsPerTask": "u", "FirstSequenceNumber": "t", "Key": "t", "Retain": "b", "Part": "t", "States": "as",
    "FromPart": "t", "FromIndex": "t", "UntilUnfinished": "b", "FinishedAfter": "t", "Limit": "u",
    "WithOutput": "b", "PerTask": "b", "WaitUSec": "t", "OnlyItems": "b",
}

Result = collections.namedtuple(
    "Result", "part index fields first_index item_count id is_deleted state code signal cause error attempt "
    "submit_time start_time finish_time finish_sequence cpu_usec memory_peak output_bytes "
    "omitted_output_bytes inline_streams output error_output")


def make_keys(keys):
    return {name: Typed(KEY_TYPES[name], value) for name, value in keys.items()}


def encode_items(items):
    """An item is one value, or a tuple of fields."""
    return [[str(field).encode() for field in (item if isinstance(item, tuple) else [item])]
            for item in items]


def pack_items(items):
    encoded = (b"".join(field + b"\0" for field in item) for item in encode_items(items))
    return b"".join(len(item).to_bytes(4, "little") + item for item in encoded)


class Batch(Proxy):
    def __init__(self, client, label="batch"):
        name = re.sub(r"^\d|[^A-Za-z0-9]", lambda match: f"_{ord(match[0]):02x}", label)
        super().__init__(client, f"/org/executord/batch/{name}", "Batch1")
        vars(self).update(label=label)

    def create_part(self, template, items=(), options={}, executor="default", InputComplete=True, **keys):
        return self.client.get_executor(executor).CreatePart(
            [argument.encode() for argument in template], {"Label": self.label, **options},
            encode_items(items), make_keys({"InputComplete": InputComplete, **keys}))

    def append(self, part, first_index, items, **keys):
        return self.Append(part, [],
                           make_keys({"FirstIndex": first_index, "PackedItems": pack_items(items), **keys}))

    def wait(self):
        """Returns the counts."""
        finished, properties = self.Wait(FOREVER)
        assert finished and sum(properties["Counts"][1].values()) == properties["Total"][1]
        return properties["Counts"][1]

    def read_page(self, **filter):
        return [Result(*row) for row in self.ListResults(make_keys(filter))[0]]

    def list_results(self, **filter):
        results = self.read_page(**filter)
        while results and (page := self.read_page(FromPart=results[-1].part, FromIndex=results[-1].index + 1,
                                                  **filter)):
            results += page
        return results
