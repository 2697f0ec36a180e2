//! What `profile` shows, and the files that it writes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::Project;
use crate::timing::{profile, time_us};

fn number(value: &Value) -> f64 {
    value.as_f64().unwrap()
}

fn plain() -> Project {
    Project::with(&[("r.yaml", "dtype: f16"), ("gelu.yaml", "{dtype: f16, epilogue: [gelu]}")])
}

#[test]
fn bytes_and_hits_follow_from_the_tiling() {
    // 4 × 3 tiles of 128 × 256: A is read three times and B four, each from HBM once.
    let shown = profile("dtype: f16", "512x768x1024");
    let (a, b, c) = (512 * 1024 * 2, 1024 * 768 * 2, 512 * 768 * 2);
    assert_eq!(
        shown["bytes"],
        json!({"read": 3 * a + 4 * b, "written": c, "from_hbm": a + b, "to_hbm": 0})
    );
    let hits = 1.0 - f64::from(a + b) / f64::from(3 * a + 4 * b);
    assert!((number(&shown["l2_hit"]) - hits).abs() < 1e-9);
    let gb_s = f64::from(a + b) / number(&shown["time_us"]) / 1e3;
    assert!((number(&shown["gb_s"]["hbm"]) - gb_s).abs() < 1e-6);
    assert!((0.4..=0.5).contains(&number(&shown["balance"])), "12 of 24 cores work");

    let warm = profile("dtype: f16", "512x768x1024 --cache warm");
    assert_eq!([&shown["warm_us"], &shown["cold_us"]], [&warm["time_us"], &warm["cold_us"]]);
    assert!(number(&warm["time_us"]) < number(&shown["time_us"]));
}

#[test]
fn a_recipe_that_takes_the_advice_has_the_promised_time() {
    for (recipe, shape, expected) in [
        (json!({"dtype": "f16", "buffering": "single"}), "2048x3072x2048", "buffering: double"),
        (json!({"dtype": "f16"}), "128x256x16384", "schedule: s"),
        (json!({"dtype": "f16"}), "2048x2049x2049", "prologue: [pad]"),
        (json!({"dtype": "i8", "tile": {"l1": [128, 256, 512]}}), "256x512x512", "tile: "),
    ] {
        let project = Project::with(&[("r.yaml", &recipe.to_string())]);
        let shown = project.json(&format!("profile r.yaml --shape {shape}"), 0);
        let advice = shown["advice"].as_array().unwrap();
        assert!(
            advice.iter().any(|line| line["change"].as_str().unwrap().starts_with(expected)),
            "{advice:?}"
        );
        for line in advice {
            let change: BTreeMap<String, Value> =
                serde_yaml::from_str(line["change"].as_str().unwrap()).unwrap();
            let mut changed = recipe.clone();
            changed.as_object_mut().unwrap().extend(change);
            assert_eq!(line["time_us"], time_us(&changed.to_string(), shape), "{changed}");
            assert!(number(&line["time_us"]) < number(&shown["time_us"]));
        }
    }
}

#[test]
fn times_on_a_generation_with_no_measurements_are_called_uncalibrated() {
    for command in ["profile r.yaml", "run r.yaml", "compare r.yaml r.yaml"] {
        let says = |soc| {
            plain()
                .run(&format!("{command} --shape 64x64x64 --soc {soc}"))
                .stdout
                .contains("uncalibrated")
        };
        assert_eq!(["910A", "910B2", "950PR"].map(says), [true, false, false], "{command}");
    }
}

#[test]
fn a_table_of_shapes_means_the_same_however_it_is_saved() {
    let project = plain();
    let utf16: Vec<u8> = "\u{feff}M\tN\tK\r\n16\t1024\t64\r\n32\t48\t80\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for table in [
        &b"shape\n16x1024x64\n32x48x80\n"[..],
        "\u{feff}形状,,\r\n\r\nname,M,N,K,\r\nq,16,\"1,024\",64,\r\n,,,\r\nk, 32 ,48.0,80,\r\n"
            .as_bytes(),
        b"sep=;\nk;n;m\n64;1.024;16\n# a comment\nk;n;m\n80;48;32",
        b"shape\r\"16x1,024x64\"\r32x48x80\rTotal",
        b"# m,n,k\n1.6e+01,1.024000e+03,6.4E+01\n32,48,80",
        b"#,k,n,m\n1,64,1024,16\n2,80,48,32",
        b"# m,n,k\nk,n,m,note\n64,1024,16,\"two\nlines\"\n80,48,32,\"and\nagain\"",
        &utf16,
    ] {
        project.write("s.csv", table);
        let shown = project.json("profile r.yaml --shapes s.csv --advice none", 0);
        let shapes: Vec<&Value> =
            shown["shapes"].as_array().unwrap().iter().map(|row| &row["shape"]).collect();
        assert_eq!(json!(shapes), json!([[16, 1024, 64], [32, 48, 80]]));
    }
    for (table, why) in [
        ("", "no header line"),
        ("m,n,k\n", "no row"),
        ("m,n,k\n\n\n1,2,x", "s.csv:4: `k` must be a whole number"),
        ("m,n,k\r1,2,3\r1,2,x", "s.csv:3: `k` must be"),
        ("m,n,k\n#DIV/0!,2,3\n1,2,3", "not `#DIV/0!`"),
        ("m,n,k\n4.10E+03,2,3", "saved with all its digits"),
        ("m,n,k,note\n1,2,3,\"open\n4,5,6,b", "s.csv:2: a quote is never closed"),
        ("shape\n\"1,024,512,256\"", "write MxNxK"),
        ("m,n,k\n1,4,096,3", "more cells"),
        ("m,n,k\n1,2", "`k` is empty"),
        ("m,n,k,k\n1,2,3,4", "two columns are named `k`"),
        ("shape,groups\n1x2x3,a", "`groups` is `a`; write sizes"),
    ] {
        project.write("s.csv", table);
        project.refuses("profile r.yaml --shapes s.csv", why);
    }
    project.write("s.csv", "layer,m,n,k\n# Attention\n#1 q,1,2,3\nout,1,2,3\nsum,1,2,3");
    let noted = project.run("profile r.yaml --shapes s.csv --advice none").stderr;
    assert!(noted.contains("s.csv:3 is left out as a comment or a total, with 1 more"), "{noted}");
}

fn slices(trace: &Value) -> impl Iterator<Item = &Value> {
    trace["traceEvents"].as_array().unwrap().iter().filter(|event| event["ph"] == "X")
}

#[test]
fn the_trace_has_each_instruction_once_and_none_overlaps_on_its_pipe() {
    let project = plain();
    let shown = project.json("profile gelu.yaml --shape 256x512x1024 --trace t.json", 0);
    assert_eq!(shown["files"][0]["cut"], Value::Null);
    let trace: Value = serde_json::from_str(&project.read("t.json")).unwrap();
    // 4 tiles, each of 16 multiplications and of 4 slices of A and of B.
    let count = |name: &str| slices(&trace).filter(|slice| slice["name"] == name).count();
    assert_eq!([count("Mmad"), count("LoadData"), count("Fixpipe")], [64, 128, 4]);

    let mut ends = BTreeMap::new();
    for slice in slices(&trace) {
        let [start, length] = ["ts", "dur"].map(|key| (number(&slice[key]) * 1e3).round());
        let before = ends.insert(slice["tid"].as_u64().unwrap(), start + length);
        assert!(before.is_none_or(|end| end <= start), "{slice}");
    }
    let last = ends.into_values().fold(0.0, f64::max) / 1e3;
    assert!((0.0..1.0).contains(&(number(&shown["time_us"]) - last)));
}

#[test]
fn a_long_launch_gives_a_bounded_page_and_trace_that_say_what_is_cut() {
    let project = plain();
    let said = project
        .run("profile r.yaml --shape 4096x4096x8192 --advice none --trace t.json --html p.html");
    assert_eq!(said.stdout.matches("are cut after").count(), 2, "{said:?}");
    for (name, most) in [("t.json", 20 << 20), ("p.html", 4 << 20)] {
        let contents = project.read(name);
        assert!(contents.len() < most && contents.contains("are cut after"), "{name}");
    }
}

#[test]
fn the_vendors_tables_have_a_row_for_each_core() {
    let project = Project::with(&[("r.yaml", "{name: '=SUM(1,2)', dtype: f16, epilogue: [gelu]}")]);
    let shown = project.json("profile r.yaml --shape 256x512x1024 --csv out", 0);
    let rows = |name: &str| -> Vec<BTreeMap<String, String>> {
        let mut reader = csv::Reader::from_path(project.path(name)).unwrap();
        reader.deserialize().map(Result::unwrap).collect()
    };
    let basics = &rows("out/OpBasicInfo.csv")[0];
    assert_eq!(
        ["Op Name", "Block Dim", "Mix Block Dim"].map(|key| &basics[key]),
        ["'=SUM(1,2)", "4", "8"]
    );
    assert_eq!(basics["Task Duration(us)"], format!("{:.6}", number(&shown["time_us"])));

    let cores = rows("out/PipeUtilization.csv");
    assert_eq!((cores.len(), cores[0].len()), (12, 48));
    let [cube, vector] = [&cores[0], &cores[2]];
    assert_eq!(
        [&cube["aiv_time(us)"], &vector["aic_time(us)"], &vector["sub_block_id"]],
        ["NA", "NA", "vector1"]
    );
    // A tile is 8 × 16 × 64 cubes of 16³, one a cycle at 1800 MHz.
    let cube_cycles = cube["aic_cube_time(us)"].parse::<f64>().unwrap() * 1800.0;
    assert!((8192.0..8192.0 * 1.05).contains(&cube_cycles));
}

#[test]
fn a_name_is_no_formula_to_a_spreadsheet() {
    let project = Project::with(&[("r.yaml", r#"{dtype: f16, name: '=A1&",x"'}"#)]);
    project.json("profile r.yaml --shape 16x16x16 --csv out", 0);
    let table = project.read("out/OpBasicInfo.csv");
    assert!(table.lines().nth(1).unwrap().starts_with(r#""'=A1&"",x""","#), "{table}");
}

#[test]
fn a_report_cannot_replace_a_recipe_by_a_slip() {
    let project = plain();
    assert_eq!(project.run("profile r.yaml --shape 16x16x16 --html r.yaml").status, 2);
    assert_eq!(project.read("r.yaml"), "dtype: f16");
    project.refuses("profile r.yaml --shape 16x16x16 --shape 1x1x1 --csv out", "one launch");
}
