#![no_main]

libfuzzer_sys::fuzz_target!(|text: &str| catlass_gen::tools::fuzz::recipe(text));
