"""Saves a model's tokenizer with some tokens added, and prints its ids for a JSON list of texts.

Usage: odd_text_ids.py MODEL TEXTS.json SAVED.json [TOKEN...]
"""

import json
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

model, texts, saved, *added = sys.argv[1:]
tokenizer = Tokenizer.from_file(hf_hub_download(model, "tokenizer.json"))
tokenizer.add_tokens(added)
tokenizer.no_padding()
tokenizer.no_truncation()
tokenizer.save(saved)
encodings = tokenizer.encode_batch(json.loads(Path(texts).read_text("utf-8")))
json.dump([encoding.ids for encoding in encodings], sys.stdout)
