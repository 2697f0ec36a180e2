//! Whose measurements a chip's times rest on, wherever that is said.

use serde_json::json;

use crate::support::Project;

#[test]
fn only_chips_whose_own_times_were_in_the_fit_are_called_fitted() {
    // The chips of the fitted rows, as docs/timing.md lists them.
    let expected = [
        ("Ascend910A", "uncalibrated", None),
        ("Ascend910B1", "fitted", None),
        ("Ascend910B2", "fitted", None),
        ("Ascend910B3", "fitted", None),
        ("Ascend910B4", "borrowed", Some("Ascend910B2")),
        ("Ascend910_9391", "borrowed", Some("Ascend910B2")),
        ("Ascend950PR", "fitted", None),
        ("Ascend950DT", "borrowed", Some("Ascend950PR")),
    ];
    let project = Project::with(&[]);
    let (shown, text) = (project.json("socs", 0), project.run("socs").stdout);
    let socs = shown["socs"].as_array().unwrap();
    assert_eq!(socs.len(), expected.len());
    for ((soc, line), (name, provenance, lender)) in
        socs.iter().zip(text.lines().skip(1)).zip(expected)
    {
        let keys = ["name", "provenance", "borrowed_from"].map(|key| &soc[key]);
        assert_eq!(json!(keys), json!([name, provenance, lender]));
        assert_eq!(soc["calibration"].is_string(), provenance == "fitted", "{name}");
        assert!(line.ends_with(lender.unwrap_or(provenance)), "{line}");
    }
}

#[test]
fn a_file_that_changes_a_chip_borrows_until_it_has_measurements_of_its_own() {
    let copy = include_str!("../../runtime/base/socs/Ascend910B2.yaml");
    let borrowed = |lender: &str| json!(["borrowed", lender]);
    let [fitted, uncalibrated] = ["fitted", "uncalibrated"].map(|word| json!([word, null]));
    for (file, expected) in [
        ("{name: Renamed, extends: 910B3}", fitted.clone()),
        (copy, fitted.clone()),
        (&copy.replace("mhz: 1800", "mhz: 1200"), borrowed("Ascend910B2")),
        ("{extends: 910B3, timing: {hbm_gb_s: 1200}}", borrowed("Ascend910B3")),
        ("{extends: 910_9391}", borrowed("Ascend910B2")),
        ("{extends: 950DT, cube_cores: 28}", borrowed("Ascend950PR")),
        ("{extends: 910B4, mhz: 1650, calibration: 40 times on our board}", fitted),
        ("{extends: 910B2, calibration: null}", uncalibrated.clone()),
        ("{extends: 910A, mhz: 900}", uncalibrated),
    ] {
        let shown = Project::with(&[("chip.yaml", file)]).json("socs --soc chip.yaml", 0);
        let soc = &shown["socs"][0];
        assert_eq!(json!([soc["provenance"], soc["borrowed_from"]]), expected, "{file}");
    }
}

#[test]
fn a_time_names_the_chip_that_lends_its_parameters_until_calibrate_has_fitted_them() {
    let rows = (1..=8).map(|size| format!("r.yaml,{}x64x64,910B4,{}\n", 16 * size, 4 + size / 4));
    let table = format!("recipe,shape,soc,time_us\n{}", String::from_iter(rows));
    let project = Project::with(&[("r.yaml", "dtype: f16"), ("m.csv", &table)]);
    project.json("calibrate m.csv --out board.yaml", 0);
    for command in ["profile", "run"] {
        for (soc, borrows) in [("910B4", true), ("910B3", false), ("board.yaml", false)] {
            let command = format!("{command} r.yaml --shape 64x64x64 --soc {soc}");
            let said = project.run(&command).stdout;
            assert_eq!(said.contains("borrowed from Ascend910B2"), borrows, "{said}");
            assert_eq!(project.json(&command, 0)["calibrated"], !borrows, "{command}");
        }
    }
}
