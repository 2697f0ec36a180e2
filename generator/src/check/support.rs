//! Rules on what the chip can do at all.

use super::{Config, Violation};
use crate::diagnostic::Code;
use crate::recipe::Stage;

pub(super) fn check(Config { recipe, stages, unit_flag, .. }: &Config) -> Vec<Violation> {
    let (soc, [a, b, _]) = (&recipe.soc, recipe.dtypes);
    let mut found = Vec::new();
    if a != b {
        let message = format!("the cube multiplies operands of one type, not {a} by {b}");
        found.push(Violation::new(Code::Types, ["dtype.b", "dtype.a"], message));
    } else if soc.peak_tflops(a).is_none() {
        let message = format!("the cube of {} cannot multiply {a}", soc.name());
        found.push(Violation::new(Code::Types, ["dtype.a"], message));
    }

    if *unit_flag && !soc.has_unit_flag() {
        found.push(Violation::new(
            Code::UnitFlag,
            ["unit_flag"],
            format!("{} has no unit flag", soc.name()),
        ));
    } else if *unit_flag && stages[Stage::L0c] > 1 {
        let message = format!("the unit flag needs one stage of L0C, not {}", stages[Stage::L0c]);
        found.push(Violation::new(Code::UnitFlag, ["unit_flag", "buffering.l0c"], message));
    }
    found
}
