"""A model's files mean to catlass-infer what they mean to transformers."""

import json

import numpy as np
import pytest
from safetensors.numpy import save_file
from small_models import EXPERTS, SMALL, assert_runs_as, random_network, save

ABSENT = object()
EMBEDDING, HEAD = "model.embed_tokens.weight", "lm_head.weight"
FAMILIES = {
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2, "rope_theta": 1e6},
    "qwen2_moe": {"shared_expert_intermediate_size": 56, **EXPERTS},
    "qwen3": {"head_dim": 16},
    "qwen3_moe": EXPERTS,
}
YARN = {"rope_type": "yarn", "factor": 8, "original_max_position_embeddings": 256}
WINDOW = {"use_sliding_window": True, "sliding_window": 5}
FULL, SLIDING = "full_attention", "sliding_attention"


def config_of(family, keys=()):
    config = {"model_type": family, **SMALL, **FAMILIES.get(family, {}), **dict(keys)}
    return {key: value for key, value in config.items() if value is not ABSENT}


def yarn(written, **meant):
    return "llama", {"rope_scaling": YARN | written}, {"rope_scaling": YARN, **meant}


def windows(*blocks):
    return {"windows": dict.fromkeys(blocks, 5)}


def stretched(**scaling):
    keys = {"max_position_embeddings": 12, "rope_scaling": {"factor": 4, **scaling}}
    return "llama", keys, keys


# A family, the keys as written, and what they mean.
SPELLINGS = {
    "mixtral's defaults": (
        "mixtral",
        dict.fromkeys([*FAMILIES["mixtral"], "rms_norm_eps"], ABSENT),
        {"num_local_experts": 8},
    ),
    "mistral's heads of keys": (
        "mistral",
        {"num_attention_heads": 24, "num_key_value_heads": ABSENT},
        {"num_attention_heads": 24, "num_key_value_heads": 8},
    ),
    "null heads of keys": ("qwen2", {"num_key_value_heads": None}, {"num_key_value_heads": 6}),
    "qwen3's width of heads": ("qwen3", {"head_dim": ABSENT}, {"head_dim": 128}),
    "qwen3_moe as version 5 saves it": (
        "qwen3_moe",
        {"num_experts": ABSENT, "num_local_experts": 5},
        {},
    ),
    "no experts": ("qwen3_moe", {"num_experts": 0}, {"num_experts_per_tok": ABSENT}),
    "sparse steps": ("qwen2_moe", {"decoder_sparse_step": 2}, {"mlp_only_layers": [0, 2]}),
    "keys of other families": (
        "qwen2",
        {"attention_bias": True, "mlp_bias": True, "qkv_bias": False},
        {},
    ),
    "an empty rope_scaling": (
        "llama",
        {"rope_scaling": {}, "rope_parameters": {**YARN, "rope_theta": 500}},
        {"rope_scaling": YARN, "rope_theta": 500},
    ),
    "both mscales": yarn(
        {"mscale": 2, "mscale_all_dim": 0.5},
        amplitude=(1 + 0.2 * np.log(8)) / (1 + 0.05 * np.log(8)),
    ),
    "one mscale, and betas of 0": yarn({"mscale": 2, "beta_fast": 0, "beta_slow": 0}),
    "attention_factor": yarn(
        {"mscale": 2, "mscale_all_dim": 1, "attention_factor": 0.7}, amplitude=0.7
    ),
    "no truncation": yarn({"truncate": False}, is_rounded=False),
    "a null factor": yarn({"factor": None}),
    "the original context outside": (
        "llama",
        {"rope_scaling": {"type": "yarn", "factor": 8}, "original_max_position_embeddings": 256},
        {"rope_scaling": YARN},
    ),
    "yarn's context": stretched(rope_type="yarn", original_max_position_embeddings=10),
    "linear context": stretched(rope_type="linear"),
    "dynamic context": stretched(rope_type="dynamic"),
    "no window for llama": ("llama", WINDOW, {}),
    "an unused window": ("qwen3_moe", {"sliding_window": 5}, {}),
    "mistral's window": ("mistral", {"sliding_window": 5}, windows(0, 1, 2)),
    "mistral's layer_types": (
        "mistral",
        {"sliding_window": 5, "head_dim": 8, "layer_types": [FULL, SLIDING, FULL]},
        windows(1),
    ),
    "mixtral's window": ("mixtral", {"sliding_window": 5}, windows(0, 1, 2)),
    "qwen2's window": ("qwen2", {**WINDOW, "max_window_layers": 1}, windows(1, 2)),
    "qwen2's 28 full blocks": ("qwen2", WINDOW, {}),
    "qwen3's layer_types": ("qwen3", {**WINDOW, "layer_types": [SLIDING, FULL, FULL]}, windows(0)),
    "qwen2_moe's window": ("qwen2_moe", {**WINDOW, "max_window_layers": 3}, windows(0, 2)),
    "qwen2_moe's last blocks": ("qwen2_moe", {**WINDOW, "max_window_layers": 2}, windows(0)),
    "qwen3_moe's window": ("qwen3_moe", {**WINDOW, "max_window_layers": 3}, windows(0, 1, 2)),
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_configuration_has_its_meaning(tmp_path, name):
    family, written, meant = SPELLINGS[name]
    network, weights = random_network(config_of(family, meant))
    save(tmp_path, config_of(family, written), weights)
    assert_runs_as(network, tmp_path, 20)


@pytest.mark.parametrize(
    ("width", "hardware"), [(1, "--soc=910B2"), (128, "--devices=2"), (130, "--soc=950PR")]
)
def test_a_window_leaves_whole_pages_behind(tmp_path, width, hardware):
    config = config_of("mistral", {"sliding_window": width})
    network, weights = random_network(config | {"windows": dict.fromkeys(range(3), width)})
    save(tmp_path, config, weights)
    assert_runs_as(network, tmp_path, 255, hardware)


def test_tied_embeddings_are_whichever_of_the_two_are_stored(tmp_path):
    tied = config_of("llama", {"tie_word_embeddings": True})

    def bytes_of(network, weights):
        save(tmp_path, tied, weights)
        return assert_runs_as(network, tmp_path, 5, "--devices", 2)["memory"]["weights"]

    network, weights = random_network(tied)
    once = bytes_of(network, weights)
    both = {**weights, HEAD: weights[EMBEDDING].astype(np.float32)}
    assert bytes_of(network, both) == once
    assert bytes_of(network, {name: both[name] for name in both if name != EMBEDDING}) == once
    assert bytes_of(*random_network(config_of("llama"))) > once


@pytest.mark.parametrize("stale", ["a.safetensors", "b.safetensors"])
def test_the_index_says_which_copy_counts(tmp_path, stale):
    config = config_of("llama")
    network, weights = random_network(config)
    fresh = "b.safetensors" if stale == "a.safetensors" else "a.safetensors"
    save(tmp_path, config, {**weights, HEAD: -weights[HEAD]}, fresh)
    save_file({name: it if name == HEAD else -it for name, it in weights.items()}, tmp_path / stale)
    index = {"weight_map": dict.fromkeys(weights, fresh) | {HEAD: stale}}
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps(index))
    assert_runs_as(network, tmp_path, 5)


def test_a_base_models_tensors_are_found_in_the_file_that_the_configuration_names(tmp_path):
    config = config_of("qwen3", {"tie_word_embeddings": True})
    network, weights = random_network(config)
    save_file({name: -it for name, it in weights.items()}, tmp_path / "model.safetensors")
    bare = {name.removeprefix("model."): it for name, it in weights.items()}
    save(tmp_path, config | {"transformers_weights": "mine.safetensors"}, bare, "mine.safetensors")
    assert_runs_as(network, tmp_path, 5)


@pytest.mark.parametrize("family", ["mixtral", "qwen2_moe", "qwen3_moe"])
def test_experts_may_be_stacked(tmp_path, family):
    config = config_of(family)
    network, weights = random_network(config)
    apart = {name.replace("block_sparse_moe", "mlp"): it for name, it in weights.items()}
    names = ["w1", "w3", "w2"] if family == "mixtral" else ["gate_proj", "up_proj", "down_proj"]
    stacked = {name: it for name, it in apart.items() if ".experts." not in name}
    for at in (f"model.layers.{block}.mlp" for block in range(3)):
        experts = range(len(apart[f"{at}.gate.weight"]))
        gate, up, down = (
            np.stack([apart[f"{at}.experts.{it}.{name}.weight"] for it in experts])
            for name in names
        )
        stacked[f"{at}.experts.gate_up_proj"] = np.concatenate([gate, up], 1)
        stacked[f"{at}.experts.down_proj"] = down
    save(tmp_path, config, stacked)
    assert_runs_as(network, tmp_path, 9, "--devices", 2)
