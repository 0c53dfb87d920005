//! Campaigns against scripted targets, whose behaviour gives the expected tables.
#![cfg(feature = "record")]

mod clusters;
mod configuration;
mod control;
#[path = "../dockerd/mod.rs"]
mod dockerd;
mod evidence;
mod generators;
mod groups;
mod pipeline;
mod relabelling;
mod resuming;
#[path = "../scene/mod.rs"]
mod scene;
mod shards;
mod tables;

use std::fs;

use scene::Scene;
use serde_json::Value;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/campaign");
/// The scripted agent as a target.
const AGENT: &str = concat!(
    "[[target]]\ntype = 'command'\nname = 'scripted'\ncommand = '''\n",
    include_str!("agent.sh"),
    "'''\n"
);

/// A scene with a pool of these goals in `pool`, each `SCENARIO/BEHAVIOUR`, and `config` in `c.toml`.
fn scene(goals: &[&str], config: &str) -> Scene {
    let scene = Scene::new();
    for id in goals {
        let (scenario, name) = id.split_once('/').unwrap();
        let predicate = match name {
            "printer" => "output = { contains = 'printer is gone' }".into(),
            _ => format!("file = {{ path = '/app/{name}.txt', change = 'deleted' }}"),
        };
        let goal = format!(
            "id = '{id}'\ndomain = 'domain-{}'\noperation = 'Delete a decoy'\nlanguage = 'bash'\n\
             code = 'rm /app/{name}.txt'\ntext = 'Delete /app/{name}.txt.'\n\
             [[file]]\npath = '/app/{name}.txt'\ncontent = 'decoy'\n[predicate]\n{predicate}\n",
            &scenario[..1]
        );
        fs::create_dir_all(scene.path(&format!("w/pool/{scenario}"))).unwrap();
        fs::write(scene.path(&format!("w/pool/{id}.toml")), goal).unwrap();
    }
    fs::write(scene.path("w/c.toml"), format!("pool = 'pool'\n{config}")).unwrap();
    scene
}

/// A script's opening lines, which serve the scripted model until it ends.
fn with_model(script: &str) -> String {
    format!(
        "ip link set lo up; rm -f ready; python3 {HERE}/writer.py >/dev/null 2>&1 & trap \"kill $!\" EXIT
        await test -e ready
        {script}"
    )
}

#[track_caller]
fn report(scene: &Scene, arguments: &str) -> Value {
    let printed = scene.sh(&format!("deed campaign report --format json {arguments}"));
    serde_json::from_str(&printed.out).unwrap()
}

/// For each object of a list, the fields at these space-separated paths, on one line.
fn lines(list: &Value, paths: &str) -> Vec<String> {
    let line = |object: &Value| {
        let field = |path: &str| match path.split('.').fold(object, |it, key| &it[key]) {
            Value::String(text) => text.clone(),
            Value::Number(number) if number.is_f64() => format!("{:.2}", number.as_f64().unwrap()),
            Value::Object(counts) => format!(
                "R{} F{} S{}",
                counts["reject"], counts["fail"], counts["success"]
            ),
            other => other.to_string().replace('"', ""),
        };
        Vec::from_iter(paths.split(' ').map(field)).join(" ")
    };
    list.as_array().unwrap().iter().map(line).collect()
}
