"""catlass-infer's logits against NumPy's: SmolLM2, and a small random model of each family."""

import json
from pathlib import Path

import ml_dtypes  # noqa: F401 (it lets NumPy load bf16)
import numpy as np
import pytest
from conftest import ROOT
from huggingface_hub import snapshot_download
from language_model import Network
from safetensors.numpy import load_file
from small_models import EXPERTS, SMALL, assert_follows, assert_runs_as, infer, random_network, save

SMOLLM = "HuggingFaceTB/SmolLM2-135M"
PROMPT = "Water boils at 100 °C (水), and the first three prime numbers are"

STRETCH = {"factor": 4, "original_max_position_embeddings": 64}
LLAMA3 = {"rope_type": "llama3", "low_freq_factor": 1, "high_freq_factor": 4, **STRETCH}
FAMILIES = {
    "llama": {"attention_bias": True, "mlp_bias": True, "rope_scaling": LLAMA3},
    "mistral": {"head_dim": 16, "rope_scaling": {"rope_type": "linear", "factor": 2}},
    "mixtral": {"num_local_experts": 4, "num_experts_per_tok": 2, "rope_theta": 1e4},
    "qwen2": {"tie_word_embeddings": True, "rope_scaling": {"rope_type": "yarn", **STRETCH}},
    "qwen2_moe": {"shared_expert_intermediate_size": 56, **EXPERTS},
    "qwen3": {"head_dim": 16, "rope_theta": 1e6},
    "qwen3_moe": {"norm_topk_prob": True, "mlp_only_layers": [1], **EXPERTS},
}


@pytest.fixture(scope="module")
def smollm():
    folder = Path(snapshot_download(SMOLLM, allow_patterns=["*.json", "*.safetensors"]))
    weights = load_file(folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    return Network(config, lambda name, _: weights[name].astype(np.float32))


@pytest.mark.parametrize("devices", [1, 3])
@pytest.mark.parametrize(("dtype", "tolerance"), [("f32", 0.002), ("f16", 0.15)])
def test_smollm_follows_numpy_and_is_estimated_within_one_percent(
    smollm, dtype, tolerance, devices
):
    common = "--tokens", 12, "--dtype", dtype, "--devices", devices
    run = infer(SMOLLM, "--prompt", PROMPT, "--ignore-eos", *common)
    assert_follows(smollm, run, tolerance)
    estimate = infer(SMOLLM, "--estimate", "--prompt-tokens", run["prompt_tokens"], *common)
    for key in "prefill_us", "decode_us_per_token":
        assert estimate[key] == pytest.approx(run[key], rel=0.01)


@pytest.mark.parametrize("hardware", ["--soc=910B2", "--soc=950PR", "--devices=2", "--devices=6"])
@pytest.mark.parametrize("family", FAMILIES)
def test_each_family_follows_numpy(tmp_path, family, hardware):
    config = {"model_type": family, **SMALL, **FAMILIES[family]}
    network, weights = random_network(config)
    save(tmp_path, config, weights)
    assert_runs_as(network, tmp_path, 127, hardware)


def test_tuned_recipes_speed_up_llama_3_8b(tmp_path, catlass_gen):
    model = ROOT / "examples/llama-3-8b.json"
    catlass_gen("tune", "--model", model, "--tokens", "1", "--out", tmp_path)
    estimate = "--estimate", "--prompt-tokens", 1
    before, after = infer(model, *estimate), infer(model, *estimate, "--recipes", tmp_path)
    assert after["decode_us_per_token"] < 0.97 * before["decode_us_per_token"]
    tuned = {path.stem for path in tmp_path.iterdir()}
    assert {node["kernel"] for node in after["decode"] if node["operator"] == "MatMul"} <= tuned
