//! Tests across the generator and the runtime. They are one program, so that they link once.

mod accuracy;
mod build_script;
mod calibrate;
mod cli;
mod compare;
mod compiled;
mod diagnostics;
mod export;
mod flags;
mod generate;
mod operators;
mod own_parts;
mod pitfalls;
mod profile;
mod saved_files;
mod support;
mod tensor_files;
mod timing;
mod tune;
mod workloads;
