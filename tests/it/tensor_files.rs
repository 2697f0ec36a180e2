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
        (
            "b=model.safetensors:up.weight.T --output ./model.safetensors",
            "is the input model.safetensors",
        ),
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

#[test]
fn arrays_of_ml_dtypes_are_read_as_their_own_types() {
    let project = Project::with(&[]);
    project.write_npy("b.npy", &[2, 2], &[1.0, 0.0, 0.0, 1.0]);
    // −1 and 3 in each type, by its specification, under the name that `np.save` gives the type.
    let arrays: [(_, _, &[u8]); 6] = [
        ("bf16", "<V2", &[0x80, 0xbf, 0x40, 0x40]),
        ("f32", "|V2", &[0x80, 0xbf, 0x40, 0x40]),
        ("f8e4m3", "<V1", &[0xb8, 0x44]),
        ("f8e5m2", "<f1", &[0xbc, 0x42]),
        ("f16", "<f1", &[0xbc, 0x42]),
        ("i4", "<V1", &[0x0f, 0x03]),
    ];
    let run = "run r.yaml --input a=a.npy b=b.npy --output c.npy";
    for (dtype, descr, bytes) in arrays {
        project.write("r.yaml", format!("dtype: {dtype}"));
        project.write_raw_npy("a.npy", descr, &[1, 2], bytes);
        project.json(run, 0);
        assert_eq!(project.read_npy("c.npy"), [-1.0, 3.0], "{dtype}");
    }

    project.write_raw_npy("a.npy", "<V1", &[1, 2], &[0xb8, 0x44]);
    for (dtype, why) in
        [("f16", "which of ml_dtypes'"), ("f8e5m2", "which of ml_dtypes'"), ("i4", "from -8 to 7")]
    {
        project.write("r.yaml", format!("dtype: {dtype}"));
        project.refuses(run, why);
    }
}
