//! A recipe as people really save or type it means what the clean one means.

use crate::support::Project;

const CLEAN: &str = "dtype: f16\nlayout: {a: row_major, b: col_major}\ntile:\n  l1: [64, 128, 256]\n  l0: [64, 128, 64]\nepilogue: [bias, gelu_tanh]\n";

fn resolved(bytes: &[u8]) -> serde_json::Value {
    let project = Project::with(&[]);
    project.write("r.yaml", bytes);
    project.json("check r.yaml", 0)["recipes"][0]["resolved"].take()
}

#[test]
fn encodings_line_ends_and_spellings_do_not_matter() {
    let utf16 = |bytes: fn(u16) -> [u8; 2]| {
        format!("\u{feff}{CLEAN}").encode_utf16().flat_map(bytes).collect()
    };
    let gbk_comment = [b"# \xbe\xd8\xd5\xf3\n", CLEAN.as_bytes()].concat();
    let texts = [
        format!("\u{feff}{CLEAN}"),
        CLEAN.replace('\n', "\r\n"),
        CLEAN.replace('\n', "  # 矩阵乘法\n"),
        format!("---\n{}\n...\n", CLEAN.trim()),
        CLEAN
            .replace("f16", "FP16")
            .replace("row_major", "RowMajor")
            .replace("col_major", "ColumnMajor"),
        CLEAN.replace("gelu_tanh", "GELU-tanh").replace("dtype", "DType"),
        CLEAN
            .replace("[64, 128, 256]", "64x128x256")
            .replace("[64, 128, 64]", "{m: '64', n: 128, k: 64}"),
        CLEAN
            .replace("[64, 128, 256]", "&l1 {m: 64, n: 128, k: 256}")
            .replace("[64, 128, 64]", "{<<: *l1, K: 64}"),
    ];
    let clean = resolved(CLEAN.as_bytes());
    let encoded = [utf16(u16::to_le_bytes), utf16(u16::to_be_bytes), gbk_comment];
    for bytes in texts.map(String::into_bytes).into_iter().chain(encoded) {
        assert_eq!(resolved(&bytes), clean, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_soc_file_is_read_likewise_from_any_path() {
    let clean = "name: Mine\nextends: Ascend910B2\ncube_cores: 8\nbytes: {l0a: 32768, l0b: 32768}\nunit_flag: false\ntiming: {hbm_gb_s: 900}\n";
    let typed = "\u{feff}Name: Mine\r\nEXTENDS: ascend910b2\r\ncube_cores: '8'\r\nbytes: {<<: {L0A: &half \"32768\"}, l0b: *half}\r\nunit_flag: FALSE\r\ntiming: {HBM_GB_s: \"900.0\"}\r\n";
    let time_us = |bytes: &[u8]| {
        let project = Project::with(&[(
            "配方\u{a0}1/矩阵.yaml",
            "{dtype: f16, soc: ../my chips/芯片 1.yaml}",
        )]);
        project.write("my chips/芯片 1.yaml", bytes);
        project.json("profile 配方\u{a0}1/矩阵.yaml --shape 512x512x512", 0)["time_us"]
            .as_f64()
            .unwrap()
    };
    let wide = Vec::from_iter(typed.encode_utf16().flat_map(u16::to_be_bytes));
    assert_eq!([typed.as_bytes(), &wide].map(time_us), [time_us(clean.as_bytes()); 2]);
    assert_ne!(time_us(b"{name: Mine, extends: Ascend910B2}"), time_us(clean.as_bytes()));
}

#[test]
fn a_recipe_cut_off_anywhere_never_panics() {
    let text = format!("# 矩阵\nname: \"名\" # 字\n{CLEAN}");
    let project = Project::with(&[]);
    for end in 0..text.len() {
        project.write("r.yaml", &text.as_bytes()[..end]);
        if let Err(error) = catlass_gen::load(project.path("r.yaml")) {
            assert!(error.to_string().contains("error[E"), "{error}");
        }
    }
}
