//! Why a kernel with narrow weights moves so many more bytes through L2 than its tensors have.

use catlass_runtime::{TensorDesc, text};

use super::{Profile, rough_size};
use crate::check::Route;
use crate::recipe::OPERANDS;
use crate::tools::problems::operands::NAMES;

impl Profile<'_> {
    fn bytes_touched(&self, name: &str, tensor: &TensorDesc) -> u64 {
        let bytes = tensor.dtype().bytes(tensor.elements()) as f64;
        (bytes * self.workload.share_touched(name)).round() as u64
    }

    /// Whatever the cores write, but for C.
    pub(super) fn workspace_bytes_written(&self) -> u64 {
        let output = self.bytes_touched("c", &self.workload.request.output);
        self.report.traffic.written.saturating_sub(output)
    }

    /// Describes the extra traffic, if the vector cores widen an operand on its way to the cube.
    pub(super) fn describe_widening(&self) -> Option<String> {
        let (dataflow, written) = (self.plan.config.dataflow(), self.workspace_bytes_written());
        let sides = || [0, 1].into_iter().filter(|&side| dataflow.routes[side] == Route::Widened);
        let wide = dataflow.factors[sides().next().filter(|_| written > 0)?];
        let operand = |side: usize| {
            let tensor = &self.workload.request.inputs[side];
            let size = rough_size(self.bytes_touched(OPERANDS[side], tensor));
            format!("{} ({size} of {})", NAMES[side], tensor.dtype())
        };
        let narrow = text::list(sides().map(operand));
        let [written, read_back, all] =
            [written, 2 * written, super::bytes_moved(&self.report)[0]].map(rough_size);
        Some(format!(
            "the vector cores widen {narrow} to {wide} for each tile and write that to a workspace in L2, from which the cube reads it back: workspaces take {written} each way, {read_back} of the {all} through L2"
        ))
    }
}
