//! Each of the chip's instructions, with random fields, against a plain element-by-element reference
//! that is written from the vendor's documents. The cases are seeded.
//!
//! The documents are those of hicann/asc-devkit, under `docs/zh/api/SIMD-API/基础API`.

mod calls;
mod casts;
mod copies;
mod cube;
mod limits;
mod loads;
mod rig;
mod scalar;
mod undefined;
mod vector;
