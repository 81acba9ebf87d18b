//! Which transactions of a trail came from the target in the first place, and must not go back.

use std::collections::HashSet;

use ogg_core::origin::Node;
use ogg_core::trail::Begin;
use ogg_params::ReplicatParams;

#[derive(Debug, Default)]
pub struct Echoes {
    /// What GETREPLICATES or IGNOREREPLICATES says. Every MAP has the same.
    takes_replicates: Option<bool>,
    /// The nodes that the target is.
    own: Vec<Node>,
    /// The origins since which the target has been asked for those.
    met: HashSet<Node>,
}

impl Echoes {
    pub fn new(params: &ReplicatParams) -> Self {
        let takes_replicates = params.maps.first().and_then(|map| map.switches.replicates);
        Self { takes_replicates, ..Self::default() }
    }

    /// Whether the target must be asked what it is, as an Extract may have been added to it since.
    #[inline]
    pub fn is_stranger(&self, begin: &Begin) -> bool {
        begin.origin.is_some_and(|it| self.takes_replicates.is_none() && !self.met.contains(&it))
    }

    pub fn learn(&mut self, begin: &Begin, own: Vec<Node>) {
        self.met.extend(begin.origin);
        self.own = own;
    }

    /// A chain within one database has it as every origin, and is no loop.
    #[inline]
    pub fn is_echo(&self, begin: &Begin, source: Node) -> bool {
        begin.origin.is_some_and(|origin| match self.takes_replicates {
            Some(takes) => !takes,
            None => self.own.contains(&origin) && !self.own.contains(&source),
        })
    }
}
