//! Tests across the generator and the runtime. They are one program, so that they link once.

mod accuracy;
mod across_rows;
mod advice;
#[cfg(target_os = "linux")]
mod ascendc;
mod attention;
mod block_scales;
mod bound;
mod build_script;
mod calibrate;
mod channel_groups;
mod cli;
mod compare;
mod compatibility;
mod compiled;
mod costs;
mod delivery;
mod diagnostics;
mod export;
#[cfg(unix)]
mod faults;
mod flags;
mod generate;
mod library;
mod limits;
mod lowering;
mod models;
mod operators;
mod overflow;
mod own_parts;
mod own_reference;
mod ownership;
mod pitfalls;
mod profile;
mod profiler_tables;
mod provenance;
mod result_files;
mod rooms;
mod routing;
mod saved_files;
mod shape_tables;
mod shortcuts;
mod subset;
mod support;
mod templates;
mod tensor_files;
mod timing;
#[cfg(target_os = "linux")]
mod translation;
mod tune;
mod tuned_files;
mod verdicts;
mod workloads;
