//! The simulated device, as its host sees it.

use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use super::host::Element;
use super::launch::Launch;
use super::memory::{Allocation, Hbm, MemoryUse, Written};
use super::queue::{Event, Queue, Stream};
use super::report::Report;
use super::rounds::Executor;
use super::soc::Soc;
use super::tensor::Tensor;
use super::timing::{self, Cache, Settings};
use super::values::SimdLevel;
use crate::{DType, Error, Result, TensorDesc};

/// One simulated NPU.
///
/// [`launch`](Self::launch) only enqueues. The queue runs at [`synchronize`](Self::synchronize),
/// which gives its reports; or when the host reads or writes a tensor, which drops them. Either returns
/// any hazard.
///
/// ```
/// # use catlass_runtime::Device;
/// let mut npu = Device::new("Ascend910B2")?;
/// let x = npu.upload(&[1.0_f32, 2.0, 3.0, 4.0, 5.0, 6.0], [2, 3])?;
/// assert_eq!(npu.download::<f32>(&x.t())?, [1.0, 4.0, 2.0, 5.0, 3.0, 6.0]);
/// # Ok::<(), catlass_runtime::Error>(())
/// ```
pub struct Device {
    soc: Soc,
    cores: usize,
    hbm: Arc<Hbm>,
    cache: Cache,
    /// `None` on a device that only keeps time.
    executor: Option<Executor>,
    threads: Option<rayon::ThreadPool>,
    /// The most spans in a timeline, if they are recorded.
    spans: Option<usize>,
    queue: Queue,
    /// Of launches that have run, and that no synchronisation has given yet.
    reports: Vec<Report>,
    last_report: Option<Report>,
    elapsed_us: f64,
}

impl Device {
    /// A built-in chip, with values, hazard checks and time.
    pub fn new(soc: &str) -> Result<Self> {
        Soc::named(soc).map(Self::with_soc)
    }

    /// Any chip, with values, hazard checks and time.
    pub fn with_soc(soc: Soc) -> Self {
        Self { executor: Some(Executor::new()), ..Self::timing_only(soc) }
    }

    /// A chip that only keeps time. Its tensors hold no values and cost the host no memory, except
    /// that small `i32` ones keep what the host writes, since kernels may read them as indices.
    pub fn timing_only(soc: Soc) -> Self {
        Self {
            cores: soc.cube_cores(),
            hbm: Hbm::new(soc.clone()),
            cache: Cache::new(&soc),
            executor: None,
            threads: None,
            spans: None,
            queue: Queue::new(),
            reports: Vec::new(),
            last_report: None,
            elapsed_us: 0.0,
            soc,
        }
    }

    /// The chip.
    pub fn soc(&self) -> &Soc {
        &self.soc
    }

    /// Whether it computes values, or only keeps time.
    pub fn has_values(&self) -> bool {
        self.executor.is_some()
    }

    /// The number of blocks that a launch may use.
    pub fn cores(&self) -> usize {
        self.cores
    }

    /// Lets launches use only this many of the chip's cube cores.
    pub fn set_cores(&mut self, cores: usize) -> Result<()> {
        let (name, all) = (self.soc.name(), self.soc.cube_cores());
        if !(1..=all).contains(&cores) {
            return Err(Error::Invalid(format!("{name} has 1 to {all} cube cores, not {cores}")));
        }
        self.cores = cores;
        Ok(())
    }

    /// Simulates on this many host threads, not on rayon's global pool. Results do not change.
    pub fn set_threads(&mut self, threads: usize) -> Result<()> {
        const MOST: usize = 1024;
        if !(1..=MOST).contains(&threads) {
            return Err(Error::Invalid(format!("use 1 to {MOST} threads, not {threads}")));
        }
        let pool =
            rayon::ThreadPoolBuilder::new().num_threads(threads).build().map_err(|cause| {
                Error::Host { what: format!("{threads} threads"), cause: cause.to_string() }
            })?;
        self.threads = Some(pool);
        Ok(())
    }

    /// Computes values with these host instructions, not the best ones. Results do not change.
    pub fn set_simd(&mut self, level: SimdLevel) {
        if let Some(executor) = &mut self.executor {
            executor.simd = level;
        }
    }

    /// Gives the report of each launch that runs from now on a [`Timeline`](crate::Timeline) of at
    /// most `spans` instructions.
    pub fn record_timelines(&mut self, spans: usize) {
        self.spans = Some(spans);
    }

    /// How its memory is used.
    pub fn memory(&self) -> MemoryUse {
        self.hbm.usage()
    }

    /// A tensor that nothing has written yet. Reading it before then is an error. If memory is short,
    /// the queue runs first, since it may be all that keeps some tensors alive.
    pub fn empty(&mut self, desc: TensorDesc) -> Result<Tensor> {
        const MOST_INDEX_BYTES: u64 = 1 << 20;
        let bytes = desc.bytes()?;
        if bytes > self.soc.hbm_bytes() - self.memory().used && !self.queue.is_empty() {
            self.run_until(None)?;
        }
        let has_values =
            self.executor.is_some() || (desc.dtype() == DType::I32 && bytes <= MOST_INDEX_BYTES);
        Ok(Tensor::new(self.hbm.allocate(bytes, has_values)?, 0, desc))
    }

    /// A tensor without values, `offset` bytes into its allocation.
    pub(crate) fn placeholder(&self, desc: &TensorDesc, offset: usize) -> Result<Tensor> {
        let bytes = desc.bytes()?.saturating_add(offset as u64);
        Ok(Tensor::new(self.hbm.allocate(bytes, false)?, offset, desc.clone()))
    }

    /// A dense tensor of `values`, which have the last axis fastest.
    pub fn upload<T: Element>(
        &mut self,
        values: &[T],
        shape: impl AsRef<[usize]>,
    ) -> Result<Tensor> {
        self.upload_as(values, TensorDesc::new(T::DTYPE, shape))
    }

    /// A tensor of `values`, which have the last axis fastest, stored as `desc` says. This packs
    /// weights as [`Order::Zn`](crate::Order::Zn) or as [`DType::I4`].
    pub fn upload_as<T: Element>(&mut self, values: &[T], desc: TensorDesc) -> Result<Tensor> {
        let tensor = self.empty(desc)?;
        tensor.scatter(values)?;
        Ok(tensor)
    }

    /// Runs the queue, then overwrites a tensor with `values`, which have the last axis fastest.
    pub fn write<T: Element>(&mut self, tensor: &Tensor, values: &[T]) -> Result<()> {
        self.check_owner(&tensor.allocation)?;
        self.synchronize()?;
        tensor.scatter(values)
    }

    /// Runs the queue, then gives a tensor's values with the last axis fastest.
    pub fn download<T: Element>(&mut self, tensor: &Tensor) -> Result<Vec<T>> {
        self.check_owner(&tensor.allocation)?;
        if self.executor.is_none() {
            return Err(Error::Invalid("a device that only keeps time has no values".into()));
        }
        self.synchronize()?;
        tensor.gather()
    }

    /// Enqueues a launch on the current stream. It keeps its tensors alive until it has run.
    pub fn launch(&mut self, launch: Launch) -> Result<()> {
        self.launch_all(vec![launch])
    }

    /// All of them, or on an error none.
    pub(crate) fn launch_all(&mut self, launches: Vec<Launch>) -> Result<()> {
        for launch @ Launch { name, blocks, .. } in &launches {
            if *blocks > self.cores {
                return Err(Error::Invalid(format!(
                    "{name} asks for {blocks} blocks of {}",
                    self.cores
                )));
            }
            launch.allocations().try_for_each(|allocation| self.check_owner(allocation))?;
            self.queue.refuse_race(launch)?;
        }
        launches.into_iter().for_each(|launch| self.queue.push_launch(launch));
        Ok(())
    }

    /// Runs the launches of all streams, and gives a report for each.
    ///
    /// A launch with a hazard gives [`Error::Hazards`]. Those that were to follow it are dropped, since
    /// they may read what it wrote; the device itself stays usable.
    pub fn synchronize(&mut self) -> Result<Vec<Report>> {
        self.run_until(None).map(|()| std::mem::take(&mut self.reports))
    }

    /// Likewise, but only those that come before an event.
    pub fn synchronize_event(&mut self, event: &Event) -> Result<Vec<Report>> {
        self.queue.check_event(event)?;
        self.run_until(Some(event)).map(|()| std::mem::take(&mut self.reports))
    }

    /// The stream that launches go to. A device starts with one.
    pub fn stream(&self) -> Stream {
        self.queue.current()
    }

    /// Another stream. A launch is refused if it races with one that waits on another stream.
    pub fn create_stream(&mut self) -> Stream {
        self.queue.create_stream()
    }

    /// Sends launches and events to this stream from now on.
    pub fn set_stream(&mut self, stream: Stream) -> Result<()> {
        self.queue.switch(stream)
    }

    /// Marks the end of what the current stream has so far.
    pub fn record_event(&mut self) -> Event {
        self.queue.record()
    }

    /// Puts the current stream's later launches after an event. The host does not wait.
    pub fn wait_event(&mut self, event: &Event) -> Result<()> {
        self.queue.wait(event)
    }

    /// The report of the launch that ran last.
    pub fn last_report(&self) -> Option<&Report> {
        self.last_report.as_ref()
    }

    /// The simulated time of all launches that have run.
    pub fn elapsed_us(&self) -> f64 {
        self.elapsed_us
    }

    /// Empties L2, so that the next launch to run starts cold.
    pub fn flush_cache(&mut self) {
        self.cache = Cache::new(&self.soc);
    }

    fn check_owner(&self, allocation: &Allocation) -> Result<()> {
        if Arc::ptr_eq(&allocation.hbm, &self.hbm) {
            return Ok(());
        }
        Err(Error::Invalid("the tensor belongs to another device".into()))
    }

    fn run_until(&mut self, event: Option<&Event>) -> Result<()> {
        while let Some((place, mut launch)) = self.queue.pop(event, self.elapsed_us) {
            let outcome = match launch.watcher.take() {
                None => self.run(launch),
                Some(watcher) => {
                    let held: Vec<_> = launch.allocations().cloned().collect();
                    let outcome = watcher.execute(Box::new(|| self.run(launch)));
                    watcher.free(Box::new(|| drop(held)));
                    outcome
                }
            };
            let report = outcome.inspect_err(|_| {
                self.queue.drop_after(&place);
                self.reports.clear();
            })?;
            self.reports.push(report);
        }
        Ok(())
    }

    fn run(&mut self, mut launch: Launch) -> Result<Report> {
        let (started, has_values) = (Instant::now(), self.executor.is_some());
        let mut stand_ins = Vec::new();
        for list in &mut launch.lists {
            stand_ins.extend(list.read(has_values)?);
        }
        let mut allocations = Vec::new();
        for binding in &launch.bindings {
            let fresh = || self.hbm.allocate(binding.bytes as u64, has_values);
            let allocation = binding.allocation.clone().map_or_else(fresh, Ok)?;
            if binding.writable && allocation.has_values && !has_values {
                // Nothing computes what the launch stores there.
                *allocation.written() = Written::new(allocation.bytes);
            }
            allocations.push(allocation);
        }
        let launch = Arc::new(launch);

        let Self { soc, cache, executor, threads, spans, .. } = self;
        let mut keep_time = |spare_threads| {
            let settings = Settings { spare_threads, spans: *spans };
            timing::simulate(&launch, soc, &allocations, cache, settings)
        };
        let (faults, timed) = match executor {
            None => {
                // A caller that is itself one of rayon's workers has work for the others.
                let all = threads
                    .as_ref()
                    .map_or_else(rayon::current_num_threads, |pool| pool.current_num_threads());
                let is_alone = all == 1 || rayon::current_thread_index().is_some();
                (Ok(Vec::new()), keep_time(if is_alone { 0 } else { all }))
            }
            Some(executor) => {
                let mut both =
                    || rayon::join(|| executor.run(&launch, soc, &allocations), || keep_time(0));
                if let Some(pool) = threads { pool.install(both) } else { both() }
            }
        };

        let mut faults = faults?;
        let mut report = timed?.unwrap_or_else(|fault| {
            // With values, the hazard reader has met the same fault.
            if faults.is_empty() {
                faults.push(*fault);
            }
            Report::default()
        });
        report.kernel.clone_from(&launch.name);
        (report.blocks, report.stand_ins) = (launch.blocks, stand_ins);
        report.hazards =
            faults.into_iter().map(|fault| fault.into_hazard(&launch.places)).collect();
        report.host_seconds = started.elapsed().as_secs_f64();
        self.elapsed_us += report.time_us;
        self.last_report = Some(report.clone());
        if report.hazards.is_empty() { Ok(report) } else { Err(Error::Hazards(Box::new(report))) }
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Device").field("soc", &self.soc.name()).finish_non_exhaustive()
    }
}
