"""The templates of real models give Transformers' ids, and the labels that a model should learn."""

import itertools
import json
import os
import re
from datetime import datetime
from pathlib import Path

import batchwell as bw
import pytest

tokenizers = pytest.importorskip("tokenizers")
transformers = pytest.importorskip("transformers")
pytestmark = pytest.mark.templates

TAG = r"<[^<>\s{}'\"=]+>|\[/?[A-Z_]+\]"
# The tokens at which these models stop, as their own files name them.
STOPS = """<|im_end|> <|eot_id|> <|eom_id|> <end_of_turn> <turn|> <|tool_response> <|end|>
    <|return|> <|call|> <|END_OF_TURN_TOKEN|> <｜end▁of▁sentence｜> <end_of_utterance> <|user|>
    <|observation|> <|eot|> <|eom|> <|end_of_text|> </s> </assistant>
    <|content_model_end_sampling|>""".split()
# Some of DeepSeek's templates write no stop token after a single call.
STOPS.append("<｜tool▁call▁end｜>")
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "tide",
            "description": "Tells the time of high tide.",
            "parameters": {
                "type": "object",
                "properties": {"port": {"type": "string", "description": "Where."}},
                "required": ["port"],
            },
        },
    }
]
CALL = {"type": "function", "function": {"name": "tide", "arguments": {"port": "Brest"}}}


def said(role, content, **more):
    return {"role": role, "content": content, **more}


PLAIN = [
    said("user", "Q1?"),
    said("assistant", "A1."),
    said("user", "Q2?"),
    said("assistant", "A2."),
]
WITH_CALL = [
    said("user", "Q1?"),
    said("assistant", "", tool_calls=[CALL]),
    said("tool", "R1", name="tide"),
    said("assistant", "A1."),
    said("user", "Q2?"),
    said("assistant", "A2."),
]


class Model:
    """A folder with a template, and a tokenizer that has a token for each byte and each tag."""

    def __init__(self, folder, template):
        alphabet = sorted(tokenizers.pre_tokenizers.ByteLevel.alphabet())
        core = tokenizers.Tokenizer(
            tokenizers.models.BPE({c: n for n, c in enumerate(alphabet)}, [])
        )
        core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        core.decoder = tokenizers.decoders.ByteLevel()
        core.add_special_tokens(sorted(set(re.findall(TAG, template))))
        self.folder = folder
        self.peer = transformers.PreTrainedTokenizerFast(
            tokenizer_object=core, bos_token="<s>", eos_token="</s>", pad_token="<pad>"
        )
        self.peer.chat_template = template
        self.peer.save_pretrained(folder)

    def load(self, **record):
        """The ids, and each stretch of text that has labels."""
        path = self.folder / "chat.jsonl"
        path.write_text(json.dumps(record))
        source = bw.open(path, tokenizer=self.folder, chat_template=self.folder)
        [batch] = bw.Loader(source, threads=0)
        runs = itertools.groupby(batch["labels"][0].tolist(), lambda label: label != -100)
        learnt = [self.peer.decode(list(ids)).strip() for is_learnt, ids in runs if is_learnt]
        return batch["input_ids"][0].tolist(), learnt

    def peer_ids(self, messages, **more):
        """For each form of the messages that the template shows in full."""
        as_parts = [{**m, "content": [{"type": "text", "text": m["content"]}]} for m in messages]
        found = []
        for form in (messages, as_parts):
            try:
                ids = self.peer.apply_chat_template(form, return_dict=False, **more)
            except Exception:
                continue
            text = self.peer.decode(ids)
            if all(m["content"] in text for m in messages) and ("Brest" in text or not more):
                found.append(ids)
        return found


class FixedDay(datetime):
    @classmethod
    def now(cls):
        return cls(2024, 7, 26)


def faults_of(model, messages, **more):
    wanted = model.peer_ids(messages, **more)
    try:
        ids, learnt = model.load(messages=messages, **more)
    except (ValueError, bw.DataError) as error:
        return [f"refused, though Transformers shows it all: {error}"] if wanted else []
    text, answers = model.peer.decode(ids), [m for m in messages if m["role"] == "assistant"]
    # Some models stop at the tag of the next turn, which the last answer lacks.
    stopped = learnt[:-1] if text.rstrip().endswith("A2.") else learnt
    checks = {
        "other ids": not wanted or ids == wanted[0],
        "not one stretch for each answer": len(learnt) == len(answers),
        "an answer is missing": all(
            (m["content"] or "Brest") in own for m, own in zip(answers, learnt, strict=False)
        ),
        "a question or a result is learnt": not re.search("Q1|Q2|R1", "".join(learnt)),
        "a header is learnt": not re.search(
            r"(?<!/)assistant|Assistant|>model|CHATBOT", "".join(learnt)
        ),
        "no stop token": all(own.endswith(tuple(STOPS)) for own in stopped),
    }
    return [f"{fault}: {learnt}" for fault, holds in checks.items() if not holds]


def test_the_templates_of_trl(tmp_path, monkeypatch):
    monkeypatch.setattr("transformers.utils.chat_template_utils.datetime", FixedDay)
    paths = sorted(Path(os.environ["BATCHWELL_CHAT_TEMPLATES"]).glob("*.jinja"))
    faults = {}
    for path in paths:
        model = Model(tmp_path / path.stem, path.read_text())
        assert model.peer_ids(PLAIN), path.stem
        own = faults_of(model, PLAIN) + faults_of(model, [said("system", "S1."), *PLAIN])
        if own := own + faults_of(model, WITH_CALL, tools=TOOLS):
            faults[path.stem] = own
    assert len(paths) == 220
    assert not faults, json.dumps(faults, indent=1, ensure_ascii=False)
