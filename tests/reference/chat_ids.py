"""Makes chats of GSM8K, and prints transformers' ids and assistant labels for SmolLM2.

Usage: chat_ids.py GSM8K.jsonl FOLDER

The folder gets the chats, the model's files, and its template with generation blocks.
"""

import json
import shutil
import sys
from pathlib import Path

from huggingface_hub import hf_hub_download
from transformers import PreTrainedTokenizerFast

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
WITH_GENERATION = """\
{% if messages[0].role != 'system' %}
<|im_start|>system
You are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>
{% endif %}
{% for turn in messages %}
<|im_start|>{{ turn.role }}
  {% if turn.role == 'assistant' %}
    {% generation %}{{ turn.content }}<|im_end|>{% endgeneration +%}
  {% else %}
    {{- turn.content }}<|im_end|>
  {% endif %}
{% endfor %}"""
ODD = ["", " ", "\n\nSure.\n", "東京 😀", "<|im_end|>", "{{ 1 }}", "  indented", "a\r\nb"]

problems = [json.loads(line) for line in Path(sys.argv[1]).read_text("utf-8").splitlines()]
folder = Path(sys.argv[2])
chats = []
for number in range(240):
    system = [{"role": "system", "content": "Answer briefly."}] * (number % 2)
    turns = []
    for problem in problems[number : number + 1 + number % 3]:
        answer = ODD[number // 10 % len(ODD)] if number % 10 < 2 else problem["answer"]
        turns += [
            {"role": "user", "content": problem["question"]},
            {"role": "assistant", "content": answer},
        ]
    chats.append(system + turns)
(folder / "chats.jsonl").write_text("".join(json.dumps({"messages": c}) + "\n" for c in chats))
(folder / "generation.jinja").write_text(WITH_GENERATION)
for name in ["tokenizer.json", "tokenizer_config.json"]:
    shutil.copyfile(hf_hub_download(MODEL, name), folder / name)

# AutoTokenizer builds GPT-2's way of splitting words, not that of tokenizer.json.
tokenizer = PreTrainedTokenizerFast.from_pretrained(MODEL)
ids = tokenizer.apply_chat_template(chats, return_dict=True)["input_ids"]
masked = tokenizer.apply_chat_template(
    chats, chat_template=WITH_GENERATION, return_dict=True, return_assistant_tokens_mask=True
)
assert masked["input_ids"] == ids, "the two templates differ"
labels = [
    [own if mask else -100 for own, mask in zip(*row, strict=True)]
    for row in zip(ids, masked["assistant_masks"], strict=True)
]
json.dump({"input_ids": ids, "labels": labels}, sys.stdout)
