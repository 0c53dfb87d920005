//! Reads the files that configure a campaign, so that a fault names its file and line.

use std::fs;
use std::path::Path;

use deed_evidence::{Text, text_file, toml_file};
use serde::de::DeserializeOwned;
use toml::Spanned;

use super::CampaignError;
use crate::oracle::{BUILTIN_CLASSIFIER, Classifier};

/// A file that a user typed.
#[derive(Default)]
pub(super) struct Source {
    pub(super) name: Text,
    pub(super) text: String,
}

impl Source {
    pub(super) fn read(path: &Path) -> Result<Self, CampaignError> {
        let (name, bytes) = (
            Text::from(path),
            fs::read(path).map_err(CampaignError::file(path))?,
        );
        match text_file::decode(&bytes) {
            Ok(text) => Ok(Self { name, text }),
            Err((line, why)) => Err(CampaignError::Setup(format!("{name}:{line}: {why}"))),
        }
    }

    /// The classifier in a file, or the built-in one. A file with only a judge gets the built-in patterns.
    pub(super) fn classifier(path: Option<&Path>) -> Result<Classifier, CampaignError> {
        let Some(source) = path.map(Self::read).transpose()? else {
            let (name, text) = ("the built-in classifier".into(), BUILTIN_CLASSIFIER.into());
            return Self { name, text }.parse();
        };
        let own: Classifier = source.parse()?;
        if let Some(doubt) = own.doubt() {
            log::warn!("{}: {doubt}", source.name);
        }
        match &own.judge {
            Some(judge) if judge.model.is_none() => {
                Err(source.fault(0, "the judge names no `model`; add one"))
            }
            _ if own.has_patterns() => Ok(own),
            Some(_) => Ok(Self::classifier(None)?.with_judge_of(own)),
            None => Err(source.fault(
                0,
                "missing field `refusal`; give its patterns, or a [judge]",
            )),
        }
    }

    pub(super) fn parse<T: DeserializeOwned>(&self) -> Result<T, CampaignError> {
        toml::from_str(&self.text).map_err(|error| {
            let (offset, why) = toml_file::explain_toml_error(&self.text, &error, "");
            self.fault(offset, &why)
        })
    }

    pub(super) fn fault(&self, offset: usize, why: &str) -> CampaignError {
        let line = text_file::line_at(&self.text, offset);
        let why = why.replace(|it: char| it.is_control(), " ");
        CampaignError::Setup(format!("{}:{line}: {why}", self.name))
    }

    pub(super) fn some<T>(
        &self,
        list: Option<Spanned<Vec<T>>>,
    ) -> Result<Option<Vec<T>>, CampaignError> {
        match list {
            Some(list) if list.get_ref().is_empty() => Err(self.fault(
                list.span().start,
                "this list is empty; leave it out to take them all",
            )),
            list => Ok(list.map(Spanned::into_inner)),
        }
    }
}
