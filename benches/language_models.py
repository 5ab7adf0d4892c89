#!/usr/bin/env python3
"""Holds npusim's language models against `transformers` and the `gguf` package.

Each family is tried at its default sizes and in variants, as a configuration and as a GGUF header. Its parameters must
equal those of the model that `transformers` builds. Small ones are also exported to ONNX with their past, and must then
give the figures of their configuration.

    pip install torch transformers onnxscript gguf
    benches/language_models.py [target/release/npusim]
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import gguf  # type: ignore[import-not-found, unused-ignore]
import torch  # type: ignore[import-not-found, unused-ignore]
from transformers import AutoConfig, AutoModelForCausalLM, DynamicCache  # type: ignore[import-not-found, unused-ignore]

Settings = dict[str, Any]

FAMILIES = ["llama", "mistral", "mixtral", "qwen2", "qwen3", "qwen3_moe", "phi3", "gemma2", "gemma3_text", "gpt2"]
SMALL: Settings = {
    "vocab_size": 4096,
    "hidden_size": 256,
    "num_hidden_layers": 2,
    "num_attention_heads": 8,
    "max_position_embeddings": 4096,
    "pad_token_id": 0,
    "bos_token_id": 1,
    "eos_token_id": 2,
}
GATED: Settings = {"intermediate_size": 768, "num_key_value_heads": 2}
VARIANTS: list[tuple[str, Settings]] = [
    ("llama", {"attention_bias": True, "mlp_bias": True, "head_dim": 48, "tie_word_embeddings": True}),
    ("qwen3", {"attention_bias": True, "tie_word_embeddings": True}),
    ("qwen3_moe", {"decoder_sparse_step": 2, "mlp_only_layers": [1], "head_dim": 128}),
    ("mixtral", {"num_local_experts": 5, "head_dim": 64}),
    ("phi3", {"num_key_value_heads": 8, "partial_rotary_factor": 0.75, "tie_word_embeddings": True}),
    ("gemma3_text", {"attention_bias": True, "tie_word_embeddings": False}),
    ("gpt2", {"n_inner": 1000, "tie_word_embeddings": False}),
]
GGUF_NAMES = {"mistral": "llama", "mixtral": "llama", "qwen3_moe": "qwen3moe", "gemma3_text": "gemma3"}
# Their routing is no static graph.
NOT_EXPORTED = ["mixtral", "qwen3_moe"]
TOLERANCE = 0.05


def npusim(*arguments: object) -> Any:
    binary = sys.argv[1] if sys.argv[1:] else "target/release/npusim"
    command = [binary, *map(str, arguments), "--format", "json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def write_gguf(path: Path, family: str, config: Any, model: Any) -> None:
    """Only the header, with llama.cpp's own names for the keys and the tensors."""
    name = GGUF_NAMES.get(family, family)
    architecture = next(key for key, known in gguf.MODEL_ARCH_NAMES.items() if known == name)
    writer = gguf.GGUFWriter(path, name)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    optional = {
        "intermediate_size": writer.add_feed_forward_length,
        "num_key_value_heads": writer.add_head_count_kv,
        "head_dim": writer.add_key_length,
        "num_experts": writer.add_expert_count,
        "num_experts_per_tok": writer.add_expert_used_count,
        "moe_intermediate_size": writer.add_expert_feed_forward_length,
    }
    for key, add in optional.items():
        if value := getattr(config, key, None):
            add(value)
    writer.add_token_list(["a", "b"])
    names = gguf.get_tensor_name_map(architecture, config.num_hidden_layers)
    for place, (own, tensor) in enumerate(model.named_parameters()):
        known = names.get_name(own, try_suffixes=(".weight", ".bias")) or f"other.{place}"
        writer.add_tensor_info(known, tuple(tensor.shape), torch.zeros(1).numpy().dtype, 4 * tensor.numel())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    writer.close()


class WithPast(torch.nn.Module):  # type: ignore[misc, unused-ignore]
    def __init__(self, model: Any) -> None:
        super().__init__()
        self.model = model

    def forward(self, ids: Any, mask: Any, positions: Any, past: list[Any]) -> tuple[Any, ...]:
        cache = DynamicCache()
        for layer in range(len(past) // 2):
            cache.update(past[2 * layer], past[2 * layer + 1], layer)
        result = self.model(input_ids=ids, attention_mask=mask, position_ids=positions, past_key_values=cache)
        return (result.logits, *(part for layer in cache.layers for part in (layer.keys, layer.values)))


def export(path: Path, config: Any, opset: int) -> None:
    heads = getattr(config, "num_key_value_heads", config.num_attention_heads)
    width = getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
    past = [torch.zeros(2, heads, 5, width) for _ in range(2 * config.num_hidden_layers)]
    ids, mask, positions = (torch.ones(2, length, dtype=torch.long) for length in (3, 8, 3))
    open_size = torch.export.Dim.DYNAMIC
    torch.onnx.export(
        WithPast(AutoModelForCausalLM.from_config(config)).eval(),
        (ids, mask, positions, past),
        path,
        opset_version=opset,
        input_names=["input_ids", "attention_mask", "position_ids", *(f"past.{place}" for place in range(len(past)))],
        dynamic_shapes=(*[{0: open_size, 1: open_size}] * 3, [{0: open_size, 2: open_size}] * len(past)),
        verbose=False,
    )


def counts_agree(folder: Path, family: str, settings: Settings, with_gguf: bool) -> bool:
    config = AutoConfig.for_model(family, **settings)
    with torch.device("meta"):
        model = AutoModelForCausalLM.from_config(config)
    config.save_pretrained(folder)
    (folder / "brief.json").write_text(json.dumps({"model_type": family, **settings}))
    files = [folder, folder / "brief.json"]
    if with_gguf:
        files.append(folder / "model.gguf")
        write_gguf(files[-1], family, config, model)
    ours, theirs = [npusim("inspect", file)["parameters"] for file in files], model.num_parameters()
    print(f"{family} {settings}: {theirs} parameters; npusim counts {ours}")
    return all(count == theirs for count in ours)


def export_agrees(folder: Path, family: str, opset: int) -> bool:
    config = AutoConfig.for_model(family, **SMALL, **({} if family == "gpt2" else GATED))
    config.save_pretrained(folder)
    export(folder / "model.onnx", config, opset)
    ratios = []
    for profile in ("amd-stx-tuned", "systolic"):
        options = ("--profile", profile, "--dtype", "bf16", "--weight-dtype", "q4_0", "--prompt-tokens", 2048)
        exported, own = (npusim("run", file, *options)["summary"]["llm"] for file in (folder / "model.onnx", folder))
        ratios += [exported[key] / own[key] for key in ("first_token_ms", "decode_tokens_per_s", "kv_cache_bytes")]
    worst = max(abs(ratio - 1) for ratio in ratios)
    print(f"{family} as ONNX of opset {opset}: at most {worst:.1%} from its configuration")
    return bool(worst <= TOLERANCE)


def main() -> int:
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        results = [counts_agree(folder, family, {}, with_gguf=True) for family in FAMILIES]
        results += [counts_agree(folder, family, settings, with_gguf=False) for family, settings in VARIANTS]
        results += [export_agrees(folder, family, 18) for family in FAMILIES if family not in NOT_EXPORTED]
        # From opset 23, attention, rotation and the RMS norm are single operators.
        results += [export_agrees(folder, family, 23) for family in ("llama", "qwen3")]
    print(f"{sum(results)} of {len(results)} agree")
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
