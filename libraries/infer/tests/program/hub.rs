//! Models by their names on the hub.

use std::fs;
use std::path::PathBuf;
use std::process::Output;

use crate::folder::{Folder, SHARDS, parsed};
use crate::mock_hub::{Answer, COMMIT, MockHub, Request};

const RUN: [&str; 5] = ["--prompt", "t1 t2", "--tokens", "1", "--json"];

impl Folder {
    fn hub(&self, alter: impl FnMut(&Request, Answer) -> Answer + Send + 'static) -> MockHub {
        MockHub::new(self.path(""), alter)
    }

    fn run_named(&self, name: &str, hub: &MockHub, variables: &[(&str, &str)]) -> Output {
        let mut command = self.command(name.as_ref(), &RUN);
        command.env_clear().env("HOME", self.path("home")).env("HF_ENDPOINT", &hub.address);
        command.envs(variables.iter().copied()).output().unwrap()
    }

    #[track_caller]
    fn runs_from(&self, hub: &MockHub, variables: &[(&str, &str)]) {
        let run = parsed(&self.run_named("owner/model", hub, variables));
        assert_eq!(run["steps"], parsed(&self.run(&RUN))["steps"]);
    }

    #[track_caller]
    fn fails_from(&self, hub: &MockHub, variables: &[(&str, &str)], expected: &str) {
        assert_says(self.run_named("owner/model", hub, variables), expected);
    }

    fn cached(&self, part: &str, file: &str) -> PathBuf {
        self.path("home/.cache/huggingface/hub/models--owner--model")
            .join(part)
            .join(COMMIT)
            .join(file)
    }
}

#[track_caller]
fn assert_says(output: Output, expected: &str) {
    let said = String::from_utf8(output.stderr).unwrap();
    assert!(output.status.code() == Some(1) && said.contains(expected), "{said}");
}

/// A hub that answers so for one file.
fn instead(file: &'static str, status: u16) -> impl FnMut(&Request, Answer) -> Answer {
    move |request, answer| match request.path.ends_with(file) {
        true => Answer::bare(status, &[("retry-after", "0"), ("x-repo-commit", COMMIT)]),
        false => answer,
    }
}

#[test]
fn a_model_is_downloaded_once_into_the_shared_layout() {
    let folder = Folder::new();
    let hub = folder.hub(|_, answer| answer);
    folder.fails_from(&hub, &[("HF_HUB_OFFLINE", "1")], "not cached, and HF_HUB_OFFLINE is set");
    assert_says(
        folder.run_named("owner/other", &hub, &[]),
        "no folder `owner/other`, and the hub has no",
    );
    assert_says(folder.run_named("nowhere", &hub, &[]), "no such folder");
    folder.runs_from(&hub, &[("HF_HUB_OFFLINE", "False")]);
    hub.requests();
    folder.runs_from(&hub, &[]);
    assert!(hub.requests().is_empty());

    let shard = folder.cached("snapshots", SHARDS[1]);
    let permissions = |path| fs::metadata(path).unwrap().permissions();
    assert_eq!(permissions(&shard), permissions(&folder.path(SHARDS[1])));
    #[cfg(unix)]
    assert!(fs::read_link(&shard).unwrap().starts_with("../../blobs"));
}

#[test]
fn a_cached_model_needs_no_word_of_its_optional_files() {
    let folder = Folder::new();
    let hub = folder.hub(|_, answer| answer);
    folder.runs_from(&hub, &[]);
    fs::remove_dir_all(folder.cached(".no_exist", "")).unwrap();
    hub.requests();
    folder.runs_from(&hub, &[("HF_HUB_OFFLINE", "1")]);
    folder.runs_from(&hub, &[("TRANSFORMERS_OFFLINE", "yes")]);
    assert!(hub.requests().is_empty());
    folder.runs_from(&folder.hub(instead("", 401)), &[]);
    let silent = folder.hub(|_, _| {
        loop {
            std::thread::park()
        }
    });
    folder.runs_from(&silent, &[("HF_HUB_DOWNLOAD_TIMEOUT", "1")]);
    folder.fails_from(&folder.hub(instead("hf_quant_config.json", 503)), &[], "503");
}

#[test]
fn only_the_hubs_own_word_of_an_absence_is_recorded() {
    let folder = Folder::new();
    folder.fails_from(&folder.hub(instead("tokenizer.json", 404)), &[], "has no tokenizer.json");
    let record = folder.cached(".no_exist", "tokenizer.json");
    assert!(!record.exists() && folder.cached(".no_exist", "hf_quant_config.json").exists());

    fs::write(&record, "").unwrap();
    folder.runs_from(&folder.hub(|_, answer| answer), &[]);
    assert!(!record.exists());
}

#[test]
fn a_quantisers_file_on_the_hub_counts() {
    let folder = Folder::new();
    folder.write("quant_model_description_w8a8.json", r#"{"model_quant_type": "W8A8"}"#);
    let hub = folder.hub(|_, answer| answer);
    folder.fails_from(&hub, &[], "W8A8 (quant_model_description_w8a8.json)");
    assert!(!hub.requests().iter().any(|it| it.path.contains("safetensors")));
}

#[test]
fn the_token_follows_redirects_on_the_hub_and_never_leaves_it() {
    let folder = Folder::new();
    let store = folder.hub(|_, answer| answer);
    let elsewhere = store.address.clone();
    let hub = folder.hub(move |Request { path, authorization, .. }, answer| match () {
        () if authorization.as_deref() != Some("Bearer secret") => Answer::bare(401, &[]),
        () if !path.starts_with("/moved") => {
            Answer::bare(307, &[("location", &format!("/moved{path}"))])
        }
        () if path.ends_with(SHARDS[0]) => {
            Answer::bare(302, &[("location", &format!("{elsewhere}{path}"))])
        }
        () => answer,
    });
    folder.fails_from(&hub, &[], "it needs HF_TOKEN");
    folder.fails_from(&hub, &[("HF_TOKEN", "old")], "your token has no access to it");
    folder.runs_from(&hub, &[("HF_TOKEN", "secret")]);
    let stored = store.requests();
    assert!(!stored.is_empty() && stored.iter().all(|it| it.authorization.is_none()));

    let circle = folder.hub(|request, _| Answer::bare(302, &[("location", &request.path)]));
    assert_says(folder.run_named("owner/other", &circle, &[]), "too many redirects");
}

#[test]
fn variables_mean_what_they_do_to_the_hubs_own_client() {
    let folder = Folder::new();
    let hub = folder.hub(|_, answer| answer);
    fs::create_dir_all(folder.path("home/hf")).unwrap();
    folder.write("home/hf/token", "usual\n");
    folder.write("home/key", "named\r\n");
    for (variable, token) in [
        (("HF_TOKEN", ""), Some("usual")),
        (("HF_TOKEN", " given\n"), Some("given")),
        (("HUGGING_FACE_HUB_TOKEN", "older"), Some("older")),
        (("HF_TOKEN_PATH", "~/key"), Some("named")),
        (("HF_TOKEN_PATH", "${HOME}/key"), Some("named")),
        (("HF_TOKEN_PATH", "~/nothing"), None),
        (("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1"), None),
    ] {
        folder.run_named("owner/other", &hub, &[("HF_HOME", "~/hf"), variable]);
        assert_eq!(
            hub.requests()[0].authorization,
            token.map(|it| format!("Bearer {it}")),
            "{variable:?}"
        );
    }
    folder.runs_from(&hub, &[("HF_HUB_CACHE", "~/models")]);
    assert!(folder.path("home/models/models--owner--model").exists() && !folder.path("~").exists());
}

#[test]
fn a_busy_hub_is_asked_again_but_not_for_ever() {
    let folder = Folder::new();
    folder.fails_from(
        &folder.hub(instead("", 429)),
        &[],
        "429 Too Many Requests, after 5 more tries",
    );
    let spent = folder.hub(|_, _| Answer::bare(429, &[("ratelimit", "\"resolvers\";r=0;t=900")]));
    folder.fails_from(&spent, &[], "try again in 900 s");

    let mut statuses = [Some(429), Some(503), None].into_iter().cycle();
    let busy = move |_: &Request, answer| {
        statuses
            .next()
            .flatten()
            .map_or(answer, |status| Answer::bare(status, &[("retry-after", "0")]))
    };
    folder.runs_from(&folder.hub(busy), &[]);
}

#[test]
fn a_download_goes_on_where_it_broke_off() {
    let folder = Folder::new();
    let starts = |hub: &MockHub| {
        let gets =
            hub.requests().into_iter().filter(|it| it.is_get && it.path.ends_with(SHARDS[0]));
        Vec::from_iter(gets.map(|it| it.first))
    };
    let breaking = folder.hub(|request, answer| match request.first {
        2000 => Answer::bare(400, &[]),
        _ if request.path.ends_with(SHARDS[0]) => Answer { sent: 1000, ..answer },
        _ => answer,
    });
    folder.fails_from(&breaking, &[], "400 Bad Request");
    assert_eq!(starts(&breaking), [0, 1000, 2000]);
    assert!(!folder.cached("snapshots", SHARDS[0]).exists());

    let sound = folder.hub(|_, answer| answer);
    folder.runs_from(&sound, &[]);
    assert_eq!(starts(&sound), [2000]);
}

#[test]
fn a_mirror_needs_neither_ranges_nor_tags() {
    let folder = Folder::new();
    let whole = fs::read(folder.path(SHARDS[0])).unwrap();
    let mirror = folder.hub(move |request, answer| {
        let plain = Answer::bare(answer.status, &[("x-repo-commit", COMMIT), ("etag", "same")]);
        match request.first {
            0 if request.path.ends_with(SHARDS[0]) => {
                Answer { body: answer.body, sent: 1000, ..plain }
            }
            0 => Answer { body: answer.body, ..plain },
            _ => Answer { status: 200, body: whole.clone(), ..plain },
        }
    });
    folder.runs_from(&mirror, &[]);
}
