//! What kernels store where a value leaves a type's range.

use crate::support::Project;

const NAN: f64 = f64::NAN;

#[test]
fn saturation_leaves_a_nan_in_a_widened_operand_alone() {
    // With a NaN among the weights the sum is NaN, which saturates to 0. A weight of 0 would give 31.
    let mut column = [1.0; 32];
    column[0] = NAN;
    for soc in ["Ascend910B2", "Ascend950PR"] {
        for (dtype, a, b) in [
            ("{a: f8e4m3, c: f16}", &column, &[1.0; 32]),
            ("{a: f16, b: f8e5m2}", &[1.0; 32], &column),
        ] {
            let recipe = format!("{{soc: {soc}, dtype: {dtype}, overflow: saturate}}");
            let (_, c) = Project::computing(&recipe, &[("a", &[1, 32], a), ("b", &[32, 1], b)]);
            assert_eq!(c, [0.0], "{recipe}");
        }
    }
    let recipe = "{op: conv2d, dtype: {a: f16, b: f8e4m3}, overflow: saturate}";
    let inputs = [("a", &[1, 32, 1, 1][..], &[1.0][..]), ("b", &[1, 32, 1, 1], &column)];
    assert_eq!(Project::computing(recipe, &inputs).1, [0.0]);
}

#[test]
fn saturation_leaves_scaled_weights_alone_and_still_applies_to_c() {
    for soc in ["Ascend910A", "Ascend910B2"] {
        let recipe = format!(
            "{{soc: {soc}, dtype: {{a: f16, b: i8}}, quant: {{group: 16}}, overflow: saturate, epilogue: [{{scale: 1}}]}}"
        );
        let scales = [NAN, 1.0, 30_000.0, 1.0, 1.0, 30_000.0];
        let inputs = [
            ("a", &[1, 32][..], &[1.0][..]),
            ("b", &[32, 3], &[1.0]),
            ("b_scale", &[2, 3], &scales),
        ];
        assert_eq!(Project::computing(&recipe, &inputs).1, [0.0, 32.0, 65504.0], "{soc}");
    }
}

#[test]
fn an_f32_result_saturates_on_every_path_out_of_the_accumulator() {
    let most = f64::from(f32::MAX);
    for keys in [
        "dtype: f32",
        "dtype: f32, soc: Ascend950PR",
        "dtype: f32, schedule: split_k",
        "dtype: f32, layout: {c: col_major}",
        "dtype: {a: bf16, c: f32}, epilogue: [{scale: 2}]",
    ] {
        let recipe = format!("{{overflow: saturate, {keys}}}");
        let a = [3e38, -3e38, NAN, 0.0];
        let (_, c) = Project::computing(&recipe, &[("a", &[4, 1], &a), ("b", &[1, 1], &[4.0])]);
        assert_eq!(c, [most, -most, 0.0, 0.0], "{recipe}");
    }
}

/// The 910A adds its bias on the vector unit. On A2 the cube does, and `Mmad.md` says that it has
/// only a saturating mode for integers.
#[test]
fn an_i32_bias_wraps_on_the_vector_unit_unless_the_recipe_saturates_and_never_on_the_cube() {
    let biases = [i32::MAX, i32::MIN, 7, -7, 0];
    let (a, bias) = ([100.0, -100.0], biases.map(f64::from));
    let inputs = [("a", &[2, 1][..], &a[..]), ("b", &[1, 5], &[100.0]), ("bias", &[5], &bias)];
    for overflow in ["ieee", "saturate"] {
        for soc in ["Ascend910A", "Ascend910B2"] {
            let wraps = (overflow, soc) == ("ieee", "Ascend910A");
            let add = if wraps { i32::wrapping_add } else { i32::saturating_add };
            let recipe =
                format!("{{soc: {soc}, dtype: i8, epilogue: [bias], overflow: {overflow}}}");
            let (told, c) = Project::computing(&recipe, &inputs);
            let wanted = [10_000, -10_000].map(|sum| biases.map(|bias| f64::from(add(sum, bias))));
            assert_eq!(c, wanted.concat(), "{recipe}");
            assert_eq!(
                (&told["losses"][0]["dtype"], &told["losses"][0]["count"]),
                (&"i32".into(), &2.into())
            );
        }
    }
}

#[test]
fn a_bias_after_the_scales_of_an_integer_product_takes_fractions() {
    let inputs = [
        ("a", &[1, 4][..], &[3.0][..]),
        ("b", &[4, 1], &[5.0]),
        ("col_scale", &[1], &[0.125]),
        ("bias", &[1], &[0.25]),
    ];
    let (_, c) =
        Project::computing("{dtype: {a: i8, c: f16}, epilogue: [col_scale, bias]}", &inputs);
    assert_eq!(c, [7.75]);
}
