# A concept of our own, around the built-in mainloop and epilogue.
dtype: f16
templates: {concept: backwards.rs.tera}
epilogue: [bias, relu]
