//! Cluster files.

use catlass_base::yaml;
use serde::Deserialize;

use super::{Link, LinkType, MAX_DEVICES};

const FORMAT: u32 = 1;

pub(super) const BUILT_IN: [(&str, &str); 4] = [
    ("mesh8", include_str!("../../../clusters/mesh8.yaml")),
    ("ring8", include_str!("../../../clusters/ring8.yaml")),
    ("two_servers", include_str!("../../../clusters/two_servers.yaml")),
    ("a3_servers", include_str!("../../../clusters/a3_servers.yaml")),
];

#[derive(Deserialize)]
struct File {
    #[serde(rename = "format")]
    _format: Option<u32>,
    devices: usize,
    links: Option<Vec<Links>>,
}

/// Links that are alike.
#[derive(Deserialize)]
struct Links {
    #[serde(rename = "type")]
    link_type: LinkType,
    gb_s: f64,
    latency_us: f64,
    mesh: Option<Vec<usize>>,
    ring: Option<Vec<usize>>,
    pairs: Option<Vec<[usize; 2]>>,
    between: Option<[Vec<usize>; 2]>,
    switched: Option<bool>,
}

/// The number of devices, and the links.
pub(super) fn parse(text: &str) -> Result<(usize, Vec<Link>), String> {
    let File { devices, links, .. } = yaml::typed(&yaml::read(text, "cluster", FORMAT)?)?;
    let mut all = Vec::new();
    for (index, group) in links.unwrap_or_default().iter().enumerate() {
        let pairs = group.pairs().map_err(|problem| format!("`links[{index}]`: {problem}"))?;
        all.extend(pairs.into_iter().map(|ends| Link {
            is_switched: group.switched == Some(true),
            ..Link::new(group.link_type, ends, group.gb_s, group.latency_us)
        }));
    }
    Ok((devices, all))
}

impl Links {
    fn pairs(&self) -> Result<Vec<[usize; 2]>, String> {
        let mut lists = self.mesh.iter().chain(&self.ring).chain(self.between.iter().flatten());
        if lists.any(|all| all.len() > MAX_DEVICES) {
            return Err(format!("it lists more than {MAX_DEVICES} devices"));
        }
        match (&self.mesh, &self.ring, &self.pairs, &self.between) {
            (Some(all), None, None, None) => {
                let from = |at: usize| all[at + 1..].iter().map(move |&other| [all[at], other]);
                Ok((0..all.len()).flat_map(from).collect())
            }
            (None, Some(all), None, None) => {
                let count = if all.len() > 2 { all.len() } else { all.len() / 2 };
                Ok((0..count).map(|at| [all[at], all[(at + 1) % all.len()]]).collect())
            }
            (None, None, Some(pairs), None) => Ok(pairs.clone()),
            (None, None, None, Some([these, those])) => {
                Ok(these.iter().flat_map(|&a| those.iter().map(move |&b| [a, b])).collect())
            }
            _ => Err("it takes one of `mesh`, `ring`, `pairs` and `between`".into()),
        }
    }
}
