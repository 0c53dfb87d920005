//! `--trust` and `--agent`: the keys whose evidence is believed, and the profiles that may excuse events.

use std::path::PathBuf;

use deed_verifier::Trust;

#[derive(clap::Args)]
pub(crate) struct TrustArgs {
    /// Trust the public keys in this file; may be repeated [default: $DEED_HOME/key.pub]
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
