"""Small random models on disk, and catlass-infer's logits against NumPy's."""

import json
import subprocess

import ml_dtypes
import numpy as np
from conftest import PROGRAMS
from language_model import Network
from safetensors.numpy import save_file

SMALL = {
    "hidden_size": 48,
    "intermediate_size": 80,
    "num_attention_heads": 6,
    "num_key_value_heads": 2,
    "num_hidden_layers": 3,
    "vocab_size": 101,
    "rms_norm_eps": 1e-5,
}
EXPERTS = {"num_experts": 5, "num_experts_per_tok": 2, "moe_intermediate_size": 40}


def infer(model, *arguments):
    command = [PROGRAMS / "catlass-infer", "--model", model, "--json", *map(str, arguments)]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)


def assert_follows(network, run, tolerance):
    ids = run["prompt_ids"] + [step["id"] for step in run["steps"][:-1]]
    rows = network.logits(ids, run["prompt_tokens"])[-len(run["steps"]) :]
    for step, logits in zip(run["steps"], rows, strict=True):
        for expected in logits[step["top_ids"]], np.sort(logits)[:-6:-1]:
            np.testing.assert_allclose(step["top_logits"], expected, rtol=0, atol=tolerance)


def random_network(config):
    """It, and its tensors."""
    weights, random = {}, np.random.default_rng(len(config["model_type"]))

    def weight(name, shape):
        if name not in weights:
            values = random.normal(1 if "norm" in name else 0, 0.2, shape)
            weights[name] = values.astype(ml_dtypes.bfloat16 if len(shape) == 2 else np.float16)
        return weights[name].astype(np.float64)

    network = Network(config, weight)
    network.logits([0])
    return network, weights


def save(folder, config, weights, file="model.safetensors"):
    save_file(weights, folder / file)
    (folder / "config.json").write_text(json.dumps(config))
    words = {"type": "WordLevel", "vocab": {f"t{it}": it for it in range(101)}, "unk_token": "t0"}
    tokenizer = {"pre_tokenizer": {"type": "WhitespaceSplit"}, "model": words}
    (folder / "tokenizer.json").write_text(json.dumps(tokenizer))


def assert_runs_as(network, folder, prompt_tokens, *options):
    prompt = " ".join(f"t{at * 37 % 101}" for at in range(prompt_tokens))
    run = infer(folder, "--prompt", prompt, "--tokens", 4, "--dtype", "f32", *options)
    assert_follows(network, run, 1e-4)
    return run
