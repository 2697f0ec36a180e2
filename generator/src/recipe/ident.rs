//! From a recipe's name, which is any text, to a module's, which is also a folder's.

/// Names that Rust, clippy, the generated crate or Windows has a use for. syn knows the keywords.
const TAKEN: &[&str] = &[
    "gen",
    "std",
    "core",
    "alloc",
    "lib",
    "main",
    "catlass_runtime",
    "kernel",
    "tiling",
    "register",
    "con",
    "prn",
    "aux",
    "nul",
];

const MAX_LENGTH: usize = 120;

pub(crate) fn module_name(name: &str) -> String {
    let mut spelt = String::new();
    for c in name.chars() {
        match c {
            _ if c.is_ascii_alphanumeric() => spelt.push(c.to_ascii_lowercase()),
            _ if c.is_alphanumeric() => spelt += &format!(" u{:x} ", u32::from(c)),
            _ => spelt.push(' '),
        }
    }
    spelt.truncate(MAX_LENGTH);
    let words = spelt.split_whitespace().collect::<Vec<_>>().join("_");
    if TAKEN.contains(&words.as_str()) || syn::parse_str::<syn::Ident>(&words).is_err() {
        format!("gemm_{words}").trim_end_matches('_').to_owned()
    } else {
        words
    }
}

#[cfg(test)]
mod tests {
    use super::module_name;

    #[test]
    fn any_name_gives_a_plain_identifier() {
        let cases = [
            ("qkv_proj", "qkv_proj"),
            ("My Kernel-v2.1", "my_kernel_v2_1"),
            ("128x256", "gemm_128x256"),
            ("gen", "gemm_gen"),
            ("type", "gemm_type"),
            ("../../etc", "etc"),
            ("矩阵", "u77e9_u9635"),
            ("\"; }", "gemm"),
        ];
        for (name, module) in cases {
            assert_eq!(module_name(name), module);
        }
    }
}
