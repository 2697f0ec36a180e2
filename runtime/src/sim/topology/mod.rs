//! Devices, the links between them, and the paths that data takes.

mod file;

use std::cmp::Ordering;
use std::fmt;
use std::sync::{Arc, LazyLock};

use catlass_base::soc::{Server, within};
use catlass_base::{Error, Result, Soc, text};
use serde::Deserialize;

/// Sixteen servers. A collective's steps grow with its square.
const MAX_DEVICES: usize = 128;

/// What a link is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum LinkType {
    /// The chips' own interconnect, inside a server.
    Hccs,
    /// PCI Express.
    Pcie,
    /// RDMA over Ethernet, between servers.
    Roce,
}

impl fmt::Display for LinkType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(["HCCS", "PCIe", "RoCE"][*self as usize])
    }
}

/// A link between two devices. Each direction carries one transfer at a time.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Link {
    /// The kind of interconnect.
    pub link_type: LinkType,
    /// The two devices.
    pub ends: [usize; 2],
    /// The link's bandwidth in each direction.
    pub gb_s: f64,
    /// The fixed time of each transfer.
    pub latency_us: f64,
    /// Whether it passes through a switch. All such links of a device share its one port.
    pub is_switched: bool,
}

impl Link {
    /// A link between two devices.
    pub const fn new(link_type: LinkType, ends: [usize; 2], gb_s: f64, latency_us: f64) -> Self {
        Self { link_type, ends, gb_s, latency_us, is_switched: false }
    }

    /// The wires that a transfer in this direction occupies, each by its two ends.
    #[doc(hidden)]
    pub fn wires(&self, [from, to]: [usize; 2]) -> impl Iterator<Item = [usize; 2]> + use<> {
        const SWITCH: usize = usize::MAX;
        let wires = if self.is_switched {
            [Some([from, SWITCH]), Some([SWITCH, to])]
        } else {
            [Some([from, to]), None]
        };
        wires.into_iter().flatten()
    }
}

/// The way from one device to another.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Path {
    /// The devices on the path, including both ends.
    pub devices: Vec<usize>,
    /// The link from each to the next.
    pub links: Vec<Link>,
    /// The bandwidth of the path's slowest link. It is infinite from a device to itself.
    pub gb_s: f64,
    /// The sum of the latencies of the path's links.
    pub latency_us: f64,
}

impl Path {
    /// The types of the path's links, in order.
    pub fn link_types(&self) -> Vec<LinkType> {
        self.links.iter().map(|link| link.link_type).collect()
    }

    fn then(&self, link: &Link, device: usize) -> Self {
        Self {
            devices: [&self.devices[..], &[device]].concat(),
            links: [&self.links[..], &[*link]].concat(),
            gb_s: self.gb_s.min(link.gb_s),
            latency_us: self.latency_us + link.latency_us,
        }
    }

    fn is_better_than(&self, other: &Self) -> bool {
        let cost = |it: &Self| (it.links.len(), -it.gb_s, it.latency_us);
        cost(self).partial_cmp(&cost(other)) == Some(Ordering::Less)
    }
}

/// A connected graph of devices. Cloning one is cheap.
///
/// ```
/// use catlass_runtime::boost_comm::{LinkType, Topology};
///
/// let cluster = Topology::discover("two_servers")?;
/// let path = cluster.shortest_path(0, 9)?;
/// assert_eq!(path.link_types(), [LinkType::Hccs, LinkType::Roce]);
/// assert_eq!((path.gb_s, path.latency_us), (19.0, 13.0));
/// # Ok::<(), catlass_runtime::Error>(())
/// ```
#[derive(Clone)]
pub struct Topology(Arc<Graph>);

struct Graph {
    links: Vec<Link>,
    /// From each device to each.
    paths: Vec<Vec<Path>>,
}

impl Topology {
    /// Any graph. It is refused unless every device can reach every other.
    pub fn new(devices: usize, links: Vec<Link>) -> Result<Self> {
        Self::build(devices, links).map_err(Error::Invalid)
    }

    /// The cluster that a file describes; or, by its name, `mesh8`, `ring8`, `two_servers` or `a3_servers`.
    pub fn discover(cluster: impl AsRef<std::path::Path>) -> Result<Self> {
        let (path, name) = (cluster.as_ref(), cluster.as_ref().display().to_string());
        let built_in = file::BUILT_IN.iter().find(|it| text::fold(it.0) == text::fold(&name));
        let yaml = match built_in {
            Some((_, yaml)) => Ok((*yaml).to_owned()),
            None if text::is_path(&name) || path.is_file() => {
                text::read(path).map_err(|error| error.to_string())
            }
            None => return Err(Error::unknown("cluster", &name, file::BUILT_IN.map(|it| it.0))),
        };
        let graph = yaml.and_then(|yaml| file::parse(&yaml)).and_then(|it| Self::build(it.0, it.1));
        graph.map_err(|problem| Error::cluster_file(name, problem))
    }

    /// Servers like the two of `two_servers`, as many as this many devices fill.
    pub fn servers(devices: usize) -> Result<Self> {
        Self::discover("two_servers")?.repeated(devices)
    }

    /// The chip's own servers, as many as this many devices fill.
    pub fn for_chip(soc: &Soc, devices: usize) -> Result<Self> {
        match soc.server() {
            Server::A2 => Self::servers(devices),
            Server::A3 => Self::discover("a3_servers")?.repeated(devices),
        }
    }

    /// So many devices in servers like the two halves of this cluster.
    fn repeated(&self, devices: usize) -> Result<Self> {
        within("devices", devices, [1, MAX_DEVICES]).map_err(Error::Invalid)?;
        let chips = self.devices() / 2;
        let pairs = (0..devices).flat_map(|a| (a + 1..devices).map(move |b| [a, b]));
        let links = pairs.filter_map(|ends @ [a, b]| {
            let peer = b % chips + if a / chips == b / chips { 0 } else { chips };
            let [link] = self.0.paths[a % chips][peer].links[..] else { return None };
            Some(Link { ends, ..link })
        });
        Self::new(devices, links.collect())
    }

    /// The topology of the first `devices` devices, with the links among them.
    pub fn first(&self, devices: usize) -> Result<Self> {
        if devices > self.devices() {
            let had = text::count(self.devices(), "device");
            return Err(Error::Invalid(format!("the cluster has {had}, not {devices}")));
        }
        let links = self.links().iter().filter(|link| link.ends.iter().all(|&end| end < devices));
        let first = Self::build(devices, links.copied().collect());
        first.map_err(|problem| {
            Error::Invalid(format!("with only its first {devices} devices, {problem}"))
        })
    }

    /// How many there are. They are numbered from 0.
    pub fn devices(&self) -> usize {
        self.0.paths.len()
    }

    /// Every link.
    pub fn links(&self) -> &[Link] {
        &self.0.links
    }

    /// The path that transfers take: the one with the fewest links, and among those the most
    /// bandwidth.
    pub fn shortest_path(&self, from: usize, to: usize) -> Result<&Path> {
        self.0.paths.get(from).and_then(|paths| paths.get(to)).ok_or_else(|| {
            let had = text::count(self.devices(), "device");
            Error::Invalid(format!("the cluster has {had}, and no device {}", from.max(to)))
        })
    }

    fn build(devices: usize, links: Vec<Link>) -> Result<Self, String> {
        within("devices", devices, [1, MAX_DEVICES])?;
        let mut neighbours = vec![Vec::<(usize, &Link)>::new(); devices];
        for link @ &Link { ends: [a, b], gb_s, latency_us, .. } in &links {
            let about = |problem| format!("the link between {a} and {b}: {problem}");
            if a == b || a.max(b) >= devices {
                return Err(about(format!("it must join two of the devices 0 to {}", devices - 1)));
            } else if neighbours[a].iter().any(|&(other, _)| other == b) {
                return Err(about("it is given twice".into()));
            }
            within("gb_s", gb_s, [1e-3, 1e5]).map_err(about)?;
            within("latency_us", latency_us, [0.0, 1e6]).map_err(about)?;
            neighbours[a].push((b, link));
            neighbours[b].push((a, link));
        }
        let paths =
            (0..devices).map(|from| paths_from(from, &neighbours)).collect::<Result<_, _>>()?;
        Ok(Self(Arc::new(Graph { links, paths })))
    }
}

/// Breadth first, so a device's path is settled before any longer one goes through it.
fn paths_from(from: usize, neighbours: &[Vec<(usize, &Link)>]) -> Result<Vec<Path>, String> {
    let stay =
        Path { devices: vec![from], links: Vec::new(), gb_s: f64::INFINITY, latency_us: 0.0 };
    let (mut paths, mut reached) = (vec![None::<Path>; neighbours.len()], vec![from]);
    paths[from] = Some(stay);
    let mut next = 0;
    while let Some(&device) = reached.get(next) {
        let here = paths[device].clone().expect("it has been reached");
        for &(other, link) in &neighbours[device] {
            if paths[other].as_ref().is_some_and(|known| known.links.len() <= here.links.len()) {
                continue;
            }
            let path = here.then(link, other);
            reached.extend(paths[other].is_none().then_some(other));
            if paths[other].as_ref().is_none_or(|known| path.is_better_than(known)) {
                paths[other] = Some(path);
            }
        }
        next += 1;
    }
    let lost = text::list((0..paths.len()).filter(|&device| paths[device].is_none()));
    let problem =
        || format!("the cluster is disconnected: no links lead from device {from} to {lost}");
    paths.into_iter().collect::<Option<_>>().ok_or_else(problem)
}

impl PartialEq for Topology {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || self.links() == other.links()
    }
}

impl Eq for Topology {}

impl fmt::Debug for Topology {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "Topology({} devices, {} links)", self.devices(), self.links().len())
    }
}

/// A device's number within its machine, together with the machine's topology.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rank {
    topology: Topology,
    index: usize,
}

impl Rank {
    /// The rank of one of a topology's devices.
    pub fn new(topology: &Topology, index: usize) -> Result<Self> {
        topology.shortest_path(0, index).map(|_| Self { topology: topology.clone(), index })
    }

    /// The device's number.
    pub fn index(&self) -> usize {
        self.index
    }

    /// How many devices there are.
    pub fn count(&self) -> usize {
        self.topology.devices()
    }

    /// How they are linked.
    pub fn topology(&self) -> &Topology {
        &self.topology
    }
}

/// That of a device on its own.
impl Default for Rank {
    fn default() -> Self {
        static ALONE: LazyLock<Topology> =
            LazyLock::new(|| Topology::new(1, Vec::new()).expect("one device is connected"));
        Self { topology: ALONE.clone(), index: 0 }
    }
}
