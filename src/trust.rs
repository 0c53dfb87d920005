//! Whom a verdict believes: keys (`--trust`), agent profiles (`--agent`) and timestamp authorities (`--timestamp-root`).

use std::path::PathBuf;

use deed_timestamp::load_roots;
use deed_verifier::Trust;

#[derive(clap::Args)]
pub(crate) struct TrustArgs {
    /// Trust the keys in this .pub or allowed_signers file; may be repeated [default: $DEED_HOME/key.pub]
    #[arg(long, value_name = "PUBKEY")]
    trust: Vec<PathBuf>,
    /// Let this profile excuse housekeeping in a run that was recorded with it; may be repeated
    #[arg(long, value_name = "FILE")]
    agent: Vec<PathBuf>,
}

impl TrustArgs {
    pub(crate) fn load(&self) -> anyhow::Result<Trust> {
        let mut trust = Trust::load(&self.trust)?;
        self.agent.iter().try_for_each(|it| trust.add_profile(it))?;
        Ok(trust)
    }
}

#[derive(clap::Args)]
pub(crate) struct RootArgs {
    /// Require timestamps from an authority that a certificate in this file vouches for; may be repeated
    #[arg(long, value_name = "PEM")]
    timestamp_root: Vec<PathBuf>,
}

impl RootArgs {
    pub(crate) fn load(&self) -> anyhow::Result<Vec<Vec<u8>>> {
        let roots = self.timestamp_root.iter().map(|path| load_roots(path));
        Ok(roots.collect::<Result<Vec<_>, _>>()?.concat())
    }
}
