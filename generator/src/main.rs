//! The `catlass-gen` program.

fn main() -> std::process::ExitCode {
    catlass_gen::cli::main()
}
