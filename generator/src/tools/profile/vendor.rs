//! The CSV files that the vendor's profiler writes for one kernel, so that existing scripts can
//! read ours.

use std::collections::HashMap;

use catlass_runtime::CoreUse;

use super::{View, vendor_name};
use crate::tools::error::{Error, Result};
use crate::tools::format::inert;

const BASIC_INFO: &str = "Op Name,Op Type,Task Duration(us),Block Dim,Mix Block Dim,Device Id,Pid,\
    Current Freq,Rated Freq";

const PIPE_UTILIZATION: &str = "\
    block_id,sub_block_id,aic_time(us),aic_total_cycles,aic_cube_time(us),aic_cube_ratio,\
    aic_mte1_time(us),aic_mte1_ratio,aic_mte2_time(us),aic_mte2_ratio,aic_mte3_time(us),\
    aic_mte3_ratio,aic_mte3_active_bw(GB/s),aic_fixpipe_time(us),aic_fixpipe_ratio,\
    aic_fixpipe_active_bw(GB/s),aic_icache_miss_rate,aic_scalar_time(us),aic_scalar_ratio,\
    aic_scalar_single_time(us),aic_scalar_dual_time(us),aic_scalar_mte1_stall_time(us),\
    aic_scalar_mte2_stall_time(us),aic_scalar_mte3_stall_time(us),aic_scalar_cube_stall_time(us),\
    aic_scalar_wait_ib_time(us),aic_scalar_wait_time(us),aiv_time(us),aiv_total_cycles,\
    aiv_vec_time(us),aiv_vec_ratio,aiv_mte2_time(us),aiv_mte2_ratio,aiv_mte2_active_bw(GB/s),\
    aiv_mte3_time(us),aiv_mte3_ratio,aiv_mte3_active_bw(GB/s),aiv_icache_miss_rate,\
    aiv_scalar_time(us),aiv_scalar_ratio,aiv_scalar_single_time(us),aiv_scalar_dual_time(us),\
    aiv_scalar_mte2_stall_time(us),aiv_scalar_mte3_stall_time(us),\
    aiv_scalar_stall_by_ub_time(us),aiv_scalar_vector_stall_time(us),aiv_scalar_wait_ib_time(us),\
    aiv_scalar_wait_time(us)";

/// The cell for a pipe that a core lacks, or for a figure that the model leaves out.
const EMPTY: &str = "NA";

pub(super) const FILES: [&str; 2] = ["OpBasicInfo.csv", "PipeUtilization.csv"];

/// Each file's name and contents.
pub(super) fn render(view: &View) -> Result<[(&'static str, String); 2]> {
    let (report, mhz) = (view.report, view.soc.mhz());
    let vectors = report.cores.iter().filter(|core| core.lane.is_some()).count();
    let kind = match vectors {
        0 => "cube",
        _ if vectors == report.cores.len() => "vector",
        _ => "mix",
    };
    let basics = vec![
        inert(view.name),
        kind.to_owned(),
        format!("{:.6}", report.time_us),
        if kind == "vector" { vectors } else { report.blocks }.to_string(),
        if kind == "mix" { vectors.to_string() } else { EMPTY.to_owned() },
        "0".to_owned(),
        EMPTY.to_owned(),
        mhz.to_string(),
        mhz.to_string(),
    ];
    let row = |core| {
        let mut cells = cells(core, mhz, view.soc.is_coupled());
        let cell = |column| cells.remove(column).unwrap_or_else(|| EMPTY.to_owned());
        PIPE_UTILIZATION.split(',').map(cell).collect()
    };
    Ok([
        (FILES[0], csv(BASIC_INFO, [basics])?),
        (FILES[1], csv(PIPE_UTILIZATION, report.cores.iter().map(row))?),
    ])
}

fn csv(header: &str, rows: impl IntoIterator<Item = Vec<String>>) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(header.split(','))?;
    rows.into_iter().try_for_each(|row| writer.write_record(row))?;
    String::from_utf8(writer.into_inner().map_err(Error::invalid)?).map_err(Error::invalid)
}

/// A core's cells, by column name. A coupled core reports its vector pipes in the vector core's
/// columns.
fn cells(core: &CoreUse, mhz: f64, is_coupled: bool) -> HashMap<String, String> {
    let (busy, read, written) = (core.busy_us, core.bytes_read, core.bytes_written);
    let cube = [("cube", busy.cube, 0), ("mte1", busy.mte1, 0), ("mte2", busy.mte2, read)];
    let fixpipe = [("fixpipe", busy.fixpipe, written)];
    let vector = [("vec", busy.vector, 0), ("mte3", busy.mte3, written)];
    let kinds = match core.lane {
        None if is_coupled => vec![("aic", cube.to_vec()), ("aiv", vector.to_vec())],
        None => vec![("aic", [&cube[..], &fixpipe].concat())],
        Some(_) => vec![("aiv", [&cube[2..], &vector].concat())],
    };

    let mut cells = HashMap::from([
        ("block_id".to_owned(), core.block.to_string()),
        ("sub_block_id".to_owned(), vendor_name(core.lane, ["cube", "vector"])),
    ]);
    for (kind, pipes) in kinds {
        cells.insert(format!("{kind}_total_cycles"), format!("{:.0}", core.time_us * mhz));
        let mut put = |column: &str, value: f64| {
            cells.extend(
                value.is_finite().then(|| (format!("{kind}_{column}"), format!("{value:.6}"))),
            );
        };
        put("time(us)", core.time_us);
        for (pipe, busy_us, bytes) in pipes {
            put(&format!("{pipe}_time(us)"), busy_us);
            put(&format!("{pipe}_ratio"), busy_us / core.time_us);
            put(&format!("{pipe}_active_bw(GB/s)"), bytes as f64 / busy_us / 1e3);
        }
    }
    cells
}
