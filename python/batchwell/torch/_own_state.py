"""The states of datasets and samplers that have their own, as torchdata asks for them."""

import copy
from typing import Any

#: What is known of one worker, or of the trainer's process if that does the loading. It may have
#: the states of its `dataset` and its `iterator`, and those of its global `generators`.
Record = dict[str, Any]


def is_stateful(part: Any) -> bool:
    return callable(getattr(part, "state_dict", None)) and hasattr(part, "load_state_dict")


def save(source: Any, iterator: Any, name: str) -> Record:
    """`name` is what the source's own state is called."""
    record: Record = {}
    if is_stateful(iterator):
        record["iterator"] = iterator.state_dict()
    if is_stateful(source):
        if source is iterator:
            record["is_own_iterator"] = True
        else:
            record[name] = source.state_dict()
    return copy.deepcopy(record) if record else record


def load(part: Any, record: Record, name: str) -> None:
    if record.get(name) is not None and is_stateful(part):
        part.load_state_dict(copy.deepcopy(record[name]))


def has_state(record: Record) -> bool:
    return "dataset" in record or "iterator" in record


def between_passes(record: Record) -> Record:
    """What lasts of a worker's record once its pass is over."""
    lasting: Record = {
        name: record[name] for name in ("dataset", "is_own_iterator") if name in record
    }
    if "is_own_iterator" in record:
        lasting["earlier_iterator"] = record.get("iterator", record.get("earlier_iterator"))
    if generators := record.get("last_generators", record.get("generators")):
        lasting["generators"] = generators
    return lasting


def load_dataset(dataset: Any, record: Record) -> None:
    load(dataset, record, "dataset")
    if record.get("earlier_iterator") is not None:
        # It may have no state to overwrite until it has been begun.
        load(iter(dataset), record, "earlier_iterator")
