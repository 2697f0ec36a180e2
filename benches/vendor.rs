//! Each operator family's simulated time over the vendor's measured one, from a table of cann-bench's cases.
//!
//! `cargo bench -p catlass-benches --bench vendor -- FILE.csv`
//!
//! The table has the columns `op`, `soc`, `dtype` (a JSON list), `shapes` (a JSON list, then the attributes as a JSON
//! map) and `time_us`. `ROWS=1` also prints each row.

use std::collections::BTreeMap;

use catlass_runtime::boost_comm::Operation;
use catlass_runtime::{DType, Device, Fused, Registry, Result, Soc, Tensor, TensorDesc};
use rayon::prelude::*;
use serde_json::Value;

type Row = BTreeMap<String, String>;

/// One row's call, on a device with an empty L2.
struct Case<'a> {
    registry: &'a Registry,
    npu: Device,
    /// `None` for an input that is left out.
    inputs: Vec<Option<Tensor>>,
    attributes: Value,
}

fn main() {
    let path = std::env::args().find(|it| it.ends_with(".csv")).expect("the table's path");
    let rows: Vec<Row> =
        csv::Reader::from_path(path).unwrap().deserialize().map(|row| row.unwrap()).collect();
    let mut registry = Registry::new();
    for register in [
        catlass_kernels::register_all,
        catlass_ops_math::register_all,
        catlass_ops_nn::register_all,
        catlass_ops_transformer::register_all,
    ] {
        register(&mut registry).unwrap();
    }
    let ratios: Vec<_> = rows.par_iter().with_max_len(1).map(|row| ratio(&registry, row)).collect();
    let mut families: BTreeMap<_, Vec<f64>> = BTreeMap::new();
    for (row, ratio) in rows.iter().zip(ratios) {
        families.entry((&row["soc"], &row["op"])).or_default().extend(ratio);
    }
    for ((soc, op), mut ratios) in families.into_iter().filter(|(_, ratios)| !ratios.is_empty()) {
        ratios.sort_by(f64::total_cmp);
        let [low, median, high] =
            [0.1, 0.5, 0.9].map(|share| ratios[(share * ratios.len() as f64) as usize]);
        println!("{soc} {op}: {} rows, median {median:.2}, {low:.2} to {high:.2}", ratios.len());
    }
}

/// `None` for a row that no operator here expresses.
fn ratio(registry: &Registry, row: &Row) -> Option<f64> {
    let mut npu = Device::timing_only(Soc::named(&row["soc"]).ok()?);
    let dtypes: Vec<Option<String>> = serde_json::from_str(&row["dtype"]).ok()?;
    let (shapes, attributes) = row["shapes"].split_at(row["shapes"].find('{')?);
    let shapes: Vec<Option<Vec<usize>>> = serde_json::from_str(shapes).ok()?;
    let mut tensor = |(dtype, shape): (Option<String>, Option<Vec<usize>>)| {
        npu.empty(TensorDesc::new(dtype?.parse().ok()?, shape?)).ok()
    };
    let inputs = dtypes.into_iter().zip(shapes).map(&mut tensor).collect();
    let mut case =
        Case { registry, npu, inputs, attributes: serde_json::from_str(attributes).ok()? };
    let outcome = case.call(&row["op"])?;
    let reports = case.npu.synchronize().ok()?;
    let ratio = case.npu.elapsed_us() / row["time_us"].parse::<f64>().ok()?;
    if std::env::var_os("ROWS").is_some() {
        let launches = Vec::from_iter(
            reports.iter().map(|it| format!("{} {:.0} {}", it.kernel, it.time_us, it.bound())),
        );
        let verdict = outcome.as_ref().map_or_else(ToString::to_string, |_| launches.join(", "));
        println!(
            "{ratio:.2} {} {} {} {}: {verdict}",
            row["soc"], row["op"], row["dtype"], row["shapes"]
        );
    }
    outcome.ok().map(|_| ratio)
}

impl Case<'_> {
    fn call(&mut self, op: &str) -> Option<Result<Tensor>> {
        let x = self.input(0)?;
        let axis = self.attributes["dim"].as_i64().unwrap_or(-1).rem_euclid(x.shape().len() as i64);
        Some(match op {
            "gelu" => {
                let gelu = self
                    .operation("GELU")
                    .option("approximate", self.attributes["approximate"].as_str()?);
                gelu.call(&mut self.npu, &[&x])
            }
            "swi_glu" => {
                let half = x.shape()[axis as usize] / 2;
                let [gate, up] =
                    [0, half].map(|first| x.narrow(axis as usize, first..first + half).ok());
                self.operation("SwiGLU").call(&mut self.npu, &[&gate?, &up?])
            }
            "softmax" => self.operation("Softmax").option("axis", axis).call(&mut self.npu, &[&x]),
            "rms_norm" => {
                let scale = self.input(1)?;
                self.operation("RMSNorm").call(&mut self.npu, &[&x, &scale])
            }
            "apply_rotary_pos_emb" => self.rotate(0)?.and(self.rotate(1)?),
            "conv_2d" => self.convolve()?,
            "grouped_matmul" => self.multiply_groups()?,
            "quant_matmul" | "weight_quant_batch_matmul" => {
                self.multiply_quantised(op == "quant_matmul")?
            }
            "gqa" | "mha" => self.attend([x, self.input(1)?, self.input(2)?])?,
            "mla" => {
                let [q, k] = [[0, 1], [2, 3]].map(|parts| self.joined(parts));
                self.attend([q?, k?, self.input(4)?])?
            }
            _ => return None,
        })
    }

    fn operation(&self, name: &str) -> Operation {
        self.registry.get_operation(name).unwrap()
    }

    fn input(&self, index: usize) -> Option<Tensor> {
        self.inputs.get(index)?.clone()
    }

    fn numbers(&self, attribute: &str) -> Option<Vec<i64>> {
        self.attributes[attribute].as_array()?.iter().map(Value::as_i64).collect()
    }

    /// A tensor as wide as two inputs side by side.
    fn joined(&mut self, parts: [usize; 2]) -> Option<Tensor> {
        let [first, second] = [self.input(parts[0])?, self.input(parts[1])?];
        let mut shape = first.shape().to_vec();
        shape[3] += second.shape()[3];
        self.npu.empty(TensorDesc::new(first.dtype(), shape)).ok()
    }

    /// Weights of this shape, stored n × k as the shipped recipes take them.
    fn weights(&mut self, dtype: DType, shape: &[usize]) -> Option<Tensor> {
        let mut stored = shape.to_vec();
        stored.swap(shape.len() - 2, shape.len() - 1);
        Some(self.npu.empty(TensorDesc::new(dtype, stored)).ok()?.t())
    }

    fn rotate(&mut self, index: usize) -> Option<Result<Tensor>> {
        let (mut x, mut rope) = (self.input(index)?, self.operation("RoPE"));
        let [batch, tokens, heads, width] = x.shape().try_into().ok()?;
        let mut angles = [batch, heads, width / 2];
        if self.attributes["layout"] == 0 {
            (x, angles[1]) = (x.reshape([batch, tokens, heads * width]).ok()?, tokens);
            rope = rope.option("num_heads", heads as i64);
        }
        let [cos, sin] = [2, 3].map(|index| self.input(index)?.broadcast_to(angles).ok());
        let rope =
            rope.option("interleaved", i64::from(self.attributes["rotaryMode"] == "interleaved"));
        Some(rope.call(&mut self.npu, &[&x, &cos?, &sin?]))
    }

    fn convolve(&mut self) -> Option<Result<Tensor>> {
        let [top, bottom, left, right] = self.numbers("pads")?.try_into().ok()?;
        let conv = self.operation("Conv2D").option("pads", [top, left, bottom, right]);
        let conv = conv
            .option("strides", &self.numbers("strides")?[..])
            .option("dilations", &self.numbers("dilations")?[..]);
        Some(conv.call(&mut self.npu, &Vec::from_iter(self.inputs.iter().flatten())))
    }

    fn multiply_groups(&mut self) -> Option<Result<Tensor>> {
        let (x, mut w) = (self.input(0)?, self.input(1)?);
        if self.attributes["transpose_weight"] == true {
            w = w.t();
        }
        let w = self.weights(w.dtype(), w.shape())?;
        let ends = Vec::from_iter(self.numbers("group_list")?.into_iter().map(|end| end as i32));
        let ends = self.npu.upload(&ends, [ends.len()]).ok()?;
        // No shipped recipe fuses a bias here, so those rows are of another kernel.
        self.input(2)
            .is_none()
            .then(|| self.operation("GroupedMatMul").call(&mut self.npu, &[&x, &w, &ends]))
    }

    /// As the shipped recipes have it, whatever else the row adds: both scales, or only the weights' if A is a float.
    fn multiply_quantised(&mut self, is_a_narrow: bool) -> Option<Result<Tensor>> {
        let (x, w) = (self.input(0)?, self.input(1)?);
        let w = self.weights(w.dtype(), w.shape())?;
        let mut scale = |size: usize| self.npu.empty(TensorDesc::new(DType::F32, [size])).ok();
        let (columns, rows) = (scale(*w.shape().last()?)?, scale(x.shape()[x.shape().len() - 2])?);
        let steps = [Fused::ColScale(&columns), Fused::RowScale(&rows)];
        let matmul =
            self.operation("MatMul").epilogue(steps.into_iter().take(1 + usize::from(is_a_narrow)));
        let matmul = matmul.output_dtype(if is_a_narrow { DType::F16 } else { x.dtype() });
        Some(matmul.call(&mut self.npu, &[&x, &w]))
    }

    fn attend(&mut self, inputs: [Tensor; 3]) -> Option<Result<Tensor>> {
        let axes =
            if self.attributes["inputLayout"] == "BNSD" { [0, 1, 2, 3] } else { [0, 2, 1, 3] };
        let [q, k, v] = inputs.map(|input| input.permute(&axes).ok());
        let [q, k, v] = [q?, k?, v?];
        let is_causal = self.attributes["is_causal"] == true;
        let attention = self.operation("FlashAttention").option("is_causal", i64::from(is_causal));
        // With lengths, the queries are the last tokens, as the vendor's are.
        let batch = q.shape()[0];
        let lengths = self.npu.upload(&vec![k.shape()[2] as i32; batch], [batch]).ok()?;
        Some(attention.input("nonpad_kv_seqlen", &lengths).call(&mut self.npu, &[&q, &k, &v]))
    }
}
