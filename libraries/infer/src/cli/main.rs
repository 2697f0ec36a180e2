//! The `catlass-infer` program. Results go to stdout, and diagnostics to stderr.

mod summary;

use std::io::{self, ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;
use catlass_infer::{Costs, Model, Session, Setup, estimate};
use catlass_runtime::boost_comm::Topology;
use catlass_runtime::{DType, Registry, Soc};
use clap::Parser;
use indicatif::{ProgressBar, ProgressFinish};
use serde_json::json;

use self::summary::{Step, Subject, Summary};

/// Runs a Hugging Face language model on the simulated NPU, or estimates its speed.
#[derive(Parser)]
#[command(name = "catlass-infer", version)]
#[command(after_help = "Exit status: 0 done; 1 bad input, or a failed run; 2 wrong usage.")]
struct Arguments {
    /// A model folder, its config.json, or a model name on the Hugging Face hub
    #[arg(long, value_name = "DIR|NAME")]
    model: PathBuf,

    /// The text to continue
    #[arg(
        long,
        value_name = "TEXT",
        allow_hyphen_values = true,
        required_unless_present = "estimate"
    )]
    prompt: Option<String>,

    /// The maximum number of tokens to generate, by greedy decoding
    #[arg(long, value_name = "N", default_value_t = 32, value_parser = clap::value_parser!(u32).range(1..))]
    tokens: u32,

    /// Keep generating after an end-of-sequence token
    #[arg(long)]
    ignore_eos: bool,

    /// Estimate time and memory from config.json alone, without loading weights
    #[arg(long, conflicts_with = "prompt", requires = "prompt_tokens")]
    estimate: bool,

    /// The prompt length for --estimate, in tokens
    #[arg(long, value_name = "N", conflicts_with = "prompt")]
    prompt_tokens: Option<usize>,

    /// The number of sequences. Each has the same prompt
    #[arg(long, value_name = "N", default_value_t = 1)]
    batch: u32,

    /// f32, f16 or bf16; for a quantised model, selects the unquantised version [default: the
    /// model's own]
    #[arg(long)]
    dtype: Option<DType>,

    /// A recipe or a folder of recipes, whose kernels are added to the shipped ones
    #[arg(long, value_name = "DIR")]
    recipes: Vec<PathBuf>,

    /// The chip: a name or a SoC file
    #[arg(long, value_name = "NAME|FILE", default_value = "Ascend910B2")]
    soc: String,

    /// Split the model across this many devices, by tensor parallelism [default: 1, or all of
    /// --cluster]
    #[arg(long, value_name = "N")]
    devices: Option<usize>,

    /// How the devices are linked: a cluster file, mesh8, ring8, two_servers or a3_servers [default: the
    /// chip's own servers]
    #[arg(long, value_name = "NAME|FILE")]
    cluster: Option<PathBuf>,

    /// Give each device some experts whole, in place of a slice of every expert
    #[arg(long, requires = "estimate")]
    expert_parallel: bool,

    /// Do not fuse biases, residuals or collectives into matrix multiplications
    #[arg(long)]
    no_fusion: bool,

    /// After a run, also show the simulated time of each operator
    #[arg(long)]
    profile: bool,

    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    let Err(error) = execute(&arguments) else { return ExitCode::SUCCESS };
    if error.downcast_ref::<io::Error>().is_some_and(|it| it.kind() == ErrorKind::BrokenPipe) {
        return ExitCode::SUCCESS;
    }
    let is_rendered = matches!(error.downcast_ref(), Some(catlass_gen::Error::Rejected(_)));
    tell(&format!("{}{error}", if is_rendered { "" } else { "error: " }));
    if arguments.json {
        let _ = writeln!(io::stdout(), "{:#}", json!({"ok": false, "error": error.to_string()}));
    }
    ExitCode::FAILURE
}

fn execute(arguments: &Arguments) -> Result<()> {
    let (started, soc) = (Instant::now(), arguments.soc.parse::<Soc>()?);
    let (mut registry, mut own) = (Registry::new(), Registry::new());
    catlass_kernels::register_all(&mut registry)?;
    catlass_collectives::register_all(&mut registry)?;
    catlass_ops_math::register_all(&mut registry)?;
    catlass_ops_nn::register_all(&mut registry)?;
    catlass_ops_transformer::register_all(&mut registry)?;
    for path in &arguments.recipes {
        catlass_gen::load(path)?.register(&mut own)?;
    }

    let topology = match arguments.cluster.as_ref().map(Topology::discover).transpose()? {
        Some(cluster) => cluster.first(arguments.devices.unwrap_or(cluster.devices()))?,
        None => Topology::for_chip(&soc, arguments.devices.unwrap_or(1))?,
    };
    let model = Model::open(&arguments.model)?;
    let (devices, batch) = (topology.devices(), arguments.batch as usize);
    let mut setup = Setup::new(soc.clone())
        .topology(topology)
        .batch(batch)
        .expert_parallel(arguments.expert_parallel)
        .enable_fusion(!arguments.no_fusion);
    let is_narrow = model.is_quantised() && arguments.dtype.is_none();
    let own_dtype =
        if arguments.estimate || is_narrow { Model::dtype } else { Model::stored_dtype };
    let dtype = arguments.dtype.map_or_else(|| own_dtype(&model), Ok)?;
    if !is_narrow {
        setup = setup.dtype(dtype);
    }
    if !arguments.estimate {
        model.check_runs(&setup)?;
    }
    catlass_gen::load_standard(&model.products(&setup)?, &soc)?.register(&mut registry)?;
    registry.shadow(&own)?;

    let (quantisation, parameters) = (model.quantisation(), model.parameters());
    let links = (devices > 1).then(|| {
        arguments.cluster.as_ref().map_or_else(|| servers(&soc), |it| it.display().to_string())
    });
    let mut summary = Summary::new(Subject {
        soc: soc.clone(),
        devices,
        links,
        batch,
        dtype,
        quantisation,
        is_narrow,
        parameters,
    });
    match (&arguments.prompt, arguments.prompt_tokens.unwrap_or(0)) {
        (Some(prompt), _) => {
            generate(arguments, prompt, (&model, &registry, &setup), &mut summary)?
        }
        (None, prompt_tokens) => {
            // A very long prompt can take a minute.
            let spinner = ProgressBar::new_spinner()
                .with_message("estimating")
                .with_finish(ProgressFinish::AndClear);
            spinner.enable_steady_tick(Duration::from_millis(200));
            let it = estimate(&model, &registry, &setup, prompt_tokens, arguments.tokens as usize)?;
            summary.caveats = Some(it.caveats);
            summary.record(
                [prompt_tokens, arguments.tokens as usize],
                it.prefill,
                it.decode,
                it.memory,
            );
        }
    }
    summary.host_seconds = started.elapsed().as_secs_f64();

    if !arguments.recipes.is_empty() && !summary.uses_any(&own) {
        let narrow = if is_narrow { ", or the types of their quantisation," } else { "" };
        tell(&format!(
            "note: no layer used a kernel from --recipes; the layers need {dtype}{narrow} and a column-major B on {}, and `catlass-gen route` explains why a kernel is not chosen",
            soc.name()
        ));
    }
    let shows_table = arguments.estimate || arguments.profile;
    match (arguments.json, arguments.estimate) {
        (true, _) => writeln!(io::stdout(), "{:#}", summary.json())?,
        (false, true) => writeln!(io::stdout(), "{}", summary.text(shows_table))?,
        (false, false) => tell(&format!("\n{}", summary.text(shows_table))),
    }
    Ok(())
}

fn servers(soc: &Soc) -> String {
    format!("{:?} servers", soc.server())
}

/// Continues the prompt, printing each token's text as it is generated.
fn generate(
    arguments: &Arguments,
    prompt: &str,
    (model, registry, setup): (&Model, &Registry, &Setup),
    summary: &mut Summary,
) -> Result<()> {
    const SHOWN_LOGITS: usize = 5;
    let show = |text: &str| match arguments.json {
        true => Ok(()),
        false => io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()),
    };
    let (tokenizer, tokens) = (model.tokenizer()?, arguments.tokens as usize);
    let ends = if arguments.ignore_eos { Vec::new() } else { model.end_tokens()? };
    let mut ids = tokenizer.encode(prompt)?;
    summary.prompt_ids.clone_from(&ids);
    let mut session = Session::load(model, registry, setup, model.positions(ids.len(), tokens)?)?;
    let (mut stream, prompt_tokens, mut passes) = (tokenizer.stream(&ids)?, ids.len(), Vec::new());
    while passes.len() < tokens {
        let pass = session.feed(&ids)?;
        let (top_ids, top_logits): (Vec<_>, _) = pass.best(SHOWN_LOGITS).into_iter().unzip();
        let (id, text) = (top_ids[0], stream.push(top_ids[0])?);
        show(if passes.is_empty() { prompt } else { "" })?;
        show(&text)?;
        summary.steps.push(Step { id, text, top_ids, top_logits, time_us: pass.costs.time_us() });
        passes.push(pass.costs);
        ids = vec![id];
        if ends.contains(&id) {
            break;
        }
    }
    let decode = Costs::mean(passes[1..].iter());
    summary.record([prompt_tokens, passes.len()], passes.swap_remove(0), decode, session.memory());
    Ok(show("\n")?)
}

/// Writes a line to stderr, ignoring errors: there is nowhere left to report them.
fn tell(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}
