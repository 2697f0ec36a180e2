fn main() -> catlass_gen::Result<()> {
    catlass_gen::Builder::new().recipes("recipes").generate()?;
    Ok(())
}
