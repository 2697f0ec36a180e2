dtype: {a: f16, c: f64}
layout: {a: ND, b: zZ}
epilogue: [swiglu, geglu, relu6, gelu_new, {expr: "log2(x)"}]
