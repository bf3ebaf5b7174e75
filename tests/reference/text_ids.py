"""Prints a model's tokenizer.json and what Python's `tokenizers` makes of the texts, as JSON.

Usage: text_ids.py MODEL FOLDER, where the folder holds tinyshakespeare.txt and gsm8k-test.jsonl.
"""

import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

model, folder = sys.argv[1], Path(sys.argv[2])
path = hf_hub_download(model, "tokenizer.json")
tokenizer = Tokenizer.from_file(path)
tokenizer.no_padding()


def lines(name):
    return [line for line in (folder / name).read_text("utf-8").split("\n") if line.strip()]


def encode(texts, max_length, strategy="longest_first", direction="right"):
    tokenizer.enable_truncation(max_length, strategy=strategy, direction=direction)
    encodings = tokenizer.encode_batch(texts)
    return {
        "input_ids": [e.ids for e in encodings],
        "attention_mask": [e.attention_mask for e in encodings],
        "token_type_ids": [e.type_ids for e in encodings],
    }


problems = [json.loads(line) for line in lines("gsm8k-test.jsonl")]
pairs = [(problem["question"], problem["answer"]) for problem in problems]
result = {
    "tokenizer": path,
    "plays": encode(lines("tinyshakespeare.txt"), 16),
    "questions": encode([question for question, _ in pairs], 128),
    "pairs": encode(pairs, 128),
    "pairs_cut_left": encode(pairs, 97, "longest_first", "left"),
    "pairs_cut_second": encode(pairs, 256, "only_second"),
}
json.dump(result, sys.stdout)
