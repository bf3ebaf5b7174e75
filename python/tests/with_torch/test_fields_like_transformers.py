"""Texts and chats have exactly the ids, masks and labels that Transformers gives them."""

import pickle
import types

import batchwell as bw
import numpy as np
import pytest
from records import ROWS, as_lists, records, write

tokenizers = pytest.importorskip("tokenizers")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
from batchwell.transformers import TrainerMixin  # noqa: E402

TEXTS = ["the tide is high", "why?", " a café,\nand the sea ", "the sea is the sea is the sea"]
CHAT_ML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
pytestmark = pytest.mark.filterwarnings("ignore:.*were cut")


def tokenizer_with(single="$A", pair="$A $B", **settings):
    """It merges bytes, and frames texts as the two patterns say."""
    special = ["<unk>", "<pad>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
    core = tokenizers.Tokenizer(tokenizers.models.BPE())
    core.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=280, special_tokens=special, initial_alphabet=alphabet, show_progress=False
    )
    core.train_from_iterator(TEXTS, trainer)
    core.post_processor = tokenizers.processors.TemplateProcessing(
        single, pair, [("<s>", 2), ("</s>", 3)]
    )
    settings = {"pad_token": "<pad>", "eos_token": "</s>", **settings}
    return transformers.PreTrainedTokenizerFast(tokenizer_object=core, **settings)


def like_bert(**settings):
    return tokenizer_with("<s> $A </s>", "<s> $A </s> $B:1 </s>:1", **settings)


def for_chats(**settings):
    return tokenizer_with("<s> $A", eos_token="<|im_end|>", chat_template=CHAT_ML, **settings)


@pytest.fixture
def load(tmp_path):
    def whole_batch(columns, **fields):
        rows = [dict(zip(columns, own, strict=True)) for own in zip(*columns.values(), strict=True)]
        [batch] = bw.Loader(bw.open(write(tmp_path / "a.jsonl", rows), fields=fields))
        return as_lists(batch)

    return whole_batch


def said(role, content):
    return {"role": role, "content": content}


def padded(rows, value):
    return [row + [value] * (max(map(len, rows)) - len(row)) for row in rows]


def as_trl_does(tokenizer, prompts, answers):
    """The ids of the whole, and labels on those that follow the prompt's."""
    ids, labels = [], []
    for prompt, answer in zip(prompts, answers, strict=True):
        start = tokenizer.apply_chat_template(prompt, add_generation_prompt=True, return_dict=False)
        ids.append(tokenizer.apply_chat_template(prompt + answer, return_dict=False))
        # The line break after the stop token is the template's, and the model never says it.
        labels.append([-100] * len(start) + ids[-1][len(start) : -1] + [-100])
    return {
        "input_ids": padded(ids, tokenizer.pad_token_id),
        "attention_mask": padded([[1] * len(own) for own in ids], 0),
        "labels": padded(labels, -100),
    }


@pytest.mark.parametrize("form", ["texts", "messages", "whole chats"])
def test_preference_pairs(load, form):
    tokenizer = for_chats()
    texts = {"prompt": TEXTS, "chosen": TEXTS[::-1], "rejected": TEXTS[1:] + TEXTS[:1]}
    history = [] if form == "texts" else [said("user", "hi"), said("assistant", "not learnt")]
    chats = {"prompt": [[*history, said("user", own)] for own in TEXTS]}
    sides = ["chosen", "rejected"]
    chats.update({side: [[said("assistant", own)] for own in texts[side]] for side in sides})
    columns = texts if form == "texts" else dict(chats)
    # As in UltraFeedback, where each side repeats the prompt.
    for side in sides if form == "whole chats" else ():
        columns[side] = [
            one + other for one, other in zip(chats["prompt"], chats[side], strict=True)
        ]
    fields = {f"{side}_input_ids": bw.Chat(side, tokenizer, prompt="prompt") for side in sides}
    assert load(columns, **fields) == {
        f"{side}_{name}": values
        for side in sides
        for name, values in as_trl_does(tokenizer, chats["prompt"], chats[side]).items()
    }


@pytest.mark.parametrize("as_messages", [False, True])
def test_prompts_to_sample_from(load, as_messages):
    tokenizer, chats = for_chats(padding_side="left"), [[said("user", own)] for own in TEXTS]
    wanted = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True)
    for keys in ({"key": "prompt"}, {"prompt": "prompt"}):
        field = bw.Chat(tokenizer=tokenizer, add_generation_prompt=True, **keys)
        assert load({"prompt": chats if as_messages else TEXTS}, input_ids=field) == dict(wanted)


def test_translation(load):
    tokenizer, targets = tokenizer_with("$A </s>"), TEXTS[::-1]
    samples = [
        tokenizer(text, text_target=target, max_length=9, truncation=True)
        for text, target in zip(TEXTS, targets, strict=True)
    ]
    batch = load(
        {"translation": [{"en": en, "fr": fr} for en, fr in zip(TEXTS, targets, strict=True)]},
        input_ids=bw.Text("translation.en", tokenizer, max_length=9),
        labels=bw.Text("translation.fr", tokenizer, max_length=9, pad_id=-100, mask=False),
    )
    assert batch == as_lists(transformers.DataCollatorForSeq2Seq(tokenizer)(samples))


@pytest.mark.parametrize("side", ["left", "right"])
def test_retrieval(load, side):
    tokenizer = like_bert(padding_side=side, truncation_side=side)
    columns = {"query": TEXTS[:2], "positive": TEXTS[2:], "negative": ["", TEXTS[0]]}
    fields = {f"{key}_input_ids": bw.Text(key, tokenizer, max_length=8) for key in columns}
    assert load(columns, **fields) == {
        f"{key}_{name}": values
        for key, texts in columns.items()
        for name, values in tokenizer(texts, padding=True, truncation=True, max_length=8).items()
    }


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ({}, {"padding": True}),
        ({"pad_multiple": 8}, {"padding": True, "pad_to_multiple_of": 8}),
        ({"max_length": 12}, {"padding": True, "truncation": True, "max_length": 12}),
        ({"pad_to": 64}, {"padding": "max_length", "max_length": 64}),
        ({"special_tokens": False}, {"padding": True, "add_special_tokens": False}),
    ],
)
def test_a_pair_of_sentences(load, ours, theirs):
    tokenizer = like_bert(model_input_names=["input_ids", "token_type_ids", "attention_mask"])
    batch = load({"a": TEXTS, "b": TEXTS[::-1]}, input_ids=bw.Text(("a", "b"), tokenizer, **ours))
    assert batch == dict(tokenizer(TEXTS, TEXTS[::-1], **theirs))


def test_what_was_changed_in_a_tokenizer_counts(load):
    tokenizer, texts = like_bert(), ["the <new> tide", "brandnew"]
    before = load({"text": texts}, input_ids=bw.Text("text", tokenizer))
    tokenizer.add_tokens(["brandnew"])
    tokenizer.add_special_tokens({"pad_token": "<fill>", "extra_special_tokens": ["<new>"]})
    tokenizer.padding_side = "left"
    after = load({"text": texts}, input_ids=bw.Text("text", tokenizer))
    assert before != after == dict(tokenizer(texts, padding=True))


def test_an_earlier_call_of_a_tokenizer_cuts_and_pads_nothing(load):
    tokenizer = like_bert()
    tokenizer(TEXTS, truncation=True, max_length=4, padding="max_length")
    batch = load({"text": TEXTS}, input_ids=bw.Text("text", tokenizer))
    assert batch == dict(tokenizer(TEXTS, padding=True))


def test_a_source_keeps_the_tokenizer_as_it_was_at_opening(tmp_path):
    tokenizer, path = like_bert(), write(tmp_path / "a.jsonl", records(4))
    source = bw.open(path, fields={"input_ids": bw.Text("text", tokenizer)})
    loader = bw.Loader(source, 2)
    batches = iter(loader)
    next(batches)
    tokenizer.add_tokens(["w2"])
    tokenizer(TEXTS, truncation=True, max_length=4)
    state, wanted = loader.state_dict(), as_lists(next(batches))
    for copy in (pickle.loads(pickle.dumps(source)), bw.from_spec(source.spec)):
        later = bw.Loader(copy, 2)
        later.load_state_dict(state)
        assert as_lists(list(later)) == [wanted]


def test_a_tokenizer_goes_with_guessing_too(tmp_path):
    tokenizer, chat = for_chats(), [said("user", "why?"), said("assistant", "the tide")]
    path = write(tmp_path / "a.jsonl", [{"messages": chat}])
    source = bw.open(path, tokenizer=tokenizer, chat_template=tokenizer)
    assert source[0]["input_ids"].tolist() == tokenizer.apply_chat_template(chat, return_dict=False)
    tokenizer.padding_side = "left"
    with pytest.warns(bw.Note, match="on the left"):
        bw.open(path, tokenizer=tokenizer, chat_template=tokenizer)


def test_a_processor_brings_its_own_template(load):
    tokenizer, chat = for_chats(), [said("user", "why?"), said("assistant", "the tide")]
    processor = types.SimpleNamespace(tokenizer=tokenizer, chat_template="the sea" + CHAT_ML)
    wanted = tokenizer.apply_chat_template(chat, chat_template=processor.chat_template)
    batch = load({"messages": [chat]}, input_ids=bw.Chat(tokenizer=processor))
    assert batch["input_ids"] == [wanted["input_ids"]]


def test_a_tokenizer_without_a_template_makes_no_chats(load):
    with pytest.raises(ValueError, match="template"):
        load({"messages": [[said("user", "why?")]]}, input_ids=bw.Chat(tokenizer=like_bert()))


class Recorder(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.weight, self.seen = torch.nn.Parameter(torch.ones(())), []

    def forward(self, twice, labels):
        self.seen += zip(labels.tolist(), twice.tolist(), strict=True)
        return {"loss": (self.weight * twice).mean()}


class OurTrainer(TrainerMixin, transformers.Trainer):
    pass


@pytest.mark.parametrize("access", ["dataset", "stream"])
def test_a_trainer_takes_a_mapped_source(tmp_path, access):
    def step(sample):
        return {"label": np.int64(sample["n"]), "twice": [int(sample["n"])] * 2, "unused": "text"}

    path, model = write(tmp_path / "a.jsonl", records()), Recorder()
    source = bw.open(path, fields={"n": bw.Value()}, access=access).map(step)
    arguments = transformers.TrainingArguments(
        tmp_path, max_steps=ROWS // 8, use_cpu=True, save_strategy="no", disable_tqdm=True
    )
    OurTrainer(model, arguments, train_dataset=source).train()
    assert sorted(model.seen) == [(n, [n, n]) for n in range(ROWS)]
    assert type(model.seen[0][0]) is int
