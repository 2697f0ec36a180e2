//! The router's rules, on kernels that only describe themselves.

use catlass_runtime::boost_comm::*;
use catlass_runtime::kernel::Launch;
use catlass_runtime::kernel::gemm::MATMUL;
use catlass_runtime::{DType, Device, Error, Result, Soc, Tensor, TensorDesc};

#[derive(Clone, Copy)]
struct Described {
    library: &'static str,
    version: &'static str,
    name: &'static str,
    priority: i32,
    preference: Preference,
    estimate_us: f64,
    refuses: bool,
    signature: Signature,
}

const PLAIN: Described = Described {
    library: "ours",
    version: "1.0.0",
    name: "plain",
    priority: 50,
    preference: Preference::Indifferent,
    estimate_us: 10.0,
    refuses: false,
    signature: MATMUL,
};

impl Kernel for Described {
    fn name(&self) -> &str {
        self.name
    }
    fn signature(&self) -> Signature {
        self.signature
    }
    fn supports(&self, _: &Request) -> Result<(), String> {
        if self.refuses { Err("it refuses".into()) } else { Ok(()) }
    }
    fn estimate_us(&self, _: &Request) -> f64 {
        self.estimate_us
    }
    fn prepare(&self, _: &Request, _: &Call, _: &Tensor) -> Result<Launch> {
        Ok(Launch::new(self.name, 1))
    }
    fn preference(&self, _: &Request) -> Preference {
        self.preference
    }
    fn priority(&self) -> i32 {
        self.priority
    }
}

fn library(kernel: Described) -> Library {
    Library::new(kernel.library, kernel.version).unwrap().with(kernel)
}

fn registry(kernels: &[Described]) -> Registry {
    let mut registry = Registry::new();
    kernels.iter().for_each(|&kernel| registry.register(library(kernel)).unwrap());
    registry
}

fn route(kernels: &[Described], backend: Option<&str>, version: Option<&str>) -> Result<Route> {
    let square = TensorDesc::new(DType::F16, [8, 8]);
    let request =
        Request::new(&MATMUL, &Soc::named("910B2")?, vec![square; 2], Options::default())?;
    let mut selection = Selection::default();
    (selection.backend, selection.version) = (backend.map(Into::into), version.map(Into::into));
    registry(kernels).route("MatMul", &request, &selection)
}

#[test]
fn the_rank_is_range_then_priority_then_time_then_name_in_any_order_of_registration() {
    let best_first = [
        Described {
            name: "specialist",
            priority: 100,
            preference: Preference::Inside,
            estimate_us: 99.0,
            ..PLAIN
        },
        Described { name: "quick", priority: 100, estimate_us: 1.0, ..PLAIN },
        Described { name: "slow", priority: 100, ..PLAIN },
        Described { name: "z", library: "first", ..PLAIN },
        PLAIN,
        Described { name: "pushy", priority: 10, preference: Preference::Inside, ..PLAIN },
        Described { name: "outside", priority: 999, preference: Preference::Outside, ..PLAIN },
        Described { name: "unable", priority: 999, refuses: true, ..PLAIN },
    ];
    for turn in 0..best_first.len() {
        let mut shuffled = best_first;
        shuffled.rotate_left(turn);
        shuffled[turn..].reverse();
        let route = route(&shuffled, None, None).unwrap();
        assert!(
            route
                .candidates
                .iter()
                .map(|found| &found.name)
                .eq(best_first.map(|kernel| kernel.name)),
            "{route}"
        );
    }
}

#[test]
fn the_newest_version_that_meets_the_requirement_and_accepts_runs() {
    let versions = [("1.9.0", false), ("1.10.0", false), ("2.0.0", true), ("3.0.0-rc.1", false)];
    let kernels = versions.map(|(version, refuses)| Described { version, refuses, ..PLAIN });
    for (requirement, wanted) in
        [(None, "1.10.0"), (Some("<1.10"), "1.9.0"), (Some("3.0.0-rc.1"), "3.0.0-rc.1")]
    {
        let route = route(&kernels, Some("ours"), requirement).unwrap();
        assert_eq!(route.chosen().unwrap().version, wanted);
    }
    assert!(route(&kernels, None, Some("^1")).unwrap_err().to_string().contains("needs a backend"));
}

#[test]
fn a_forced_backend_never_falls_back_but_names_those_that_would_work() {
    let kernels = [PLAIN, Described { library: "theirs", refuses: true, ..PLAIN }];
    let forced = route(&kernels, Some("theirs"), None).unwrap();
    assert!(forced.chosen().is_none());
    assert_eq!(forced.other_backends, ["ours"]);
    assert!(matches!(
        route(&kernels, Some("nobody"), None),
        Err(Error::Unknown { what: "backend", .. })
    ));
}

#[test]
fn a_library_registers_wholly_or_not_at_all() {
    let mut registry = registry(&[PLAIN]);
    let other =
        Described { signature: Signature::new("Other", &["x"], |x, _| Ok(x[0].clone())), ..PLAIN };
    let unary = Described {
        signature: Signature::new("MatMul", &["x"], |x, _| Ok(x[0].clone())),
        name: "unary",
        ..PLAIN
    };
    for conflicting in [PLAIN, unary] {
        assert!(matches!(
            registry.register(library(other).with(conflicting)),
            Err(Error::Registration(_))
        ));
        assert!(matches!(
            registry.get_operation("Other"),
            Err(Error::Unknown { what: "operator", .. })
        ));
    }
}

#[test]
fn a_malformed_request_is_its_own_error_and_an_empty_one_needs_no_launch() {
    let (registry, mut npu) = (registry(&[PLAIN]), Device::new("910B2").unwrap());
    let matmul = registry.get_operation("MatMul").unwrap();
    let wide = npu.upload(&[0.0_f32; 6], [2, 3]).unwrap();
    let square = wide.narrow(1, 0..2).unwrap();
    for (result, why) in [
        (matmul.call(&mut npu, &[&wide, &wide]), "B needs 3 rows"),
        (matmul.call(&mut npu, &[&wide]), "is given 1 input"),
        (matmul.clone().output(&square).call(&mut npu, &[&square, &square]), "overlaps an input"),
    ] {
        assert!(
            matches!(&result, Err(Error::Invalid(message)) if message.contains(why)),
            "{result:?}"
        );
    }

    let none = matmul.call(&mut npu, &[&square.narrow(0, 0..0).unwrap(), &wide]).unwrap();
    assert_eq!(none.shape(), [0, 3]);
    assert!(npu.synchronize().unwrap().is_empty());
}
