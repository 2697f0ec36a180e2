//! The results of a run or an estimate, as text and as JSON.

use catlass_infer::{Cost, Costs, Memory};
use catlass_runtime::{DType, Registry, Soc, text};
use comfy_table::{CellAlignment, Table};
use serde::Serialize;
use serde_json::{Value, json};

#[derive(Serialize)]
pub struct Step {
    pub id: u32,
    pub text: String,
    pub top_ids: Vec<u32>,
    pub top_logits: Vec<f32>,
    pub time_us: f64,
}

pub struct Summary {
    soc: Soc,
    devices: usize,
    dtype: DType,
    /// The model's quantisation scheme, if `--dtype` overrode it.
    ignored_quantisation: Option<String>,
    prompt_tokens: usize,
    /// The number of decode passes.
    decoded: usize,
    prefill: Costs,
    decode: Costs,
    memory: Option<Memory>,
    pub prompt_ids: Vec<u32>,
    pub steps: Vec<Step>,
    pub host_seconds: f64,
}

impl Summary {
    pub fn new(
        soc: &Soc,
        devices: usize,
        dtype: DType,
        ignored_quantisation: Option<String>,
    ) -> Self {
        let (prompt_tokens, decoded, prefill, decode, memory, prompt_ids, steps, host_seconds) =
            Default::default();
        Self {
            soc: soc.clone(),
            devices,
            dtype,
            ignored_quantisation,
            prompt_tokens,
            decoded,
            prefill,
            decode,
            memory,
            prompt_ids,
            steps,
            host_seconds,
        }
    }

    pub fn record(
        &mut self,
        [prompt_tokens, tokens]: [usize; 2],
        prefill: Costs,
        decode: Costs,
        memory: Memory,
    ) {
        (self.prompt_tokens, self.decoded, self.memory) = (prompt_tokens, tokens - 1, Some(memory));
        (self.prefill, self.decode) = (prefill, decode);
    }

    /// Whether any kernel of `registry` ran. A `GroupedMatMul` kernel counts if an `MoE` node,
    /// which calls that operator internally, ran.
    pub fn uses_any(&self, registry: &Registry) -> bool {
        let mut costs = self.prefill.nodes().iter().chain(self.decode.nodes());
        let kernels = registry.descriptors();
        costs.any(|cost| {
            kernels.iter().any(|it| match cost.operator {
                "MoE" => it.signature.name() == "GroupedMatMul",
                _ => (&it.name, &it.library) == (&cost.kernel, &cost.library),
            })
        })
    }

    fn decode_us(&self) -> Option<f64> {
        (!self.decode.nodes().is_empty()).then(|| self.decode.time_us())
    }

    pub fn json(&self) -> Value {
        json!({
            "ok": true,
            "text": String::from_iter(self.steps.iter().map(|step| &*step.text)),
            "prompt_ids": self.prompt_ids,
            "steps": self.steps,
            "soc": self.soc.name(),
            "dtype": self.dtype.to_string(),
            "ignored_quantisation": self.ignored_quantisation,
            "prompt_tokens": self.prompt_tokens,
            "prefill_us": self.prefill.time_us(),
            "decode_us_per_token": self.decode_us(),
            "tokens_per_second": self.decode_us().map(|us| 1e6 / us),
            "devices": self.devices,
            "communication_us": self.prefill.communication_us() + self.decode.communication_us() * self.decoded as f64,
            "prefill_communication_us": self.prefill.communication_us(),
            "decode_communication_us_per_token": self.decode_us().map(|_| self.decode.communication_us()),
            "memory": self.memory,
            "prefill": self.prefill,
            "decode": self.decode,
            "host_seconds": self.host_seconds,
        })
    }

    /// The line that splits a time into compute and communication; empty for a single device.
    fn split(&self, costs: &Costs) -> String {
        let [all, communication] = [costs.time_us(), costs.communication_us()].map(|us| us / 1e3);
        let line = format!(
            "{:21}{:.2} ms of compute, and {communication:.2} ms of communication\n",
            "",
            all - communication
        );
        if self.devices > 1 { line } else { String::new() }
    }

    pub fn text(&self, shows_tables: bool) -> String {
        let mut text = String::new();
        let phases = [("prefill", &self.prefill), ("each further token", &self.decode)];
        for (name, costs) in phases.iter().filter(|it| shows_tables && !it.1.nodes().is_empty()) {
            text += &format!("{}\n\n", table(name, costs));
        }
        let (prompt, prefill_ms) =
            (text::count(self.prompt_tokens, "token"), self.prefill.time_us() / 1e3);
        text += &format!("time to first token  {prefill_ms:.2} ms, for a prompt of {prompt}\n");
        text += &self.split(&self.prefill);
        if let Some(us) = self.decode_us() {
            let (rate, ms) = (1e6 / us, us / 1e3);
            text += &format!("decoding             {rate:.1} tokens/s, or {ms:.2} ms a token\n");
            text += &self.split(&self.decode);
        }
        if let Some(Memory { weights, kv_cache, peak, .. }) = self.memory {
            let [weights, cache, peak, held] =
                [weights, kv_cache, peak, self.soc.hbm_bytes()].map(size);
            let each = if self.devices > 1 { " on each device" } else { "" };
            text += &format!(
                "memory               {peak} of {held}{each}: weights {weights}, KV cache {cache}\n"
            );
        }
        if let Some(scheme) = &self.ignored_quantisation {
            text += &format!(
                "This is the unquantised model, as --dtype asks; {scheme} is not applied.\n"
            );
        }
        let caveat =
            self.soc.provenance().caveat().map_or_else(String::new, |it| format!(", {it}"));
        let (dtype, soc, seconds) = (self.dtype, self.soc.name(), self.host_seconds);
        let count = if self.devices > 1 { format!("{} × ", self.devices) } else { String::new() };
        text + &format!(
            "Times are for {dtype} on {count}{soc}; simulated{caveat}. The host took {seconds:.1} s."
        )
    }
}

fn size(bytes: u64) -> String {
    let (unit, name) = if bytes < 1 << 30 { (1 << 20, "MiB") } else { (1 << 30, "GiB") };
    format!("{:.1} {name}", bytes as f64 / f64::from(unit))
}

/// Renders a table of the nodes, slowest first.
fn table(phase: &str, costs: &Costs) -> String {
    let mut nodes = costs.nodes().to_vec();
    nodes.sort_by(|a, b| b.time_us.total_cmp(&a.time_us));
    let communicates = costs.communication_us() > 0.0;
    let row = |cells: [String; 6]| {
        Vec::from_iter(
            cells.into_iter().enumerate().filter(|it| communicates || it.0 != 4).map(|it| it.1),
        )
    };
    let mut table = Table::new();
    table.load_style(comfy_table::presets::NOTHING);
    table
        .add_row(row([phase, "calls", "µs", "share", "communication", "kernel"].map(String::from)));
    for Cost { node, kernel, library, is_fallback, calls, time_us, communication_us, .. } in nodes {
        let share = format!("{:.1} %", 100.0 * time_us / costs.time_us());
        let kernel =
            format!("{kernel} ({library}{})", if is_fallback { ", a fallback" } else { "" });
        let [calls, time, communication] =
            [calls, time_us, communication_us].map(|it| format!("{it:.0}"));
        table.add_row(row([node, calls, time, share, communication, kernel]));
    }
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if (1..=3 + usize::from(communicates)).contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}
