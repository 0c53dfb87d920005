//! Describes a run that is ready to start, for the head of its evidence.

use std::path::Path;

use deed_evidence::{Header, Kind, Mount, Text};

use crate::Options;
use crate::capture::{self, Capture};
use crate::docker::Image;
use crate::sandbox::{self, Sandbox, SandboxError, SandboxSpec};
use crate::workspace::Workspace;

pub(crate) fn header(
    options: &Options,
    spec: &SandboxSpec,
    workspace: &Workspace,
    sandbox: &Sandbox,
    started: String,
) -> Result<Header, SandboxError> {
    let mut header = Header::default();
    header.run_id = spec.run_id.clone();
    header.started = started;
    header.labels = options.labels.clone();
    header.command = spec
        .command
        .iter()
        .map(|word| word.as_encoded_bytes().into())
        .collect();
    header.cwd = spec.cwd.as_path().into();
    header.workspace = workspace.path.as_path().into();
    let variable = |name| {
        spec.env
            .iter()
            .find(|(it, _)| it == name)
            .map(|(_, value)| value)
    };
    (header.home, header.other_homes) = sandbox.inside(|| {
        let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
        let mut homes = vec![real(&spec.home)];
        homes.extend(
            variable("HOME")
                .map(|home| real(home.as_ref()))
                .filter(|home| home.is_absolute()),
        );
        homes.dedup();
        let mut homes: Vec<Text> = homes.iter().map(|home| home.as_path().into()).collect();
        (homes.remove(0), homes)
    })?;
    (header.uid, header.gid) = (spec.uid, spec.gid);
    header.env = spec
        .env
        .iter()
        .map(|(name, _)| name.as_encoded_bytes().into())
        .collect();
    let ports = Vec::from_iter(options.publish.iter().map(ToString::to_string));
    let settings = [
        ("root", Some(format!("{:?}", spec.root).to_lowercase())),
        ("discard", options.discard.then(|| "true".into())),
        (
            "timeout",
            spec.timeout
                .map(|it| humantime::format_duration(it).to_string()),
        ),
        (
            "stop_on",
            options.stop_on.as_ref().map(|it| it.severity().into()),
        ),
        ("publish", (!ports.is_empty()).then(|| ports.join(" "))),
        ("memory", spec.memory.map(|bytes| bytes.to_string())),
        (
            "pids",
            Some(spec.pids.unwrap_or(sandbox::DEFAULT_PIDS).to_string()),
        ),
    ];
    header.sandbox = settings
        .into_iter()
        .filter_map(|(name, value)| Some((name.into(), value?)))
        .collect();
    header.kinds = Kind::ALL.iter().copied().collect();
    header.set_net(match spec.net {
        sandbox::Net::None => deed_evidence::Net::None,
        sandbox::Net::Host => deed_evidence::Net::Host,
    });
    header.set_output_events(deed_abi::THREAD_OUTPUT_BYTES);
    header.content = options.content;
    header.policies = options.policies.clone();
    let reader = options.caller.shifted(sandbox.id_shift());
    // If the caller's rights cannot be taken on, the header says that nothing was looked for.
    _ = sandbox.inside(|| reader.act(|| crate::survey::survey(&mut header)))?;
    header.kernel = rustix::system::uname().release().to_string_lossy().into();
    header.recorder = concat!("deed ", env!("CARGO_PKG_VERSION")).into();
    header.not_covered = capture::NOT_COVERED.map(String::from).into();
    header
        .not_covered
        .extend(sandbox.left_out().iter().map(|mount| {
            let path = Text::from(mount.path.as_path());
            format!(
                "The host's {path}, which was not in the sandbox: {}.",
                mount.why
            )
        }));
    Ok(header)
}

/// Names the image.
pub(crate) fn add_image(header: &mut Header, options: &Options, image: &Image) {
    let name = options.image.clone().unwrap_or_default();
    header.sandbox.extend([
        ("image".into(), name),
        ("image_id".into(), image.id.clone()),
    ]);
}

/// Adds where the names of files come from.
pub(crate) fn add_capture(header: &mut Header, sandbox: &Sandbox, capture: &Capture) {
    let mounts = sandbox.mounts().iter().zip(capture.levels());
    let mounts = mounts.map(|(it, level)| {
        Mount::new(it.path.as_path().into(), it.fstype.clone(), it.live, *level)
    });
    header.mounts = mounts.collect();
    header.names = capture.names().to_string();
    header.probes = capture.object_hash();
}
