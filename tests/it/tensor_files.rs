//! `run` on tensors from files.

use std::fs;

use catlass_runtime::bf16;
use npyz::{Order, WriterBuilder};
use safetensors::tensor::TensorView;
use safetensors::{Dtype, SafeTensors};

use crate::support::Project;

fn npy(shape: &[u64], order: Order, dtype: &str, values: &[f64]) -> Vec<u8> {
    let mut bytes = Vec::new();
    let options = npyz::WriteOptions::new().dtype(npyz::DType::Plain(dtype.parse().unwrap()));
    let mut writer = options.shape(shape).order(order).writer(&mut bytes).begin_nd().unwrap();
    writer.extend(values.iter().copied()).unwrap();
    writer.finish().unwrap();
    bytes
}

/// A is 2 × 3, and the weights are 2 × 3 as a linear layer stores them.
fn project() -> Project {
    let project = Project::with(&[("r.yaml", "dtype: bf16\nlayout: {b: col_major}")]);
    project.write("a.npy", npy(&[2, 3], Order::C, "<f8", &[1.0, 2.0, 3.0, 4.0, 5.0, 6.0]));
    project
        .write("fortran.npy", npy(&[2, 3], Order::Fortran, ">f8", &[1.0, 4.0, 2.0, 5.0, 3.0, 6.0]));
    let weights = [1.0, 0.0, -1.0, 2.0, 2.0, 2.0].map(bf16::from_f32);
    let view = TensorView::new(Dtype::BF16, vec![2, 3], bytemuck::cast_slice(&weights)).unwrap();
    project
        .write("model.safetensors", safetensors::serialize([("up.weight", view)], None).unwrap());
    project
}

const PRODUCT: [f32; 4] = [-2.0, 12.0, -2.0, 30.0];

#[test]
fn files_give_the_shape_and_the_values() {
    let project = project();
    for a in ["a.npy", "fortran.npy"] {
        let inputs = format!("run r.yaml --input a={a} --input b=model.safetensors:up.weight.T");
        assert_eq!(project.json(&format!("{inputs} --output c.npy"), 0)["verified"], true);
        let written = fs::read(project.path("c.npy")).unwrap();
        assert_eq!(npyz::NpyFile::new(&written[..]).unwrap().into_vec::<f32>().unwrap(), PRODUCT);

        project.json(&format!("{inputs} --output c.safetensors"), 0);
        let written = fs::read(project.path("c.safetensors")).unwrap();
        let c = SafeTensors::deserialize(&written).unwrap().tensor("c").unwrap();
        assert_eq!(c.data(), bytemuck::cast_slice::<_, u8>(&PRODUCT.map(bf16::from_f32)));
    }
}

#[test]
fn a_wrong_tensor_names_its_cause() {
    let project = project();
    let whole = fs::read(project.path("a.npy")).unwrap();
    project.write("short.npy", &whole[..whole.len() - 1]);
    project.write("text.npy", "1,2,3");
    project.write("text.safetensors", "version https://git-lfs.github.com/spec/v1");
    let header =
        String::from_utf8_lossy(&whole[10..128]).replace("(2, 3, ", "(4294967296, 4294967296, ");
    project.write(
        "huge.npy",
        [&whole[..10], format!("{:118}", header.trim_end()).as_bytes()].concat(),
    );
    for (inputs, why) in [
        ("a=huge.npy", "cut short"),
        ("b=model.safetensors:up.weight.T --output ./model.safetensors", "the input `b`"),
        ("a=a.npy b=model.safetensors:up.weight", "add `.T` for its transpose"),
        ("a=a.npy --shape 2x2x4", "k = 4, as in --shape"),
        ("b=model.safetensors:up.wieght", "did you mean `up.weight`?"),
        ("a=short.npy", "cut short"),
        ("a=text.npy", "not a .npy file"),
        ("a=text.safetensors", "not a .safetensors file"),
        ("bias=a.npy", "does not take"),
    ] {
        project.refuses(&format!("run r.yaml --input {inputs}"), why);
    }
}

#[test]
fn an_input_that_overflows_its_type_gets_a_warning() {
    let project = project();
    project.write("large.npy", npy(&[1, 2], Order::C, "<f8", &[1.0, 1e39]));
    assert!(
        project.run("run r.yaml --input a=large.npy").stderr.contains("`a` has values too large")
    );
    assert_eq!(project.run("run r.yaml --input a=a.npy").stderr, "");
}

#[test]
fn a_nan_in_an_input_is_expected_in_the_output() {
    let project = project();
    project.write("nan.npy", npy(&[1, 3], Order::C, "<f8", &[1.0, f64::NAN, f64::INFINITY]));
    assert_eq!(project.json("run r.yaml --input a=nan.npy", 0)["verified"], true);
}
