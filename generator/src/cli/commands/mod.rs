//! One file for each command.

pub(super) mod calibrate;
pub(super) mod check;
pub(super) mod compare;
pub(super) mod export;
pub(super) mod generate;
pub(super) mod new;
pub(super) mod profile;
pub(super) mod route;
pub(super) mod run;
#[cfg(unix)]
pub(super) mod simulate;
pub(super) mod socs;
pub(super) mod test;
pub(super) mod tune;
