//! The simulated device, as its host sees it.

mod run;
mod shared;
mod twins;

use std::fmt;
use std::sync::Arc;

use catlass_base::{DType, Error, Report, Result, Soc, TensorDesc};

use self::twins::Twin;
use super::host::Element;
use super::launch::Launch;
use super::memory::{Allocation, Hbm, MemoryUse};
use super::queue::{Event, Job, Queue, Stream, Times};
use super::rounds::Executor;
use super::tensor::Tensor;
use super::timing::Cache;
use super::topology::Rank;
use super::values::SimdLevel;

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
    /// With twins, their cache stands for this one.
    twin: Option<Twin>,
    /// `None` on a device that only keeps time.
    executor: Option<Executor>,
    threads: Option<Arc<rayon::ThreadPool>>,
    /// The most spans in a timeline, if they are recorded.
    spans: Option<usize>,
    queue: Queue,
    /// Of launches that have run, and that no synchronisation has given yet.
    reports: Vec<Report>,
    last_report: Option<Report>,
    times: Times,
    rank: Rank,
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
            twin: None,
            executor: None,
            threads: None,
            spans: None,
            queue: Queue::new(),
            reports: Vec::new(),
            last_report: None,
            times: Times::default(),
            rank: Rank::default(),
            soc,
        }
    }

    /// A new device with values, and with this one's chip and settings.
    #[must_use]
    pub fn with_values(&self) -> Self {
        let Self { cores, threads, spans, .. } = self;
        Self {
            cores: *cores,
            threads: threads.clone(),
            spans: *spans,
            ..Self::with_soc(self.soc.clone())
        }
    }

    /// The chip.
    pub fn soc(&self) -> &Soc {
        &self.soc
    }

    /// Whether the device computes values. A timing-only device does not.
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
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .map_err(|cause| Error::host(format!("{threads} threads"), cause))?;
        self.threads = Some(Arc::new(pool));
        Ok(())
    }

    /// Computes values with these host instructions, not the best ones. Results do not change.
    pub fn set_simd(&mut self, level: SimdLevel) {
        if let Some(executor) = &mut self.executor {
            executor.simd = level;
        }
    }

    /// Gives the report of each launch that runs from now on a [`Timeline`](catlass_base::Timeline) of at
    /// most `spans` instructions.
    pub fn record_timelines(&mut self, spans: usize) {
        self.spans = Some(spans);
    }

    /// The device's current and peak use of memory.
    pub fn memory(&self) -> MemoryUse {
        self.hbm.usage()
    }

    /// A tensor that nothing has written yet. Reading it before then is an error. If memory is short,
    /// the queue runs first, since it may be all that keeps some tensors alive.
    ///
    /// The padding of a blocked layout starts as zeros, since the fixpipe has no way to write those.
    pub fn empty(&mut self, desc: TensorDesc) -> Result<Tensor> {
        const MOST_INDEX_BYTES: u64 = 1 << 20;
        let bytes = desc.bytes()?;
        if bytes > self.soc.hbm_bytes() - self.memory().used && !self.queue.is_empty() {
            self.run_until(None)?;
        }
        let has_values =
            self.executor.is_some() || (desc.dtype() == DType::I32 && bytes <= MOST_INDEX_BYTES);
        let tensor = Tensor::new(self.hbm.allocate(bytes, has_values)?, 0, desc);
        if has_values {
            tensor.clear_padding();
        }
        Ok(tensor)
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
    /// weights as [`Order::Zn`](catlass_base::Order::Zn) or as [`DType::I4`].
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
        self.settle_values(tensor)?;
        tensor.gather()
    }

    /// As [`download`](Self::download), into memory that the caller has.
    pub fn read<T: Element>(&mut self, tensor: &Tensor, values: &mut [T]) -> Result<()> {
        self.settle_values(tensor)?;
        tensor.gather_into(values)
    }

    /// Enqueues a launch on the current stream. It keeps its tensors alive until it has run.
    pub fn launch(&mut self, launch: Launch) -> Result<()> {
        self.enqueue(vec![Job::Launch(Box::new(launch))])
    }

    /// All of them, or on an error none.
    pub(crate) fn enqueue(&mut self, jobs: Vec<Job>) -> Result<()> {
        for job in &jobs {
            if let Some(Launch { name, blocks, .. }) =
                job.launches().into_iter().find(|it| it.blocks > self.cores)
            {
                return Err(Error::Invalid(format!(
                    "{name} asks for {blocks} blocks of {}",
                    self.cores
                )));
            }
            job.views().iter().try_for_each(|(tensor, _)| self.check_owner(&tensor.allocation))?;
            self.queue.refuse_race(job)?;
        }
        jobs.into_iter().for_each(|job| self.queue.push_job(job));
        Ok(())
    }

    /// Runs the launches of all streams, and gives a report for each.
    ///
    /// A launch with a hazard gives [`Error::Hazards`]. The launches ordered after it are dropped, since
    /// they may read what it wrote; the device itself stays usable. A collective stops it with an error too,
    /// and stays in the queue for [`Machine::synchronize`](crate::sim::Machine::synchronize).
    pub fn synchronize(&mut self) -> Result<Vec<Report>> {
        self.finish(None)
    }

    /// Runs only the launches that come before an event, and returns their reports.
    pub fn synchronize_event(&mut self, event: &Event) -> Result<Vec<Report>> {
        self.queue.check_event(event)?;
        self.finish(Some(event))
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
        self.times.elapsed_us
    }

    /// The simulated time for which the device ran no launch, and was sending, receiving or waiting
    /// for data.
    pub fn communication_us(&self) -> f64 {
        self.times.communication_us
    }

    /// The device's rank in its [`Machine`](crate::sim::Machine). A device on its own is rank 0 of
    /// 1.
    pub fn rank(&self) -> &Rank {
        &self.rank
    }

    /// Empties L2, so that the next launch to run starts cold.
    pub fn flush_cache(&mut self) {
        (self.cache, self.twin) = (Cache::new(&self.soc), None);
    }

    fn finish(&mut self, event: Option<&Event>) -> Result<Vec<Report>> {
        match self.run_until(event)? {
            None => Ok(std::mem::take(&mut self.reports)),
            Some(name) => Err(Error::Invalid(format!(
                "rank {} waits for the others in {name}; call it on every rank, and synchronize the machine",
                self.rank.index()
            ))),
        }
    }

    fn settle_values(&mut self, tensor: &Tensor) -> Result<()> {
        self.check_owner(&tensor.allocation)?;
        if self.executor.is_none() {
            return Err(Error::Invalid("a device that only keeps time has no values".into()));
        }
        self.synchronize().map(drop)
    }

    fn check_owner(&self, allocation: &Allocation) -> Result<()> {
        if Arc::ptr_eq(&allocation.hbm, &self.hbm) {
            return Ok(());
        }
        Err(Error::Invalid("the tensor belongs to another device".into()))
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Device").field("soc", &self.soc.name()).finish_non_exhaustive()
    }
}
