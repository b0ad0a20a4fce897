"""A randomly initialised model of the real Qwen3.5 architecture, small enough for a test.

python tests/training/tiny_qwen.py FOLDER
"""

import json
import sys
from pathlib import Path

PAIRS = Path(__file__).parents[2] / "models/pairs/blunt.jsonl"
CONTROL = ["<|vision_start|>", "<|vision_end|>", "<|image_pad|>", "<|video_pad|>", "<|endoftext|>"]


def write_tiny_qwen(folder):
    import torch
    import transformers

    rows = map(json.loads, PAIRS.read_bytes().splitlines())
    texts = [row[side] for row in rows for side in ("injection", "lookalike")]
    tokenizer = transformers.Qwen3_5Tokenizer().train_new_from_iterator(
        texts, 2000, new_special_tokens=CONTROL, show_progress=False
    )
    start, end, image, video = tokenizer.convert_tokens_to_ids(CONTROL[:4])
    rope = {"rope_type": "default", "rope_theta": 1e7, "partial_rotary_factor": 0.5}
    config = transformers.Qwen3_5Config(
        tie_word_embeddings=True,
        text_config={
            "vocab_size": len(tokenizer),
            "hidden_size": 48,
            "intermediate_size": 96,
            "num_hidden_layers": 2,
            "layer_types": ["linear_attention", "full_attention"],
            "num_attention_heads": 4,
            "num_key_value_heads": 2,
            "head_dim": 32,
            "linear_num_key_heads": 2,
            "linear_num_value_heads": 4,
            "linear_key_head_dim": 16,
            "linear_value_head_dim": 16,
            "rope_parameters": rope | {"mrope_section": [3, 3, 2], "mrope_interleaved": True},
        },
        vision_config={
            "depth": 2,
            "hidden_size": 32,
            "intermediate_size": 64,
            "num_heads": 2,
            "out_hidden_size": 48,
            "num_position_embeddings": 36,
        },
        vision_start_token_id=start,
        vision_end_token_id=end,
        image_token_id=image,
        video_token_id=video,
    )
    torch.manual_seed(0)
    model = transformers.Qwen3_5ForConditionalGeneration(config)
    # Training leaves these frozen, and at their usual size the layers would drown them out.
    torch.nn.init.normal_(model.get_input_embeddings().weight)
    model.save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    processor = transformers.Qwen2VLImageProcessorPil(
        patch_size=16, image_mean=[0.5] * 3, image_std=[0.5] * 3
    )
    processor.save_pretrained(folder)
    return folder


if __name__ == "__main__":
    write_tiny_qwen(sys.argv[1])
