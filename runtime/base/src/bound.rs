//! What takes most of a launch's time.

use crate::{CoreUse, Report};

/// Something that takes time, and how many microseconds.
type Cause = (&'static str, f64);

/// Of equal ones, the last.
fn longest(causes: impl IntoIterator<Item = Cause>) -> Cause {
    causes.into_iter().max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or(("latency", 0.0))
}

impl CoreUse {
    fn active_us(&self) -> f64 {
        self.time_us - self.waiting_us
    }

    /// As if none of its pipes overlapped another.
    fn pipes_us(&self) -> f64 {
        self.busy_us.iter().map(|(_, us)| us).sum()
    }
}

impl Report {
    /// What takes most of the time.
    ///
    /// | Name | Is |
    /// |---|---|
    /// | A pipe's | That pipe, of the core where it is busiest |
    /// | `l2`, `hbm` | The bandwidth that all cores share |
    /// | `launch` | Starting the cores, if that is the longest part and at least a third |
    /// | `vector_cores` | Their copies and arithmetic together, which the cube cores wait for |
    /// | `signals` | Cores that wait for each other, with none at work |
    /// | `latency` | Short steps of one core, each of which waits for the one before |
    /// | `transfers` | Copies between devices, and waiting for them |
    pub fn bound(&self) -> &'static str {
        let half_us = self.time_us / 2.0;
        let busiest = self.busiest(self.cores.iter());
        match () {
            () if self.launch_us >= half_us => "launch",
            () if busiest.1 >= half_us => busiest.0,
            () => self.longest_phase(),
        }
    }

    /// The slowest core sets the time, so its pipes count and not the mean.
    fn busiest<'a>(&self, cores: impl Iterator<Item = &'a CoreUse>) -> Cause {
        let pipe = longest(cores.flat_map(|core| core.busy_us.iter()));
        let link = longest([("l2", self.l2_busy), ("hbm", self.hbm_busy)]);
        let link_us = link.1 * self.time_us;
        // A copy also holds its pipe while it waits for memory, so a nearly full link is the true cause.
        let slack = if ["mte2", "mte3", "fixpipe"].contains(&pipe.0) { 0.9 } else { 1.0 };
        if link_us >= slack * pipe.1 { (link.0, link_us.max(pipe.1)) } else { pipe }
    }

    /// No pipe is busy for half of the time, so the work must come in steps that follow each other.
    /// The pipes of one kind of core count together, since each alone may be shorter than a short
    /// launch.
    fn longest_phase(&self) -> &'static str {
        let of_kind =
            |is_vector| self.cores.iter().filter(move |core| core.lane.is_some() == is_vector);
        let slowest =
            |is_vector| of_kind(is_vector).max_by(|a, b| a.active_us().total_cmp(&b.active_us()));
        let mut kinds = [false, true].into_iter().filter_map(slowest);
        let Some(main) = kinds.next() else { return "transfers" };
        let vector_us = kinds.next().map_or(0.0, CoreUse::active_us);
        let idle_us = self.time_us - self.launch_us - main.active_us();
        // While the vector cores keep ahead, only the work that the cube cores wait for takes time.
        let keep_ahead = vector_us < main.active_us();
        let (name, us) = longest([
            ("signals", idle_us - vector_us),
            ("latency", main.active_us() - main.pipes_us()),
            self.busiest(of_kind(main.lane.is_some())),
            ("vector_cores", if keep_ahead { vector_us.min(idle_us) } else { vector_us }),
        ]);
        match () {
            () if us > self.launch_us => name,
            () if self.launch_us >= self.time_us / 3.0 => "launch",
            () => "latency",
        }
    }
}
