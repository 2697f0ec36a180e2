"""A plain NumPy forward pass of the families that catlass-infer runs, with no cache.

It takes a configuration at its word, with no family's defaults. Three keys are its own: `windows`
has each block's sliding window, and YaRN's `amplitude` and `is_rounded` replace those of the paper.
"""

import numpy as np


def frequencies(config, width, lengths):
    """Those of the rotary embedding, at each length of the sequence, and its waves' amplitude."""
    scaling = config.get("rope_scaling") or {}
    base = config.get("rope_theta", 10000.0)
    plain = base ** (-np.arange(0, width, 2) / width)
    factor, trained = scaling.get("factor", 1), scaling.get("original_max_position_embeddings")
    slow = plain / factor
    match scaling.get("rope_type"):
        case "dynamic":
            overrun = np.maximum(lengths / config["max_position_embeddings"], 1)[:, None]
            stretch = factor * overrun - factor + 1
            return plain * stretch ** (-np.arange(0, width, 2) / (width - 2)), 1
        case "llama3":
            turns = trained * plain / (2 * np.pi)
            kept = np.interp(
                turns, [scaling["low_freq_factor"], scaling["high_freq_factor"]], [0, 1]
            )
            return kept * plain + (1 - kept) * slow, 1
        case "yarn":
            first, last = (
                width * np.log(trained / (2 * np.pi * np.array([32, 1]))) / np.log(base) / 2
            )
            if config.get("is_rounded", True):
                first, last = np.floor(first), np.ceil(last)
            kept = np.interp(np.arange(width // 2), [max(first, 0), last], [1, 0])
            amplitude = config.get("amplitude", 1 + 0.1 * np.log(factor))
            return kept * plain + (1 - kept) * slow, amplitude
    return slow, 1


def softmax(x):
    odds = np.exp(x - x.max(-1, keepdims=True))
    return odds / odds.sum(-1, keepdims=True)


def sigmoid(x):
    return (1 + np.tanh(x / 2)) / 2


class Network:
    """`weight(name, shape)` gives each of its tensors."""

    def __init__(self, config, weight):
        self.config, self.weight, self.family = config, weight, config["model_type"]

    def logits(self, ids, prompt_tokens=0):
        """A row for each position. Those of the prompt pass together, and the rest one by one."""
        lengths = np.maximum(np.arange(len(ids)) + 1, prompt_tokens)
        shape = self.config["vocab_size"], self.config["hidden_size"]
        x = self.weight("model.embed_tokens.weight", shape)[ids].astype(np.float64)
        for block in range(self.config["num_hidden_layers"]):
            at = f"model.layers.{block}"
            window = self.config.get("windows", {}).get(block, len(ids))
            normal = self.norm(f"{at}.input_layernorm", x)
            x = x + self.attention(f"{at}.self_attn", normal, lengths, window)
            x = x + self.mlp(at, block, self.norm(f"{at}.post_attention_layernorm", x))
        head = "model.embed_tokens" if self.config.get("tie_word_embeddings") else "lm_head"
        return self.linear(head, self.norm("model.norm", x), shape[0])

    def linear(self, name, x, n, has_bias=False):
        y = x @ self.weight(f"{name}.weight", (n, x.shape[-1])).T
        return y + self.weight(f"{name}.bias", (n,)) if has_bias else y

    def norm(self, name, x):
        mean_square = (x * x).mean(-1, keepdims=True) + self.config["rms_norm_eps"]
        return x / np.sqrt(mean_square) * self.weight(f"{name}.weight", x.shape[-1:])

    def attention(self, at, x, lengths, window):
        (tokens, hidden), heads = x.shape, self.config["num_attention_heads"]
        width, has_bias = (
            self.config.get("head_dim", hidden // heads),
            self.config.get("attention_bias"),
        )
        speeds, amplitude = frequencies(self.config, width, lengths)
        turns = amplitude * np.exp(1j * np.arange(tokens)[:, None] * speeds)

        def project(name, count):
            y = self.linear(
                f"{at}.{name}_proj", x, count * width, has_bias or "qwen2" in self.family
            )
            y = y.reshape(tokens, count, width).transpose(1, 0, 2).repeat(heads // count, 0)
            if name == "v":
                return y
            if "qwen3" in self.family:
                y = self.norm(f"{at}.{name}_norm", y)
            y = (y[..., : width // 2] + 1j * y[..., width // 2 :]) * turns
            return np.concatenate([y.real, y.imag], -1)

        q = project("q", heads)
        k, v = (project(name, self.config["num_key_value_heads"]) for name in "kv")
        is_seen = np.tri(tokens) - np.tri(tokens, k=-window)
        scores = np.where(is_seen, q @ k.transpose(0, 2, 1) / np.sqrt(width), -np.inf)
        y = (softmax(scores) @ v).transpose(1, 0, 2).reshape(tokens, -1)
        return self.linear(f"{at}.o_proj", y, hidden, has_bias)

    def gated(self, at, x, width, names=("gate_proj", "up_proj", "down_proj")):
        has_bias = self.config.get("mlp_bias")
        gate, up = (self.linear(f"{at}.{name}", x, width, has_bias) for name in names[:2])
        return self.linear(f"{at}.{names[2]}", gate * sigmoid(gate) * up, x.shape[-1], has_bias)

    def mlp(self, at, block, x):
        config = self.config
        if "num_experts_per_tok" not in config or block in config.get("mlp_only_layers", []):
            return self.gated(f"{at}.mlp", x, config["intermediate_size"])
        if self.family == "mixtral":
            at, count = f"{at}.block_sparse_moe", config["num_local_experts"]
            expert = config["intermediate_size"], ("w1", "w3", "w2")
        else:
            at, count, expert = (
                f"{at}.mlp",
                config["num_experts"],
                [config["moe_intermediate_size"]],
            )
        shares = softmax(self.linear(f"{at}.gate", x, count))
        shares *= shares >= np.sort(shares)[:, [-config["num_experts_per_tok"]]]
        if self.family == "mixtral" or config.get("norm_topk_prob"):
            shares /= shares.sum(-1, keepdims=True)
        y = sum(
            shares[:, [it]] * self.gated(f"{at}.experts.{it}", x, *expert) for it in range(count)
        )
        if width := config.get("shared_expert_intermediate_size"):
            share = sigmoid(self.linear(f"{at}.shared_expert_gate", x, 1))
            y += share * self.gated(f"{at}.shared_expert", x, width)
        return y
