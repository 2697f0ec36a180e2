//! The rules on an attention recipe.

use catlass_base::{DType, FRACTAL, Soc};

use super::PIECE_ROWS;
use crate::check::config::MAX_LINES;
use crate::check::support::with_chips_that;
use crate::check::{Buffers, Config, Violation, capacity, events};
use crate::diagnostic::Code;
use crate::recipe::{AXES, Attention, K, M, N, Recipe, Schedule, Stage};

pub(in crate::check) fn check(
    config: &Config,
    buffers: &Buffers,
    attention: Attention,
) -> Vec<Violation> {
    let mut found = computation(&config.recipe, attention);
    if found.is_empty() {
        found.extend(sizes(config, attention));
        found.extend(capacity::check(config, buffers));
        found.extend(events::check(config, buffers));
    }
    found
}

fn computation(
    recipe @ Recipe { soc, dtypes: [q, k, y], .. }: &Recipe,
    attention: Attention,
) -> Vec<Violation> {
    let is_float = |dtype: &DType| matches!(dtype, DType::F16 | DType::Bf16 | DType::F32);
    let types = |key: &str, message| vec![Violation::new(Code::Types, [key], message)];
    let can = |soc: &Soc| {
        !soc.is_coupled()
            && soc.multiplies(*q, *q)
            && soc.vector_writes(*q)
            && soc.vector_writes(*y)
    };
    if q != k || !is_float(q) {
        return types(
            "dtype.b",
            format!("attention takes q, k and v in one of f16, bf16 and f32, not {q} and {k}"),
        );
    } else if !is_float(y) {
        return types("dtype.c", format!("attention gives f16, bf16 or f32, not {y}"));
    } else if !can(soc) {
        let message = format!(
            "attention needs a cube for {q} with vector cores beside it, which {} lacks",
            soc.name()
        );
        return vec![with_chips_that(
            Violation::new(Code::Combination, ["op", "soc"], message),
            can,
        )];
    }
    let schedule = recipe.policy.schedule;
    let rules = [
        (
            recipe.sizes.l1_a_k.is_some(),
            "tile.l1_a_k",
            "attention keeps whole heads of q in L1, so `tile.l1_a_k` does not apply".to_owned(),
        ),
        (
            !matches!(schedule, Schedule::RoundRobin | Schedule::SplitK(_)),
            "schedule",
            format!(
                "attention's schedules are `split_k` and `round_robin`, not `{}`",
                schedule.name()
            ),
        ),
        (
            attention.head > MAX_LINES,
            "attention.head",
            format!("a head has at most {MAX_LINES} elements"),
        ),
    ];
    let broken = rules.into_iter().filter(|(is_broken, ..)| *is_broken);
    broken.map(|(_, key, message)| Violation::new(Code::Combination, [key], message)).collect()
}

fn sizes(
    Config { recipe, l1, l0, ub, stages, .. }: &Config,
    attention: Attention,
) -> Vec<Violation> {
    let mut found = Vec::new();
    let given = [
        ("tile.l1", recipe.sizes.l1),
        ("tile.l0", recipe.sizes.l0),
        ("tile.ub", recipe.sizes.ub.map(|[_, n]| [0, n, 0])),
    ];
    for (key, tile) in given {
        for (name, size) in AXES
            .iter()
            .zip(tile.unwrap_or_default())
            .filter(|(_, size)| !size.is_multiple_of(FRACTAL))
        {
            let message =
                format!("`{key}` has {name} = {size}, which is not a multiple of {FRACTAL}");
            let label = format!("a fractal has sides of {FRACTAL}");
            found.push(Violation {
                label,
                ..Violation::new(Code::Alignment, [format!("{key}.{name}")], message)
            });
        }
    }
    let longest = l1[K].max(attention.value_head.next_multiple_of(FRACTAL));
    let rules = [
        (
            l0[M] != l1[M],
            "tile.l0",
            format!("one `mmad` takes all {} rows of a task, not {}", l1[M], l0[M]),
        ),
        (
            l1[N] > l1[K],
            "tile.l1",
            format!("a chunk of {} keys is longer than a step of {}", l1[N], l1[K]),
        ),
        (
            ub[M] * ub[N] < PIECE_ROWS[2] * longest,
            "tile.ub",
            format!(
                "a piece must hold {} rows of {longest}, and has {} elements",
                PIECE_ROWS[2],
                ub[M] * ub[N]
            ),
        ),
        (
            stages[Stage::Ub] < 2,
            "buffering.ub",
            "the softmax keeps a piece in one stage of UB while it loads another".to_owned(),
        ),
    ];
    let broken = rules.into_iter().filter(|(is_broken, ..)| *is_broken);
    found.extend(broken.map(|(_, key, message)| Violation::new(Code::FieldLimit, [key], message)));
    found
}
