//! `calibrate`, on times that a chip with known parameters gave.

use serde_json::Value;

use crate::support::Project;

const HEADER: &str = "recipe,shape,soc,cores,cache,time_us\n";

/// Parameters that GEMMs alone can tell apart. The fixpipe's rate, for one, trades against latency.
const PERTURBED: [(&str, f64); 4] = [
    ("cube_launch_us", 2.4),
    ("mixed_launch_us", 8.0),
    ("hbm_efficiency", 0.78),
    ("core_launch_us", 0.22),
];

fn project() -> Project {
    let timing: Vec<String> =
        PERTURBED.iter().map(|(name, value)| format!("{name}: {value}")).collect();
    Project::with(&[
        ("board.yaml", &format!("{{extends: Ascend910B2, timing: {{{}}}}}", timing.join(", "))),
        ("plain.yaml", "dtype: f16"),
        ("packed.yaml", "{dtype: f16, preset: skinny, layout: {b: zn}}"),
        ("recipes/gelu.yaml", "{dtype: f16, epilogue: [gelu]}"),
    ])
}

/// Rows with the times that `board.yaml` has.
fn measure(project: &Project) -> Vec<String> {
    let shapes = ["16x16x16", "16x3072x2048", "256x512x512", "1024x1536x64", "300x700x500"];
    let mut rows = Vec::new();
    for (recipe, path) in
        [("plain.yaml", "plain.yaml"), ("packed", "packed.yaml"), ("gelu", "recipes/gelu.yaml")]
    {
        for shape in shapes {
            let shown = project
                .json(&format!("profile {path} --shape {shape} --soc board.yaml --advice none"), 0);
            rows.extend(["cold", "warm"].map(|cache| {
                format!(
                    "{recipe},{shape},Ascend910B2,24,{cache},{}\n",
                    shown[format!("{cache}_us")]
                )
            }));
        }
    }
    rows
}

fn median(shown: &Value, which: &str) -> f64 {
    shown[which]["median"].as_f64().unwrap()
}

#[test]
fn known_parameters_are_recovered_and_the_file_gives_their_times() {
    let project = project();
    project.write("m.csv", HEADER.to_owned() + &measure(&project).concat());
    let shown = project.json("calibrate m.csv --out mine.yaml --plot p.svg", 0);
    assert!(median(&shown, "before") > 0.03 && median(&shown, "after") < 0.005, "{shown:#}");
    let fitted: Value = serde_yaml::from_str(&project.read("mine.yaml")).unwrap();
    for (name, value) in PERTURBED {
        let found = fitted["timing"][name].as_f64().unwrap();
        assert!((found / value - 1.0).abs() < 0.03, "{name} is {found}, not {value}");
    }
    assert_eq!(project.read("p.svg").matches("<circle").count(), 30);

    let again = project.json("calibrate m.csv --report --soc mine.yaml", 0);
    assert_eq!((&again["before"], &again["after"]), (&shown["fitted"], &Value::Null));
}

#[test]
fn a_board_that_is_far_slower_than_the_model_is_fitted_too() {
    let project = project();
    let timing =
        "cube_launch_us: 5, core_launch_us: 0.25, mixed_launch_us: 19, hbm_efficiency: 0.76";
    project.write("board.yaml", format!("{{extends: Ascend910B2, timing: {{{timing}}}}}"));
    project.write("m.csv", HEADER.to_owned() + &measure(&project).concat());
    let shown = project.json("calibrate m.csv --out mine.yaml", 0);
    assert!(median(&shown, "before") > 0.25 && median(&shown, "after") < 0.02, "{shown:#}");
}

#[test]
fn a_wrong_row_does_not_move_the_fit_and_no_parameter_leaves_its_bounds() {
    let project = project();
    let board = "{extends: Ascend910B2, timing: {cube_launch_us: 2.4, mixed_launch_us: 20.5}}";
    project.write("board.yaml", board);
    let rows = measure(&project).concat() + "plain,32x32x32,Ascend910B2,24,cold,60\n";
    project.write("m.csv", HEADER.to_owned() + &rows);
    let shown = project.json("calibrate m.csv --out mine.yaml", 0);
    for parameter in shown["parameters"].as_array().unwrap() {
        let [low, value, high] =
            [&parameter["bounds"][0], &parameter["after"], &parameter["bounds"][1]]
                .map(Value::as_f64);
        assert!(low <= value && value <= high, "{parameter}");
        match parameter["name"].as_str().unwrap() {
            "mixed_launch_us" => assert!(value > Some(19.5), "{parameter}"),
            "cube_launch_us" => assert!((2.1..2.6).contains(&value.unwrap()), "{parameter}"),
            _ => {}
        }
    }
}

#[test]
fn times_mean_the_same_however_a_spreadsheet_saves_them() {
    let project = project();
    for table in [
        "recipe,shape,time_us\nplain,4096x4096x256,1234.5\nplain,16x16x16,7.125\n",
        "\u{feff}Board 3;;\r\nRecipe;Shape;Time (µs)\r\nplain;4096x4096x256;1.234,5\r\n;;\r\nplain;16x16x16;7,125\r\n",
        "recipe,m,n,k,cache,time_us\nplain,\"4,096\",4096,256,Cold,\"1,234.50\"\nplain,16,16,16,,7.125E+00\n",
        "recipe,shape,time_us\nplain,4096×4096×256,\"1234,5\"\nplain,\"16,16,16\",\"7,125\"\n",
    ] {
        project.write("m.csv", table);
        let rows = &project.json("calibrate m.csv --report", 0)["rows"];
        assert_eq!([&rows[0]["time_us"], &rows[1]["time_us"]], [1234.5, 7.125], "{table}");
        assert_eq!([&rows[0]["shape"], &rows[1]["shape"]], ["4096x4096x256", "16x16x16"]);
    }
}

#[test]
fn measurements_that_cannot_be_fitted_are_refused_with_the_cause() {
    let project = project();
    for (rows, why) in [
        (
            "plain,64x64x64,,,,5\n".repeat(20).as_str(),
            "a fit needs 8 different measurements, and there are 1",
        ),
        (
            "plain,4096x4096x4096,,,,45",
            "m.csv:2: no Ascend910B2 can do this in 45 µs: its cubes need 388",
        ),
        ("plain,64x64x64,,,,0.005", "the smallest kernels take 1.1 µs"),
        ("plain,1x8192x8192,,,cold,30", "its HBM needs"),
        ("plain,64x64x64,,,,0", "more than 0"),
        ("plain,64x64x64,,,,NaN", "must be a number"),
        ("plain,64x64x64,,,,\"1,234\"", "may mean 1234 or 1.234"),
        ("plain,64x64x64,,99,,5", "1 to 24 cube cores"),
        ("plain,64x64x64,,,hot,5", "cold or warm"),
        ("lost,64x64x64,,,,5", "there is no recipe lost"),
        ("plain,64x64x64,910B2,,,5\nplain,64x64x64,950PR,,,5", "one architecture"),
        ("probe:read_l1,64x64,910B2,,,5", "`tile` is empty"),
    ] {
        project.write("m.csv", HEADER.to_owned() + rows);
        project.refuses("calibrate m.csv --out mine.yaml", why);
    }
    assert!(!project.path("mine.yaml").exists());

    project.write("m.csv", HEADER.to_owned() + "plain,64x64x64,,,,5400");
    project.refuses("calibrate m.csv --report", "Is the time in µs");
    project.refuses("calibrate m.csv --out plain.yaml", "not replaced");
}

#[test]
fn probes_read_at_the_rates_of_hbm_and_of_l2() {
    let project = project();
    let rows = "probe:read_ub,12288x12288,64x1024,once,950PR,200\nprobe:read_ub,12288x12288,64x1024,repeated,950PR,800\n\
        probe:read_ub,12288x12288,64x1024,quarters,950PR,400\nprobe:gelu,8192x8192,1x8192,,950PR,400";
    project.write("m.csv", format!("recipe,shape,tile,pattern,soc,time_us\n{rows}"));
    let shown = project.json("calibrate m.csv --report", 0);
    let [once, repeated, quarters, gelu] =
        [0, 1, 2, 3].map(|row| shown["rows"][row]["before_us"].as_f64().unwrap());
    // 302 MB at 1637 GB/s; L2 holds a quarter of it, and not the whole.
    assert!((184.0..220.0).contains(&once), "{once}");
    assert!((3.9..4.1).contains(&(repeated / once)) && (1.5..2.3).contains(&(quarters / once)));
    // 268 MB in and as many out, of which L2 keeps at most 134.
    assert!((246.0..400.0).contains(&gelu), "{gelu}");
}
