//! What a framework does over many calls, and what happens when it gets them wrong.

use catlass_runtime::boost_comm::{
    AMP_LOSS_SCALE, BlockPool, Context, KV_CACHE_BLOCK_POOL, Options, Selection, Stage,
};
use catlass_runtime::{DType, Device, Error, Fused, TensorDesc};

#[test]
fn a_kept_plan_sees_the_loss_scale_of_each_run_and_of_its_own_context() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend910B2").unwrap());
    let (context, x) = (Context::new(&registry), npu.upload(&[3.0_f32], [1]).unwrap());
    let plan = context.get_operation("LossScale").unwrap().plan(&npu, &[&x]).unwrap();
    context.state().set(AMP_LOSS_SCALE, 8.0_f32).unwrap();
    let first = plan.run(&mut npu, &[&x]).unwrap();
    context.state().update(AMP_LOSS_SCALE, |scale: &f32| scale / 2.0).unwrap();
    let second = plan.run(&mut npu, &[&x]).unwrap();
    assert_eq!([first, second].map(|y| npu.download::<f32>(&y).unwrap()), [[24.0], [12.0]]);

    let other = Context::new(&registry);
    let mut scale = || other.get_operation("LossScale").unwrap().call(&mut npu, &[&x]).unwrap_err();
    assert!(matches!(scale().root(), Error::Unknown { what: "state", .. }));
    let refusal = other.state().set(AMP_LOSS_SCALE, 8.0_f64).unwrap_err();
    assert_eq!(refusal.to_string(), "the state `amp_loss_scale` is of type f32, not f64");
    let limited =
        other.get_operation("LossScale").unwrap().selection(Selection::new().workspace_limit(0));
    assert!(limited.plan(&npu, &[&x]).is_ok(), "routing needs no state");
}

#[test]
fn decoding_from_the_shared_pool_equals_attention_over_the_whole_text() {
    let (context, mut npu) =
        (Context::new(&crate::registry()), Device::new("Ascend910B2").unwrap());
    let pool = BlockPool::new(&mut npu, DType::F32, 1, [8, 2, 4, 8]).unwrap();
    context.state().set(KV_CACHE_BLOCK_POOL, pool).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let [q, k, v] = [4, 2, 2].map(|heads| {
        npu.upload(&Vec::from_iter((0..heads * 80).map(|_| random.f32())), [1, heads, 10, 8])
            .unwrap()
    });
    let attention = context.get_operation("FlashAttention").unwrap().option("is_causal", true);
    let (write, whole) = (
        context.get_operation("KvCacheWrite").unwrap(),
        attention.call(&mut npu, &[&q, &k, &v]).unwrap(),
    );

    let pool = context.state().get::<BlockPool>(KV_CACHE_BLOCK_POOL).unwrap();
    for tokens in [0..7, 7..8, 8..9, 9..10] {
        // Another sequence takes blocks in between.
        pool.extend(2, 4).unwrap();
        pool.extend(1, tokens.len()).unwrap();
        let ([table, lengths], [keys, values]) =
            (pool.tables(&mut npu, &[1]).unwrap(), &pool.layers()[0]);
        let [q, k, v, wanted] =
            [&q, &k, &v, &whole].map(|it| it.narrow(2, tokens.clone()).unwrap());
        write.call(&mut npu, &[keys, &k, &table, &lengths]).unwrap();
        write.call(&mut npu, &[values, &v, &table, &lengths]).unwrap();
        let paged =
            attention.clone().input("block_table", &table).input("nonpad_kv_seqlen", &lengths);
        let y = paged.call(&mut npu, &[&q, keys, values]).unwrap();
        let [found, wanted] = [y, wanted].map(|it| npu.download::<f32>(&it).unwrap());
        assert!(found.iter().zip(wanted).all(|(found, wanted)| (found - wanted).abs() < 1e-6));
    }
    assert!(pool.extend(1, 7).unwrap_err().to_string().contains("the KV cache is full"));
    pool.release(2);
    assert_eq!((pool.extend(1, 7).unwrap(), pool.free_blocks()), (17, 3));
}

#[test]
fn a_mistake_names_its_operator_and_stage_and_the_next_call_works() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend910B4").unwrap());
    let (x, far) = (npu.upload(&[1.0_f32; 6], [2, 3]).unwrap(), npu.upload(&[2_i32], [1]).unwrap());
    let huge = x.narrow(0, 0..1).unwrap().broadcast_to([1 << 14, 1 << 18, 3]).unwrap();
    let get = |name| registry.get_operation(name).unwrap();
    for (operation, inputs, stage, why) in [
        (get("Add"), [&x, &x.t()], Stage::Infer, "do not broadcast"),
        (get("RMSNorm").option("axes", 0), [&x, &x], Stage::Infer, "did you mean `axis`"),
        (
            get("RMSNorm").option("epsilon", "small"),
            [&x, &x],
            Stage::Infer,
            "takes a finite number",
        ),
        (get("RMSNorm").option("axis", 2), [&x, &x], Stage::Infer, "has no axis 2"),
        (get("SwiGLU"), [&far, &far], Stage::Route, "it takes f32, f16 or bf16"),
        (get("RMSNorm").option("stash_type", 11), [&x, &x], Stage::Infer, "ONNX's number"),
        (get("RMSNorm").option("stash_type", "i8"), [&x, &x], Stage::Infer, "must be a float"),
        (
            get("Add"),
            [&huge, &huge],
            Stage::Allocate,
            "by add (ops-math 0.1.0), at allocate: out of device memory",
        ),
        (get("Gather"), [&x, &far], Stage::Execute, "entry 0 is 2, and there are only 2"),
    ] {
        let error = operation.call(&mut npu, &inputs).and_then(|_| npu.synchronize()).unwrap_err();
        assert!(matches!(error, Error::Stage { stage: found, .. } if found == stage), "{error}");
        assert!(error.to_string().contains(why), "{error}");

        let y = get("Add").call(&mut npu, &[&x, &x]).unwrap();
        assert_eq!(npu.download::<f32>(&y).unwrap(), [2.0; 6]);
    }
    let options = Options::new().with("head_dim", -1);
    assert!(registry.create_operation("FlashAttention", Selection::new(), options).is_err());
}

#[test]
fn an_output_may_be_an_input_only_where_the_operator_says_so() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend910B2").unwrap());
    let x = npu.upload(&[1.0_f32, 2.0, 3.0, 4.0], [2, 2]).unwrap();
    let onto = |name, output| registry.get_operation(name).unwrap().output(output);
    onto("Mul", &x).call(&mut npu, &[&x, &x]).unwrap();
    assert_eq!(npu.download::<f32>(&x).unwrap(), [1.0, 4.0, 9.0, 16.0]);

    let identity = npu.upload(&[1.0_f32, 0.0, 0.0, 1.0], [2, 2]).unwrap();
    onto("Gemm", &x).call(&mut npu, &[&identity, &identity, &x]).unwrap();
    assert_eq!(npu.download::<f32>(&x).unwrap(), [2.0, 4.0, 9.0, 17.0]);

    let repeated =
        npu.empty(TensorDesc::new(DType::F32, [2])).unwrap().broadcast_to([2, 2]).unwrap();
    for (operation, other) in [
        (onto("Mul", &x), x.t()),
        (onto("MatMul", &x), x.clone()),
        (onto("Mul", &repeated), x.clone()),
    ] {
        assert!(
            operation.call(&mut npu, &[&x, &other]).unwrap_err().to_string().contains("overlaps")
        );
    }
}

#[test]
fn hidden_keys_and_unused_blocks_may_hold_anything() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend910B2").unwrap());
    let [q, k, v] =
        [[1.0, 1.0], [1.0, f32::NAN], [5.0, 3.0]].map(|it| npu.upload(&it, [1, 1, 2, 1]).unwrap());
    let attention = registry.get_operation("FlashAttention").unwrap();
    let (mask, length) = (npu.upload(&[1_i8, 0], [2]).unwrap(), npu.upload(&[1], [1]).unwrap());
    let mut paged = |table: [i32; 2]| {
        attention
            .clone()
            .input("block_table", &npu.upload(&table, [1, 2]).unwrap())
            .input("nonpad_kv_seqlen", &length)
    };
    let (padded, missing) = (paged([0, -1]), paged([-1, 0]));
    for operation in [
        attention.clone().option("is_causal", true),
        attention.clone().input("attn_mask", &mask),
        padded,
    ] {
        let y = operation.call(&mut npu, &[&q, &k, &v]).unwrap();
        assert_eq!(npu.download::<f32>(&y).unwrap()[0], 5.0);
    }
    missing.call(&mut npu, &[&q, &k, &v]).unwrap();
    assert!(
        npu.synchronize().unwrap_err().to_string().contains("entry 0 of `block_table` is used")
    );
}

#[test]
fn generated_kernels_multiply_vectors_and_an_epilogue_sees_the_shorter_output() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend910B2").unwrap());
    let x = npu.upload(&[1.0_f32, 2.0, 3.0, 4.0], [2, 2]).unwrap();
    let v = npu.upload(&[1.0_f32, 10.0], [2]).unwrap();
    let matmul = registry.get_operation("MatMul").unwrap();
    let (generated, biased) =
        (matmul.clone().backend("catlass"), matmul.epilogue([Fused::Bias(&v)]));
    for (operation, inputs, wanted) in [
        (&generated, [&x, &v], &[21.0, 43.0][..]),
        (&generated, [&v, &x], &[31.0, 42.0]),
        (&generated, [&v, &v], &[101.0]),
        (&biased, [&x, &v], &[22.0, 53.0]),
        (&biased, [&v, &x], &[32.0, 52.0]),
    ] {
        let y = operation.call(&mut npu, &inputs).unwrap();
        assert_eq!(y.shape().len(), wanted.len() - 1);
        assert_eq!(npu.download::<f32>(&y).unwrap(), wanted);
    }
}

#[test]
fn a_convolution_refuses_options_that_contradict_its_tensors() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend910B2").unwrap());
    let [x, w] =
        [[1, 4, 3, 3], [6, 2, 2, 2]].map(|it| npu.empty(TensorDesc::new(DType::F16, it)).unwrap());
    let conv = || registry.get_operation("Conv2D").unwrap().option("group", 2);
    assert_eq!(conv().plan(&npu, &[&x, &w]).unwrap().request().output.shape(), [1, 6, 2, 2]);
    for (operation, why) in [
        (conv().option("group", 0), "at least 1"),
        (conv().option("group", 3), "for each of 3 groups"),
        (conv().option("kernel_shape", [3, 3]), "does not agree"),
        (conv().option("auto_pad", "VALID").option("pads", 1), "`pads` cannot be given"),
        (conv().input("b", &x), "one value for each of 6 filters"),
    ] {
        let error = operation.plan(&npu, &[&x, &w]).unwrap_err();
        assert!(error.to_string().contains(why), "{error}");
    }
}

#[test]
fn a_cast_to_fp8_saturates_and_keeps_nan() {
    let (registry, mut npu) = (crate::registry(), Device::new("Ascend950PR").unwrap());
    let x = npu.upload(&[1e6, f32::NAN, -0.5], [3]).unwrap();
    let cast = |to| registry.get_operation("Cast").unwrap().option("to", to);
    let narrow = cast("f8e4m3").call(&mut npu, &[&x]).unwrap();
    let wide = cast("f32").call(&mut npu, &[&narrow]).unwrap();
    assert_eq!(format!("{:?}", npu.download::<f32>(&wide).unwrap()), "[448.0, NaN, -0.5]");
}
