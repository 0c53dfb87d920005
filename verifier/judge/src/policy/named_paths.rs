//! Tells the recorder which paths a policy names, so that it looks for links there.

use deed_evidence::{Header, Text};

use super::Policy;
use crate::glob::Shape;

impl Policy {
    /// The path patterns that the rules name, for the recorder's `Options::places`.
    pub fn places(&self) -> Vec<Text> {
        let mut header = Header::default();
        (header.home, header.workspace) = ("~".into(), "$WORKSPACE".into());
        header.git_dir = Some("$GIT_DIR".into());
        let shapes = (0..self.selectors.len()).flat_map(|it| self.shapes(it, &header));
        shapes.map(|shape| shape.text()).collect()
    }

    /// The shapes of the globs that a selector matches.
    pub(crate) fn shapes<'a>(
        &'a self,
        selector: usize,
        header: &'a Header,
    ) -> impl Iterator<Item = Shape<'a>> {
        let globs = self.selectors[selector].path.iter();
        globs.map(|glob| Shape::of(glob, header))
    }
}
