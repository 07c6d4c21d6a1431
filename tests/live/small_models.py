"""Models in folders, small enough to train on a CPU."""

import json
from pathlib import Path

import torch
import transformers
from huggingface_hub import snapshot_download

from tests.live.conftest import TransformersServe

# Gemma 4's turns and placeholders. Its own template comes with its weights.
TEMPLATE = (
    "{{ bos_token }}{% for message in messages %}<|turn>{{ message.role }}\n"
    "{% for part in message.content %}"
    "{{ part.text if part.type == 'text' else '<|' + part.type + '|>' }}"
    "{% endfor %}<turn|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|turn>assistant\n{% endif %}"
)


def _downloaded(name):
    return Path(snapshot_download(name, allow_patterns=["*.json", "*.txt", "*.safetensors"]))


def smolvlm_at(side, parent):
    """SmolVLM2's own weights, set to take a picture as one tile of that many pixels a side."""
    (folder := parent / "SmolVLM2-256M").mkdir()
    edge = {"longest_edge": side}
    changes = {
        "processor_config.json": {"image_seq_len": (side // 64) ** 2},
        "preprocessor_config.json": {"do_image_splitting": False, "size": edge}
        | {
            "max_image_size": edge,
            "video_sampling": {"video_size": edge, "fps": 1, "max_frames": 64},
        },
    }
    for file in _downloaded(TransformersServe.VISION).glob("*.*"):
        if file.name in changes:
            changed = json.loads(file.read_text()) | changes[file.name]
            (folder / file.name).write_text(json.dumps(changed))
        else:
            (folder / file.name).symlink_to(file.resolve())
    return folder


def random_gemma(parent):
    """Gemma 4's real classes, with both towers, a few thousand random weights a layer, and
    another model's vocabulary."""
    tokens = {"image_token": "<|image|>", "boi_token": "<|image>", "eoi_token": "<image|>"}
    tokens |= {"audio_token": "<|audio|>", "boa_token": "<|audio>", "eoa_token": "<audio|>"}
    tokens |= {"sot_token": "<|turn>", "eot_token": "<turn|>"}
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        _downloaded(TransformersServe.TEXT), extra_special_tokens=tokens
    )
    processor = transformers.Gemma4Processor(
        transformers.Gemma4AudioFeatureExtractor(),
        transformers.Gemma4ImageProcessor(max_soft_tokens=70),
        tokenizer,
        transformers.Gemma4VideoProcessor(),
        chat_template=TEMPLATE,
    )
    small = {"hidden_size": 16, "num_attention_heads": 2, "num_hidden_layers": 1}
    heads = {"num_key_value_heads": 2, "head_dim": 8, "intermediate_size": 32}
    vocabulary = dict.fromkeys(("vocab_size", "vocab_size_per_layer_input"), len(tokenizer))
    config = transformers.Gemma4Config(
        text_config=small
        | heads
        | vocabulary
        | {"num_hidden_layers": 2, "hidden_size_per_layer_input": 4},
        vision_config=small | heads,
        audio_config=small | {"output_proj_dims": 16, "subsampling_conv_channels": [128, 4]},
        video_token_id=processor.video_token_id,
        **{
            f"{kind}_token_id": getattr(tokenizer, f"{kind}_token_id")
            for kind in ("image", "audio")
        },
    )
    torch.manual_seed(0)
    transformers.Gemma4ForConditionalGeneration(config).save_pretrained(folder := parent / "gemma")
    processor.save_pretrained(folder)
    return folder
