"""Runs the examples of `fields`, all in this process, and reads what their models were given."""

import functools
import importlib
import inspect
import math
from statistics import mean

import pytest
from support import CHECKOUT

huggingface_hub = pytest.importorskip("huggingface_hub")
torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")


@pytest.fixture(autouse=True)
def surroundings(monkeypatch, tmp_path):
    monkeypatch.syspath_prepend(CHECKOUT / "python" / "examples")
    # It is too late to set HF_ASSETS_CACHE, which was read when the library was imported.
    assets = functools.partial(huggingface_hub.cached_assets_path, assets_dir=tmp_path / "assets")
    monkeypatch.setattr(huggingface_hub, "cached_assets_path", assets)
    # Threads only slow such small models down.
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    torch.manual_seed(0)
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def run(tmp_path):
    return lambda example: importlib.import_module(example).main(tmp_path)


@pytest.fixture
def calls_of(monkeypatch):
    """Gives a list, which fills with the tensors of each call of a class of model, by name."""

    def watch(model):
        forward, calls = model.forward, []

        @functools.wraps(forward)
        def watched(*arguments, **keywords):
            given = {**inspect.signature(forward).bind(*arguments).arguments, **keywords}
            calls.append({name: own.clone() for name, own in given.items() if torch.is_tensor(own)})
            return forward(*arguments, **keywords)

        monkeypatch.setattr(model, "forward", watched)
        return calls

    return watch


@pytest.fixture
def tokenizer():
    return importlib.import_module("toy_data").tokenizer()


def texts(tokenizer, rows):
    return [tokenizer.decode([own for own in row if own != -100]) for row in rows.tolist()]


def assert_falling(losses):
    assert all(map(math.isfinite, losses)), losses
    assert mean(losses[-3:]) < 0.9 * mean(losses[:3]), losses


def assert_padding_is_masked(calls):
    assert all(torch.equal(own["attention_mask"] == 0, own["input_ids"] == 0) for own in calls)
    assert any(0 in own["attention_mask"] for own in calls)


def test_preferences(run, calls_of, tokenizer, tmp_path):
    calls = calls_of(transformers.LlamaForCausalLM)
    losses = run("preferences")
    assert losses[0] == pytest.approx(math.log(2)), "the model begins as its reference"
    assert_falling(losses)
    assert_padding_is_masked(calls)

    loader = importlib.import_module("preferences").load(tmp_path / "preferences.jsonl", tokenizer)
    batch = next(iter(loader))
    colours = [text.split()[5] for text in texts(tokenizer, batch["rejected_input_ids"])]
    assert texts(tokenizer, batch["chosen_labels"]) == [f"it is {own} <end>" for own in colours]
    assert texts(tokenizer, batch["rejected_labels"]) == ["i do not know <end>"] * 16


def test_translation(run, calls_of, tokenizer):
    calls = calls_of(transformers.T5ForConditionalGeneration)
    assert_falling(run("translation"))
    assert_padding_is_masked(calls)
    assert set(calls[0]) == {"input_ids", "attention_mask", "labels"}
    seen = [
        (tokenizer.decode(english, skip_special_tokens=True), german)
        for own in calls
        for english, german in zip(own["input_ids"], texts(tokenizer, own["labels"]), strict=True)
    ]
    pairs = [own["translation"] for own in importlib.import_module("toy_data").translations()]
    assert sorted(seen) == sorted((own["en"], f"<start> {own['de']} <end>") for own in pairs)


def test_retrieval(run, calls_of, tokenizer):
    calls = calls_of(transformers.BertModel)
    assert_falling(run("retrieval"))
    assert_padding_is_masked(calls)
    three = [
        tokenizer.batch_decode(own["input_ids"], skip_special_tokens=True) for own in calls[:3]
    ]
    for query, positive, negative in zip(*three, strict=True):
        _, colour, thing = query.split(" ", 2)
        assert (positive, negative) == (f"the {thing} is {colour}", f"the {thing} is not {colour}")


def test_multi_crop(run, calls_of):
    calls = calls_of(transformers.ViTForImageClassification)
    losses = run("multi_crop")
    # DINO's loss need not fall at first, since its targets move.
    assert len(losses) == 4 and all(map(math.isfinite, losses))
    taught, large, small = (own["pixel_values"] for own in calls[:3])
    assert torch.equal(taught, large)
    assert (large.shape, small.shape) == ((4 * 2, 3, 224, 224), (4 * 8, 3, 96, 96))
    for views in (large, small):
        assert len({view.numpy().tobytes() for view in views}) == len(views)


def test_captions(run, calls_of, tokenizer):
    calls = calls_of(transformers.CLIPModel)
    assert_falling(run("captions"))
    assert_padding_is_masked(calls)
    shapes = {own["pixel_values"].shape for own in calls}
    assert shapes == {(8, 3, 24, 40), (8, 3, 32, 32), (8, 3, 40, 24)}
    for own in calls:
        is_blue = own["pixel_values"][:, 2, 16, 16] > 0
        assert is_blue.tolist() == ["blue" in text for text in texts(tokenizer, own["input_ids"])]


def test_picture_chats(run, calls_of, tokenizer):
    calls = calls_of(transformers.LlavaForConditionalGeneration)
    assert_falling(run("picture_chats"))
    assert_padding_is_masked(calls)
    for own in calls:
        assert own["pixel_values"].shape == (8, 3, 32, 32)
        assert [text.count("<image>") for text in texts(tokenizer, own["input_ids"])] == [16] * 8
        learnt = texts(tokenizer, own["labels"])
        assert all(text.startswith("<user> what") and text.endswith("<end>") for text in learnt)
        is_blue = own["pixel_values"][:, 2, 16, 16] > 0
        assert is_blue.tolist() == ["blue" in text for text in learnt]


def test_three_trainers(run, calls_of, tokenizer):
    pictures = calls_of(transformers.ViTForImageClassification)
    pairs = calls_of(transformers.BertForSequenceClassification)
    masked = calls_of(transformers.BertForMaskedLM)
    for losses in run("three_trainers"):
        assert_falling(losses)

    assert {own["pixel_values"].shape for own in pictures} == {(16, 3, 32, 32)}
    assert {label for own in pictures for label in own["labels"].tolist()} == {0, 1, 2, 3}

    assert_padding_is_masked(pairs)
    for own in pairs:
        follows = ["not" not in text for text in texts(tokenizer, own["input_ids"])]
        assert own["labels"].tolist() == follows
        is_end = own["input_ids"] == tokenizer.eos_token_id
        is_second = is_end.cumsum(1) - is_end.int() == 1
        assert torch.equal(own["token_type_ids"].bool(), is_second)

    hidden = torch.cat(
        [own["labels"][own["input_ids"] == tokenizer.mask_token_id] for own in masked]
    )
    assert len(hidden) > 0 and not {-100, *tokenizer.all_special_ids} & set(hidden.tolist())


def test_recommender(run, calls_of):
    calls = calls_of(torch.nn.EmbeddingBag)
    assert_falling(run("recommender"))
    histories = [row for own in calls for row in own["input"].tolist()]
    items, padding = range(16), 17
    assert {own for row in histories for own in row} == {*items, padding}
    assert {len(row) - row.count(padding) for row in histories} == {1, 2, 3, 4, 5, 6}


def test_actions(run, calls_of):
    calls = calls_of(transformers.VideoMAEForVideoClassification)
    assert all(map(math.isfinite, run("actions")))
    clips, labels = (torch.cat([own[name] for own in calls]) for name in ("pixel_values", "labels"))
    assert clips.shape == (96, 4, 3, 32, 32)
    moves = (clips[:, -1] - clips[:, 0]).abs().mean((1, 2, 3)) > 0.02
    assert torch.equal(moves, labels == 0)


@pytest.mark.parametrize("example", ["robot_policy", "forecasting"])
def test_examples_with_windows(run, example):
    assert_falling(run(example))
