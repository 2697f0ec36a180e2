//! What a printer needs of the source is in the tree.

use catlass_language::Type;
use catlass_language::tree::{Item, Kind, Role};

use super::checked;

const SOURCE: &str = "//! The buffer map.

use catlass_runtime::kernel::{Core, Pipe};

/// How often.
const ROUNDS: usize = 2 * 3;

/// A pair.
#[derive(Clone, Copy)]
struct Pair {
    /// Its lower half.
    low: usize,
}

/// Waits.
fn wait(core: &mut Core) {
    let mut count = 0;

    // Why it waits.
    core.barrier(Pipe::Cube);
}
";

#[test]
fn the_tree_keeps_names_comments_order_and_named_calls() {
    let program = checked(SOURCE).unwrap();
    let module = &program.modules[1];
    assert_eq!(module.heading, ["//! The buffer map."]);
    let [Item::Constant(rounds), Item::Struct(pair), Item::Function(wait)] = &module.items[..]
    else {
        panic!("the items are out of order");
    };

    let rounds = &program.constants[*rounds];
    assert_eq!((&*rounds.name, &*rounds.comments[1]), ("ROUNDS", "/// How often."));
    assert!(matches!(rounds.body.value.kind, Kind::Arithmetic(..)));
    assert_eq!(pair.comments, ["", "/// A pair."]);
    assert_eq!(pair.fields[0].comments, ["/// Its lower half."]);

    let wait = &program.functions[*wait];
    assert_eq!(wait.comments, ["", "/// Waits."]);
    let count = &wait.body.variables[1];
    assert_eq!((&*count.name, &count.ty, count.is_mutable), ("count", &Type::I32, true));
    let Kind::Block(statements) = &wait.body.value.kind else { panic!("the body is no block") };
    assert_eq!(statements[0].role, Role::Let(1));
    assert_eq!(statements[1].comments, ["", "// Why it waits."]);
    let Kind::Api(function, arguments) = &statements[1].value.kind else { panic!("no call") };
    assert_eq!(function.path, "Core::barrier");
    assert!(matches!(&arguments[1].kind, Kind::ApiConstant { path, .. } if path == "Pipe::Cube"));
}
