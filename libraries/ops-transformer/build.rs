//! Generates the matrix and attention kernels that the operators here include.

fn main() -> catlass_gen::Result<()> {
    catlass_gen::Builder::new().recipes("recipes").generate()?;
    Ok(())
}
