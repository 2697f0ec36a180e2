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

/// What is run, and on what.
pub struct Subject {
    pub soc: Soc,
    pub devices: usize,
    /// How several devices are linked.
    pub links: Option<String>,
    pub batch: usize,
    pub dtype: DType,
    /// The model's scheme, if it has one.
    pub quantisation: Option<String>,
    /// Whether that is applied, and not set aside by `--dtype`.
    pub is_narrow: bool,
    pub parameters: u128,
}

pub struct Summary {
    subject: Subject,
    /// Those of an estimate.
    pub caveats: Option<Vec<String>>,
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
    pub fn new(subject: Subject) -> Self {
        let (
            caveats,
            prompt_tokens,
            decoded,
            prefill,
            decode,
            memory,
            prompt_ids,
            steps,
            host_seconds,
        ) = Default::default();
        Self {
            subject,
            caveats,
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

    /// Whether any kernel of `registry` ran.
    pub fn uses_any(&self, registry: &Registry) -> bool {
        let mut costs = self.prefill.nodes().iter().chain(self.decode.nodes());
        let kernels = registry.descriptors();
        costs.any(|cost| {
            kernels.iter().any(|it| (&it.name, &it.library) == (&cost.kernel, &cost.library))
        })
    }

    fn decode_us(&self) -> Option<f64> {
        (!self.decode.nodes().is_empty()).then(|| self.decode.time_us())
    }

    pub fn json(&self) -> Value {
        let Subject { soc, devices, links, batch, dtype, quantisation, is_narrow, parameters } =
            &self.subject;
        json!({
            "ok": true,
            "text": String::from_iter(self.steps.iter().map(|step| &*step.text)),
            "prompt_ids": self.prompt_ids,
            "steps": self.steps,
            "soc": soc.name(),
            "dtype": dtype.to_string(),
            "quantisation": quantisation.as_ref().filter(|_| *is_narrow),
            "ignored_quantisation": quantisation.as_ref().filter(|_| !is_narrow),
            "parameters": u64::try_from(*parameters).ok(),
            "batch": batch,
            "prompt_tokens": self.prompt_tokens,
            "prefill_us": self.prefill.time_us(),
            "decode_us_per_token": self.decode_us(),
            "tokens_per_second": self.decode_us().map(|us| *batch as f64 * 1e6 / us),
            "devices": devices,
            "links": links,
            "communication_us": self.prefill.communication_us() + self.decode.communication_us() * self.decoded as f64,
            "prefill_communication_us": self.prefill.communication_us(),
            "decode_communication_us_per_token": self.decode_us().map(|_| self.decode.communication_us()),
            "memory": self.memory,
            "caveats": self.caveats.as_deref().unwrap_or_default(),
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
        if self.subject.devices > 1 { line } else { String::new() }
    }

    pub fn text(&self, shows_tables: bool) -> String {
        let mut text = String::new();
        let phases = [("prefill", &self.prefill), ("each further token", &self.decode)];
        for (name, costs) in phases.iter().filter(|it| shows_tables && !it.1.nodes().is_empty()) {
            text += &format!("{}\n\n", table(name, costs));
        }
        let &Subject { ref soc, devices, batch, .. } = &self.subject;
        let (prompt, prefill_ms) =
            (text::count(self.prompt_tokens, "token"), self.prefill.time_us() / 1e3);
        let prompts =
            if batch > 1 { format!("all {batch} prompts") } else { "a prompt".to_owned() };
        text += &format!("time to first token  {prefill_ms:.2} ms, for {prompts} of {prompt}\n");
        text += &self.split(&self.prefill);
        if let Some(us) = self.decode_us() {
            let (rate, ms) = (batch as f64 * 1e6 / us, us / 1e3);
            let each =
                if batch > 1 { format!(" for each of {batch} sequences") } else { String::new() };
            text +=
                &format!("decoding             {rate:.1} tokens/s, or {ms:.2} ms a token{each}\n");
            text += &self.split(&self.decode);
        }
        if let Some(Memory { weights, kv_cache, peak, max_sequences, .. }) = self.memory {
            let [weights, cache, peak, held] = [weights, kv_cache, peak, soc.hbm_bytes()].map(size);
            let each = if devices > 1 { " on each device" } else { "" };
            let (sequences, length) = (
                text::count(max_sequences as usize, "sequence"),
                text::count(self.prompt_tokens + self.decoded, "token"),
            );
            text += &format!(
                "memory               {peak} of {held}{each}: weights {weights}, KV cache {cache}\n{:21}room for {sequences} of {length}\n",
                ""
            );
        }
        text + &self.remarks()
    }

    fn remarks(&self) -> String {
        let Subject { soc, devices, links, dtype, quantisation, is_narrow, .. } = &self.subject;
        let mut lines = Vec::from_iter(quantisation.as_ref().map(|scheme| match is_narrow {
            true => format!("The model is quantised with {scheme}."),
            false => {
                format!("This is the unquantised model, as --dtype asks; {scheme} is not applied.")
            }
        }));
        if let Some(caveats) = &self.caveats {
            lines.extend(caveats.iter().cloned());
            lines.push("This is the device's time alone; published latencies with a framework are 1.1 to 4.3 times as long.".into());
        }
        let caveat = soc.provenance().caveat().map_or_else(String::new, |it| format!(", {it}"));
        let chips = match links {
            Some(links) => format!("{devices} × {}, linked as {links}", soc.name()),
            None => soc.name().to_owned(),
        };
        lines.push(format!(
            "Times are for {dtype} on {chips}; simulated{caveat}. The host took {:.1} s.",
            self.host_seconds
        ));
        lines.join("\n")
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
