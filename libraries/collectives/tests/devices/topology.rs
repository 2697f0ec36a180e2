//! Cluster files, and paths.

use catlass_runtime::Soc;
use catlass_runtime::boost_comm::{Link, LinkType, Topology};

fn read(name: &str, bytes: impl AsRef<[u8]>) -> Result<Topology, String> {
    let path = format!("{}/{name}.yaml", env!("CARGO_TARGET_TMPDIR"));
    std::fs::write(&path, bytes).unwrap();
    Topology::discover(path).map_err(|error| error.to_string())
}

#[test]
fn the_shipped_clusters_have_their_links_and_paths() {
    let [mesh, ring, two] =
        ["mesh8", "ring8", "two_servers"].map(|it| Topology::discover(it).unwrap());
    assert_eq!(
        [&mesh, &ring, &two].map(|it| (it.devices(), it.links().len())),
        [(8, 28), (8, 8), (16, 64)]
    );
    assert_eq!(ring.shortest_path(1, 6).unwrap().devices, [1, 0, 7, 6]);
    assert_eq!(two.shortest_path(3, 11).unwrap().link_types(), [LinkType::Roce]);
    assert_eq!(two.first(8).unwrap(), mesh);
    assert!(mesh.shortest_path(0, 8).unwrap_err().to_string().contains("no device 8"));
    assert_eq!(Topology::servers(32).unwrap().shortest_path(1, 30).unwrap().links.len(), 2);
    let [a2, a3] = ["Ascend910B3", "Ascend910_9391"]
        .map(|it| Topology::for_chip(&Soc::named(it).unwrap(), 40).unwrap());
    assert_eq!(a2, Topology::servers(40).unwrap());
    assert_eq!(
        [15, 16, 39].map(|peer| a3.shortest_path(3, peer).unwrap().gb_s),
        [158.0, 104.0, 104.0]
    );

    let link = |ends, gb_s| Link::new(LinkType::Pcie, ends, gb_s, 1.0);
    let square = vec![link([0, 1], 5.0), link([1, 3], 50.0), link([0, 2], 9.0), link([2, 3], 8.0)];
    let path = Topology::new(4, square).unwrap().shortest_path(0, 3).unwrap().clone();
    assert_eq!((path.devices, path.gb_s, path.latency_us), (vec![0, 2, 3], 8.0, 2.0));
}

#[test]
fn a_file_as_people_save_it_is_the_clean_one() {
    let typed = "Format: \"1\"\r\nDEVICES: '8'\r\nlinks:\r\n- {Type: HCCS, ring: [0, 1, 2, 3, 4, 5, 6, \"7\"], GB_s: \"19.0\", latency-us: 3}\r\n";
    let wide: Vec<u8> =
        format!("\u{feff}{typed}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    for bytes in [format!("\u{feff}{typed}").into_bytes(), wide] {
        assert_eq!(read("集群 1", bytes).unwrap(), Topology::discover("ring8").unwrap());
    }
}

#[test]
fn an_impossible_cluster_is_refused_with_its_cause() {
    let link = |keys: &str| {
        format!("devices: 4\nlinks: [{{type: hccs, gb_s: 19, latency_us: 3, {keys}}}]")
    };
    let cases = [
        (link("pairs: [[0, 1], [2, 3]]"), "disconnected: no links lead from device 0 to 2, 3"),
        (link("mesh: [0, 1, 2, 4]"), "between 0 and 4: it must join two of the devices 0 to 3"),
        (link("pairs: [[0, 1], [1, 0]]"), "given twice"),
        (link("mesh: [0, 1], ring: [2, 3]"), "`links[0]`: it takes one of"),
        (link("rings: [0]"), "unknown key `rings`; did you mean `ring`?"),
        (link("ring: [0, -1]"), "`links[0].ring[1]`: expected a whole number from 0, found `-1`"),
        (link("ring: [0, 1, 2, 3]").replace("19", "0"), "`gb_s` is 0"),
        (link("ring: [0, 1, 2, 3]").replace("hccs", "nvlink"), "known: hccs, pcie, roce"),
        ("devices: 1000".into(), "must be from 1 to 128"),
        ("devices: 1\ndevices: 2".into(), "the key `devices` is repeated"),
        ("format: 2\nswitches: 1".into(), "reads cluster format 1, not 2"),
        ("devices: 1\nlinks: [\n".into(), "line 3: this is not valid YAML"),
    ];
    for (yaml, expected) in cases {
        let refusal = read("wrong", &yaml).unwrap_err();
        assert!(refusal.contains("wrong.yaml: ") && refusal.contains(expected), "{refusal}");
    }
}
