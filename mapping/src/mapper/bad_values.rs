//! BADVALUES: the last step of a MAP, so that Replicat, a load and VERIFY all see the same value.
//!
//! Old images are mended like new ones, which is how a row without a key is found again. A key is
//! never mended, as two rows could become one.

use ogg_connectors::{Mend, Mended, TargetTable};
use ogg_core::row::{Cell, ImageBuffer, ImageSpan};
use ogg_core::schema::DatabaseDef;
use ogg_params::BadValues;

use super::Mapper;

impl Mapper {
    pub(crate) fn mend_for(
        &mut self,
        source: &DatabaseDef,
        target: &DatabaseDef,
        table: &TargetTable,
    ) {
        let takes_nearest = match self.switches.bad_values {
            BadValues::Abend => return,
            BadValues::Null => false,
            BadValues::Nearest => true,
        };
        let mends = self.outputs.iter().enumerate().map(|(at, output)| {
            let to = &table.columns[output.target.filter(|_| !self.output.key.contains(&at))?];
            Mend::new((source, &output.column), (target, to), takes_nearest)
        });
        let mends = Vec::from_iter(mends);

        if mends.iter().any(Option::is_some) {
            (self.mends, self.is_plain) = (mends, false);
        }
    }

    /// Stores the image again if it has a bad value.
    #[inline]
    pub(super) fn mend(
        &self,
        image: ImageSpan,
        images: &mut ImageBuffer,
        spare: &mut ImageBuffer,
    ) -> ImageSpan {
        let cells = images.get(image).cells().zip(&self.mends);
        let mended = cells.map(|(cell, mend)| match (cell, mend) {
            (Cell::Value(value), Some(mend)) => (cell, mend.apply(value)),
            _ => (cell, Mended::Unchanged),
        });

        if mended.clone().all(|(_, mended)| mended == Mended::Unchanged) {
            return image;
        }
        spare.clear();
        for (cell, mended) in mended {
            spare.push(match &mended {
                Mended::Unchanged => cell,
                Mended::Null => Cell::Null,
                Mended::Value(value) => Cell::Value(value),
            });
        }
        let span = spare.finish();
        images.copy(spare.get(span))
    }
}
