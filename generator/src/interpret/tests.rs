//! The interpreter against rustc: each program below is compiled into the test as well.

use catlass_runtime::kernel::binding::{Value, Word};

use super::items::{File, lower};
use super::machine::Machine;

/// Interprets `run(input)`, and gives its result or `file:line: message`.
fn interpret(source: &str, input: usize) -> Result<usize, String> {
    let syntax = syn::parse_file(source).unwrap();
    let (program, entries) =
        lower(&[File { name: "test.rs", syntax: &syntax, origins: &Default::default() }], &["run"])
            .map_err(|error| error.to_string())?;
    let (entry, mut registers) = (&entries["run"], program.registers.clone());
    registers[entry.parameters[0].register as usize] = Value::Usize(input);
    Machine::new(&program, &mut registers, None)
        .call(entry.function)
        .map_err(|stop| format!("{}: {}", program.places[stop.place as usize], stop.message))?;
    Ok(usize::unwrap(&registers[entry.result.register as usize]))
}

macro_rules! agrees_with_rustc {
    ($($name:ident { $($item:item)* })*) => {$(
        #[test]
        fn $name() {
            $($item)*
            for input in 0..40 {
                assert_eq!(interpret(stringify!($($item)*), input), Ok(run(input)), "input {input}");
            }
        }
    )*};
}

agrees_with_rustc! {
    arithmetic_and_casts {
        const UNIT: usize = 10_usize.div_ceil(3) * 2;
        fn run(n: usize) -> usize {
            let scaled = (-(n as f32) * 0.75 - 2.5) / -0.5;
            let rounded = n.next_multiple_of(UNIT) + n.saturating_sub(7).min(20).max(n / 9) % 11;
            rounded * 1000 + scaled as usize + (n.is_multiple_of(3) || !(n > 9 && scaled <= 40.0)) as usize
        }
    }

    loops_and_their_exits {
        fn run(n: usize) -> usize {
            let mut sum = 0;
            for i in (2..=n).step_by(3) {
                if i == 8 {
                    continue;
                }
                for j in 0..i {
                    if j * j > n {
                        break;
                    }
                    sum += i * j;
                }
                if sum > 700 {
                    return i;
                }
            }
            sum
        }
    }

    structs_and_arrays_are_copied {
        #[derive(Clone, Copy)]
        struct Pair { low: usize, high: [usize; 2] }
        fn run(n: usize) -> usize {
            let first = Pair { high: [n, 2 * n], low: 1 };
            let mut pairs = [first; 3];
            let before = pairs;
            pairs[n % 3].high[n % 2] *= 5;
            pairs[(n + 1) % 3] = Pair { low: 9, ..pairs[n % 3] };
            let mut digest = before[n % 3].high[n % 2] + pairs.len();
            for pair in pairs {
                digest = digest * 7 + pair.low + pair.high[0] + 3 * pair.high[1];
            }
            digest
        }
    }

    calls_share_registers_but_not_changes {
        fn mix(a: usize, mut b: usize) -> usize {
            b += 1;
            if a < b { 3 * a + b } else if a == b { 0 } else { a - b }
        }
        fn run(n: usize) -> usize {
            let mut x = n;
            let old = x;
            let sum = x + { x += 5; x };
            mix(mix(sum, 7), mix(old, x)) + mix(x, 2)
        }
    }
}

#[test]
fn what_is_outside_the_subset_or_ill_typed_is_reported_at_its_line() {
    let cases = [
        ("while n > 0 {} n", "a loop other than `for` is outside the kernel subset"),
        ("let v = vec![n]; n", "a macro other than `assert!`"),
        ("let x: u8 = 1; n", "the type `u8` is outside"),
        ("let r = &n; n", "a reference other than `core`"),
        ("n + 1.0", "expected `usize`, found `f32`"),
        ("n = 2; n", "only what is declared `mut`"),
        ("run(n)", "`run` uses itself"),
        ("let count = n; cuont", "there is no value `cuont`; did you mean `count`?"),
        ("n.pow(2)", "no function in the kernel subset named `usize::pow`"),
        ("Flag::new(Pipe::Cube, 1); n", "`Flag::new` takes 3 arguments, not 2"),
        ("let a = [n; 100000]; n", "a kernel may hold 65536 scalars"),
        ("n - 2", "1 - 2 overflows"),
        ("n / (n - 1)", "1 is divided by zero"),
        ("[n][n]", "index 1 is past an array of 1"),
        ("for _ in (0..n).step_by(n - 1) {} n", "`step_by` is given zero"),
        ("assert!(n == 0, \"too large\"); n", "too large"),
    ];
    for (body, wanted) in cases {
        let error = interpret(&format!("fn run(n: usize) -> usize {{\n{body}\n}}"), 1).unwrap_err();
        assert!(error.starts_with("test.rs:2: ") && error.contains(wanted), "{body}: {error}");
    }
}

#[test]
fn a_failed_constant_assertion_rejects_the_program() {
    let source =
        "const A: Slots = Slots::new(Space::L0b, Layout::Nz, DType::F16, 128, 256).times(2);
                  const _: () = assert!(A.end() <= 65536, \"L0B overflows\");
                  fn run(n: usize) -> usize { n }";
    assert_eq!(interpret(source, 0), Err("test.rs:2: L0B overflows".into()));
}
