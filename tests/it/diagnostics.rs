//! Each recipe in `tests/rejected` has its whole message beside it. A new file is a new test, and
//! `SNAPSHOTS=overwrite cargo test` writes the messages.

use std::fs;
use std::path::Path;

use serde_json::json;

use crate::support::{Project, random, try_kernel};

#[test]
fn rejected_recipes_have_their_recorded_messages() {
    let files = fs::read_dir("tests/rejected").unwrap().map(|entry| entry.unwrap().path());
    for recipe in files.filter(|path| path.extension().is_some_and(|end| end == "yaml")) {
        let message = format!("{}\n", catlass_gen::load(&recipe).unwrap_err());
        let recorded = snapbox::Data::read_from(&recipe.with_extension("txt"), None);
        snapbox::assert_data_eq!(message.replace('\\', "/"), recorded.raw());
    }
}

#[test]
fn every_code_in_a_message_is_documented() {
    let page = fs::read_to_string(Path::new("docs/diagnostics.md")).unwrap();
    let Err(catlass_gen::Error::Rejected(all)) = catlass_gen::load("tests/rejected") else {
        panic!("the folder holds rejected recipes");
    };
    for code in all.codes() {
        assert!(page.contains(&format!("| {code} |")), "{code}");
    }
}

#[test]
fn the_fix_for_any_oversized_recipe_is_accepted() {
    let mut fixes = 0;
    for seed in 0..30 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut recipe = random::recipe(&mut random);
        for tile in ["l1", "l0"] {
            recipe["tile"][tile] = json!([(); 3].map(|()| 8 * random.usize(1..=70)));
        }
        recipe["buffering"]["l1a"] = json!(random.usize(1..=9));
        // No size fixes a wrong type or a contradiction.
        match try_kernel(&recipe.to_string()) {
            Err(catlass_gen::Error::Rejected(why))
                if why.codes().all(|code| !matches!(code, "E401" | "E403")) => {}
            _ => continue,
        }
        let checked = Project::with(&[("r.yaml", &recipe.to_string())]).json("check r.yaml", 1);
        for diagnostic in checked["recipes"][0]["diagnostics"].as_array().unwrap() {
            let fixed = crate::pitfalls::fixed(&recipe.to_string(), diagnostic);
            assert!(try_kernel(&fixed).is_ok(), "{recipe}: {diagnostic}");
            fixes += 1;
        }
    }
    assert!(fixes > 30);
}

#[test]
fn every_fix_for_a_wrong_type_is_accepted() {
    let types = ["f32", "f16", "bf16", "f8e4m3", "i8", "i4", "i32"];
    let (project, mut random, mut recipes) =
        (Project::with(&[]), fastrand::Rng::with_seed(1), Vec::new());
    for index in 0..300 {
        let mut recipe = random::recipe(&mut random);
        recipe["soc"] = json!(random.choice(["Ascend910A", "Ascend910B2", "Ascend950PR"]));
        for name in ["a", "b", "c"] {
            if random.bool() {
                recipe["dtype"][name] = json!(random.choice(types));
            }
        }
        project.write(&format!("given/r{index:03}.yaml"), recipe.to_string());
        recipes.push(recipe);
    }
    let (checked, mut fixes) = (project.json("check given", 1), 0);
    for (recipe, checked) in recipes.iter().zip(checked["recipes"].as_array().unwrap()) {
        for diagnostic in checked["diagnostics"].as_array().unwrap() {
            if diagnostic["fix"] != json!({}) {
                let fixed = crate::pitfalls::fixed(&recipe.to_string(), diagnostic);
                project.write(&format!("fixed/r{fixes}.yaml"), fixed);
                fixes += 1;
            }
        }
    }
    assert!(fixes > 100, "{fixes}");
    let told = project.run("check fixed");
    assert_eq!(told.status, 0, "{}", told.stderr);
}

#[test]
fn the_fix_for_a_quantised_recipe_keeps_b_narrow() {
    let recipe = "{soc: Ascend910A, dtype: {a: bf16, b: i4}, quant: {group: 128}}";
    let checked = Project::with(&[("r.yaml", recipe)]).json("check r.yaml", 1);
    assert_eq!(
        checked["recipes"][0]["diagnostics"][0]["fix"],
        json!({"dtype.a": "f16", "dtype.b": "i8"})
    );
}
