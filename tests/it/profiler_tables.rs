//! The products that `tune` reads from msprof's `op_summary` and torch_npu's `kernel_details`.

use serde_json::{Value, json};

use crate::support::Project;
use crate::workloads::problems;

const PLAIN: &str = "dtype: f16";

/// Each row is `operator | input shapes | types | formats | output shape | type | format`. The file has
/// the profiler's double quoting, and the tab that keeps a spreadsheet from rounding a start time.
fn project(recipe: &str, rows: &[&str]) -> Project {
    let mut table = "Device_id,Name,Type,Start Time(us),HF32 Eligible,Input Shapes,Input Data Types,Input Formats,Output Shapes,Output Data Types,Output Formats\n".to_owned();
    for row in rows {
        let cells = Vec::from_iter(row.split('|').map(str::trim));
        let [kind, inputs, types, formats, output, dtype, format] = cells[..] else {
            panic!("{row}")
        };
        table += &format!(
            "0,aclnn,{kind},1700000000000000.125\t,NO,\"\"\"{inputs}\"\"\",{types},{formats},\"\"\"{output}\"\"\",{dtype},{format}\n"
        );
    }
    Project::with(&[("r.yaml", recipe), ("p.csv", &table)])
}

fn list(recipe: &str, rows: &[&str]) -> Value {
    project(recipe, rows).json("tune r.yaml --shapes p.csv --list", 0)
}

#[track_caller]
fn assert_read(cases: &[(&str, &str)]) {
    let (rows, expected): (Vec<&str>, Vec<&str>) = cases.iter().copied().unzip();
    let shown = list(PLAIN, &rows);
    assert_eq!(shown["skipped"], json!([]));
    assert_eq!(problems(&shown), expected);
}

#[test]
fn fractals_are_read_as_the_matrices_that_they_hold() {
    assert_read(&[
        // 48 × 80 by 80 × 112, all in fractals of 16 × 16.
        (
            "MatMul | 5,3,16,16;7,5,16,16 | FLOAT16;FLOAT16 | FRACTAL_NZ;FRACTAL_NZ | 7,3,16,16 | FLOAT16 | FRACTAL_NZ",
            "48x112x80 f16, B zn",
        ),
        // The weight is 112 × 80.
        (
            "MatMulV2 | 3,80;5,7,16,16 | DT_BF16;DT_BF16 | ND;FRACTAL_NZ | 3,112 | DT_BF16 | ND",
            "3x112x80 bf16, B nz",
        ),
        // A gives m and k, and the bias n, without their padding.
        (
            "MatMulV2 | 7,70;7,5,16,16;100 | FLOAT16;FLOAT16;FLOAT16 | ND;FRACTAL_NZ;ND | 7,1,16,16 | FLOAT16 | FRACTAL_NZ",
            "7x100x70 f16, B zn, bias",
        ),
        (
            "BatchMatMul | 6,2,3,16,16;6,2,5,16,16 | FLOAT16;FLOAT16 | FRACTAL_NZ;FRACTAL_NZ | 6,40,80 | FLOAT16 | ND",
            "6x40x80x32 f16, B nz",
        ),
        // 32 bytes are 8 of f32.
        (
            "MatMulV3 | 4,48;6,2,16,8 | FLOAT;FLOAT | ND;FRACTAL_NZ | 4,32 | FLOAT | ND",
            "4x32x48 f32, B nz",
        ),
        // The shape from before the cast.
        (
            "GroupedMatmul | 24,64;3,64,96;;;;;;3 | DT_BF16;DT_BF16;FLOAT;UINT64;FLOAT;FLOAT16;FLOAT16;INT64 | ND;FRACTAL_NZ;ND;ND;ND;ND;ND;ND | 24,96 | DT_BF16 | ND",
            "24x96x64 bf16, B zn, grouped_gemm",
        ),
    ]);
}

#[test]
fn quantised_products_keep_their_scales_whether_or_not_absent_inputs_have_a_place() {
    assert_read(&[
        (
            "QuantBatchMatmulV3 | 1,64;3,4,16,32;96;96 | INT8;INT8;UINT64;INT32 | ND;FRACTAL_NZ;ND;ND | 1,96 | FLOAT16 | ND",
            "1x96x64 i8 × i8 to f16, B zn, bias, col_scale",
        ),
        (
            "QuantBatchMatmulV3 | 2,64;96,64;96;2 | INT8;INT8;DT_BF16;FLOAT | ND;ND;ND;ND | 2,96 | DT_BF16 | ND",
            "2x96x64 i8 × i8 to bf16, B col_major, col_scale, row_scale",
        ),
        (
            "QuantBatchMatmulV3 | 3,64;64,96;96;;96;3 | INT8;INT8;FLOAT;DT_UNDEFINED;DT_BF16;FLOAT | ND;ND;ND;NULL;ND;ND | 3,96 | DT_BF16 | ND",
            "3x96x64 i8 × i8 to bf16, col_scale, row_scale, bias",
        ),
        // With m = n, only its place tells a bias from a per-token scale.
        (
            "QuantBatchMatmulV3 | 96,64;64,96;96;;96 | INT8;INT8;FLOAT;DT_UNDEFINED;FLOAT | ND;ND;ND;NULL;ND | 96,96 | DT_BF16 | ND",
            "96x96x64 i8 × i8 to bf16, col_scale, bias",
        ),
        (
            "QuantBatchMatmulV3 | 4,64;64,96;96 | INT8;INT8;FLOAT | ND;ND;ND | 4,96 | INT32 | ND",
            "4x96x64 i8",
        ),
        (
            "QuantBatchMatmulV3 | 5,64;64,96;1;1 | INT8;INT8;UINT64;FLOAT | ND;ND;ND;ND | 5,96 | INT8 | ND",
            "5x96x64 i8 × i8 to i8, col_scale, x+out_offset",
        ),
        (
            "QuantBatchMatmulV4 | 6,128;96,128;6,1;96 | INT8;DT_INT4;FLOAT;FLOAT | ND;ND;ND;ND | 6,96 | FLOAT16 | ND",
            "6x96x128 i8 × i4 to f16, B col_major, col_scale, row_scale",
        ),
        (
            "WeightQuantBatchMatmulV2 | 7,64;96,64;96,1;96 | DT_BF16;INT8;DT_BF16;FLOAT | ND;ND;ND;ND | 7,96 | DT_BF16 | ND",
            "7x96x64 bf16 × i8 to bf16, B col_major, col_scale, bias",
        ),
        (
            "WeightQuantBatchMatmulV2 | 8,64;64,96;96;96;;; | FLOAT16;INT8;FLOAT16;FLOAT16 | ND;ND;ND;ND | 8,96 | FLOAT16 | ND",
            "8x96x64 f16 × i8 to f16, quant group 64 with zeros",
        ),
        // Eight i4 in each INT32, and k = 2.5 groups of 128.
        (
            "WeightQuantBatchMatmulV2 | 9,320;320,12;3,96 | FLOAT16;INT32;FLOAT16 | ND;ND;ND | 9,96 | FLOAT16 | ND",
            "9x96x320 f16 × i4 to f16, quant group 128",
        ),
        (
            "GroupedMatmul | 10,64;4,2,6,16,32;;4,96;;;;4;10 | INT8;INT8;INT32;DT_BF16;FLOAT;FLOAT16;FLOAT16;INT64;FLOAT | ND;FRACTAL_NZ | 10,96 | DT_BF16 | ND",
            "10x96x64 i8 × i8 to bf16, B nz, grouped_gemm, col_scale, row_scale",
        ),
        (
            "GroupedMatmul | 12,256;4,256,96;;;;4,4,96;4,4,96;4 | FLOAT16;INT4;FLOAT16;UINT64;FLOAT;FLOAT16;FLOAT16;INT64 | ND;ND | 12,96 | FLOAT16 | ND",
            "12x96x256 f16 × i4 to f16, grouped_gemm, quant group 64 with zeros",
        ),
        // A weight's gradient: each group has its own part of k.
        (
            "GroupedMatmul | 200,32;200,96;;;;;;4 | FLOAT16;FLOAT16 | ND;ND | 4,32,96 | FLOAT16 | ND",
            "32x96x200 f16, A col_major, grouped_gemm",
        ),
    ]);
}

#[test]
fn a_square_weight_is_stored_as_its_scales_or_the_other_weights_are() {
    let square =
        "MatMulV2 | 8,32;2,2,16,16 | FLOAT16;FLOAT16 | ND;FRACTAL_NZ | 8,32 | FLOAT16 | ND";
    let k_by_n =
        "MatMulV2 | 8,32;4,2,16,16 | FLOAT16;FLOAT16 | ND;FRACTAL_NZ | 8,64 | FLOAT16 | ND";
    let scaled = "WeightQuantBatchMatmulV2 | 8,64;64,64;2,64 | FLOAT16;INT8;FLOAT16 | ND;ND;ND | 8,64 | FLOAT16 | ND";
    let layout = |recipe, rows: &[&str]| list(recipe, rows)["shapes"][0]["layout"]["b"].take();
    assert_eq!(layout(PLAIN, &[square]), "nz");
    assert_eq!(layout(PLAIN, &[square, k_by_n]), "zn");
    assert_eq!(layout("{dtype: f16, layout: {b: zn}}", &[square]), "zn");
    assert_eq!(layout(PLAIN, &[scaled]), "row_major");
}

#[test]
fn rows_that_no_recipe_expresses_are_named_and_the_rest_are_tuned() {
    let blockwise = "QuantBatchMatmulV3 | 4,256;256,256;2,2 | INT8;INT8;FLOAT | ND;ND;ND | 4,256 | FLOAT16 | ND";
    let rows = [
        blockwise,
        "MatMulV2 | 4,32;16,32 | DOUBLE;DOUBLE | ND;ND | 4,16 | DOUBLE | ND",
        "QuantBatchMatmulV3 | 4,64;32,64;32;32;32 | INT8;INT8;UINT64;FLOAT;INT32 | ND;ND | 4,32 | INT8 | ND",
        "MatMulV2 | N/A | N/A | N/A | N/A | N/A | N/A",
        "MatMulV2 | 4,32;16,48 | FLOAT16;FLOAT16 | ND;ND | 4,16 | FLOAT16 | ND",
        "MatMulV2 | 0,32;16,32 | FLOAT16;FLOAT16 | ND;ND | 0,16 | FLOAT16 | ND",
        "MatmulAllReduce | 4,32;16,32 | FLOAT16;FLOAT16 | ND;ND | 4,16 | FLOAT16 | ND",
        "Add | -1,16;4,16 | FLOAT16;FLOAT16 | ND;ND | 4,16 | FLOAT16 | ND",
        blockwise,
    ];
    let project = project(PLAIN, &rows);
    let shown = project.json("tune --shapes p.csv", 0);
    let expected = [
        (json!([2, 10]), "FLOAT [2, 2]"),
        (json!([3]), "DOUBLE"),
        (json!([5]), "profile with shapes recorded"),
        (json!([6]), "does not give"),
        (json!([7]), "empty"),
        (json!([8]), "this operator"),
    ];
    assert_eq!(shown["skipped"].as_array().unwrap().len(), expected.len());
    for (skipped, (lines, why)) in shown["skipped"].as_array().unwrap().iter().zip(expected) {
        assert!(skipped["lines"] == lines && skipped["reason"].as_str().unwrap().contains(why));
    }
    let written = project.json("check tuned", 0)["recipes"][0]["resolved"].take();
    assert_eq!(written["epilogue"], json!(["bias", "col_scale", {"expr": "x+out_offset"}]));
    let said = project.run("tune --shapes p.csv --list").stderr;
    assert!(said.contains("p.csv:2, 10: 2 rows of QuantBatchMatmulV3 left out"), "{said}");
    self::project(PLAIN, &rows[..2]).refuses("tune --shapes p.csv", "p.csv:3: 1 row of MatMulV2");
}

#[test]
fn a_launch_that_contradicts_the_recipe_is_left_out() {
    let rows = [
        "MatMulV2 | 4,64;32,64 | DT_BF16;DT_BF16 | ND;ND | 4,32 | DT_BF16 | ND",
        "WeightQuantBatchMatmulV2 | 4,64;32,64;32 | DT_BF16;INT8;DT_BF16 | ND;ND;ND | 4,32 | DT_BF16 | ND",
    ];
    let shown = list("{dtype: {a: f16, b: i8}, epilogue: [col_scale]}", &rows);
    assert_eq!(problems(&shown), ["4x32x64 bf16 × i8 to bf16, B col_major, col_scale"]);
    assert_eq!(shown["shapes"][0]["dtype"]["col_scale"], "bf16");
    assert_eq!(shown["skipped"][0]["lines"], json!([2]));
    for (recipe, why) in [
        ("{dtype: f16, layout: {b: zn}}", "B is col_major, but the recipe's is zn"),
        ("{dtype: f16, epilogue: [gelu]}", "the recipe has the step `gelu`"),
    ] {
        project(recipe, &rows).refuses("tune r.yaml --shapes p.csv", why);
    }
}
