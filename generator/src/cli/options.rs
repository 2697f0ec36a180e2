//! Options that several commands share.

use std::path::PathBuf;

use crate::tools::shape::{Form, assignment, shape};
use crate::tools::{self, Session, Sizes};

#[derive(clap::Args)]
pub(super) struct Problems {
    /// MxNxK; BxMxNxK for a batch; NxCxHxW for conv2d; BxHxQxKV for attention. It may be given several times
    #[arg(long = "shape", value_name = "SHAPE", value_parser = shape, num_args = 1, required_unless_present = "file")]
    shapes: Vec<Sizes>,

    /// A CSV file with the column `shape`, or `m`, `n` and `k`
    #[arg(long = "shapes", value_name = "FILE.csv")]
    file: Option<PathBuf>,

    #[command(flatten)]
    details: Details,
}

impl From<Problems> for tools::Problems {
    fn from(Problems { shapes, file, details }: Problems) -> Self {
        Self { shapes, table: file, details: details.into() }
    }
}

#[derive(clap::Args)]
pub(super) struct Details {
    /// grouped_gemm: each group's size, as in 128,0,37; or a count, for an even split [default: 4]
    #[arg(long, value_name = "SIZES|COUNT", value_parser = |text: &str| Form::GROUPS.parse(text))]
    groups: Option<Sizes>,

    /// conv2d: the number of filters, and their rows and columns [default: 64x3x3]
    #[arg(long, value_name = "OxRxS", value_parser = |text: &str| Form::FILTER.parse(text))]
    filter: Option<Sizes>,

    /// conv2d: one stride, or down and across [default: 1]
    #[arg(long, value_name = "N|YxX", value_parser = |text: &str| Form::STRIDE.parse(text))]
    stride: Option<Sizes>,

    /// conv2d: one padding, or down and across, or top, left, bottom and right [default: 0]
    #[arg(long, value_name = "N|YxX|T,L,B,R", value_parser = |text: &str| Form::PADDING.parse(text))]
    padding: Option<Sizes>,

    /// conv2d: one dilation, or down and across [default: 1]
    #[arg(long, value_name = "N|YxX", value_parser = |text: &str| Form::STRIDE.parse(text))]
    dilation: Option<Sizes>,

    /// attention: the heads of k and v [default: those of q]
    #[arg(long, value_name = "N")]
    kv_heads: Option<usize>,

    /// The elements from one line of a matrix to the next, as in a=4100
    #[arg(long = "pitch", value_name = "NAME=N", value_parser = assignment::<usize>, value_delimiter = ',')]
    pitches: Vec<(String, usize)>,
}

impl From<Details> for tools::Details {
    fn from(
        Details { groups, filter, stride, padding, dilation, kv_heads, pitches }: Details,
    ) -> Self {
        Self { groups, filter, stride, padding, dilation, kv_heads, pitches }
    }
}

#[derive(clap::Args)]
pub(super) struct Conditions {
    /// Use only this many cube cores
    #[arg(long, value_name = "N")]
    cores: Option<usize>,

    /// What L2 holds at the start
    #[arg(long, value_enum, default_value_t = Cache::Cold, ignore_case = true)]
    cache: Cache,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Cache {
    /// Nothing
    Cold,
    /// What an identical launch has left
    Warm,
}

impl From<Conditions> for tools::Conditions {
    fn from(Conditions { cores, cache }: Conditions) -> Self {
        let cache = match cache {
            Cache::Cold => tools::Cache::Cold,
            Cache::Warm => tools::Cache::Warm,
        };
        Self { cores, cache, has_run: false }
    }
}

#[derive(clap::Args)]
pub(super) struct Code {
    /// The code that issues the kernel's instructions
    #[arg(long, value_enum, default_value_t = Via::Rust, ignore_case = true)]
    via: Via,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Via {
    /// The generated Rust, interpreted
    Rust,
    /// The exported Ascend C, built with the host's C++ compiler
    Ascendc,
}

impl Code {
    pub fn apply_to(&self, session: &Session) -> Session {
        session.clone().via(match self.via {
            Via::Rust => tools::Via::Rust,
            Via::Ascendc => tools::Via::Ascendc,
        })
    }
}
